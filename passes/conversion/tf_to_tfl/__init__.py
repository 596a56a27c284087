"""Lowering to LiteRT, once TensorFlow Lite."""
