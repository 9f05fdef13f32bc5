"""Finds rules that would make our own output cheaper."""
