"""Reverse-mode differentiation: a sweep over a copy of the function, and a rule per op."""
