"""Model files: ONNX in, TFLite in and out."""
