"""Polishing control flow and exec masks once registers are known."""
