"""Outlining the ops that can be lowered, for a model that cannot be lowered as a whole."""
