"""Judges machine code: statically, and against the NIR interpreter."""
