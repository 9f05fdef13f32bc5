"""Checks, from the bytes and on every path, that the code does for other waves what the NIR's accesses and fences ask.

The bytes show neither fences nor which NIR access an instruction stands for. `matching.py` finds the accesses that it
can stand for, `fences.py` says which of those must be in order, and `check.py` objects only where all of them agree.
"""
