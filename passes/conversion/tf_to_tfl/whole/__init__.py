"""The parts of --to-tflite, which lowers a whole module to the builtin ops of LiteRT."""
