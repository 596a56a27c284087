"""Transposed convolutions as ordinary ones."""
