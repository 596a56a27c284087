"""Keras files, SavedModels and GraphDefs. TensorFlow reads and writes them, once it is needed."""
