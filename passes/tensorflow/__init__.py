"""The passes with TensorFlow's names, and what only they need. Nothing imports these."""
