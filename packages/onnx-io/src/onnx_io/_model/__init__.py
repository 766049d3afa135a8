"""The model, its graphs, and the conversion from and to `onnx.ModelProto`."""
