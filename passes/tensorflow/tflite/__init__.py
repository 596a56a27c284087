"""The passes of TensorFlow's converter for LiteRT."""
