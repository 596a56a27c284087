"""The other forms in which TensorFlow prints a model, and their way to plain functions."""
