"""Rules in the form of Mesa's nir_opt_algebraic.py: `egb export`."""
