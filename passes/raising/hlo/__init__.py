"""Raising HLO to the tf dialect."""
