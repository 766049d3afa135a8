"""A model and its search as one ONNX file, in float32 or int8."""
