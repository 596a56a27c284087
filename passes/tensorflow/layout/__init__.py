"""TensorFlow's layout passes."""
