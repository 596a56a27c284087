"""Changing the IR: the builder, and the base of all rewrite patterns."""
