"""Rules in the form of Mesa's nir_opt_algebraic.py: reads them, and puts them in our language."""
