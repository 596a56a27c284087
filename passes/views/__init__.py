"""Passes that show a module and change nothing."""
