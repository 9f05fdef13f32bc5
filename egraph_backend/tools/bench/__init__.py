"""Experiments: many shaders under many configurations, and what changed between them."""
