"""Lowering convolutions to TensorFlow Lite."""
