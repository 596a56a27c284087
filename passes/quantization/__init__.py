"""Integer arithmetic in place of floats."""
