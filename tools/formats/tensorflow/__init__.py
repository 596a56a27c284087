"""The parts of conv-import. Only this package ever imports TensorFlow, and only when it runs."""
