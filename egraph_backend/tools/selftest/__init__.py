"""Holds a real GPU against the emulator."""
