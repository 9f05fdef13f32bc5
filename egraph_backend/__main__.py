"""`python -m egraph_backend` is `egb`."""

from .cli.main import main

main(prog_name="egb")
