"""Lowering to the builtin ops of LiteRT, once TensorFlow Lite."""
