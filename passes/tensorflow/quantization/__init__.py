"""The quantization passes that have TensorFlow's names."""
