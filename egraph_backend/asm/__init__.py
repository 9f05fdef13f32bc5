"""Machine programs as bytes and as text."""
