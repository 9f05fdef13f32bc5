"""Plumbing that knows nothing about compilers."""
