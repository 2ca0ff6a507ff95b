"""ONNX files, read into float graphs."""
