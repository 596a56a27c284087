"""Ops that compare values, or choose between them."""
