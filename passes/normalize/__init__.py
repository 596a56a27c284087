"""Graphs, SavedModels, variables and control flow become functions with regions."""
