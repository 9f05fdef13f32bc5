"""Runs encoded machine code, a wave at a time."""
