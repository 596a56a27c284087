"""The .tflite format: a FlatBuffer of LiteRT's builtin ops."""
