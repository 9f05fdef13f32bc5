"""Judges machine code: against the NIR interpreter, and for waits and hazards."""
