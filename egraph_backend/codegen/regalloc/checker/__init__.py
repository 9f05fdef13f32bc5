"""Judges an allocation without trusting the allocator."""
