"""`python -m egraph_backend` is `egb`."""

from .cli.main import run

run()
