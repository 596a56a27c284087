"""Raising other dialects to tf, for the jobs that need the middle."""
