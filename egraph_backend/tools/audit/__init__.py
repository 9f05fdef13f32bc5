"""Proves or refutes the rules of Mesa's nir_opt_algebraic.py."""
