"""Modules that have moved, under the names that published examples import them by."""
