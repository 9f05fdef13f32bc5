"""The choice graph: every way in which the machine can compute each value."""
