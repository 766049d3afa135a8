"""ONNX's protobuf messages and element types."""
