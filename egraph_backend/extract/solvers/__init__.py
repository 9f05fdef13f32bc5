"""Extractors. They know the problem, and nothing of the machine."""
