"""Ordering the instructions of each block, before register allocation."""
