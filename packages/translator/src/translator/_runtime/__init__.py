"""Translating with a model file in onnxruntime. Nothing here needs torch."""
