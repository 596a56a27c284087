"""Brings branches, loops and their lists into the form that the jobs work on."""
