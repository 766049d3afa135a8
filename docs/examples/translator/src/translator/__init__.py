"""Text in, a trained translator out as one ONNX file."""
