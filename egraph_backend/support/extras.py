"""The libraries that only some commands need, and that are installed only on request."""

from importlib.util import find_spec

from .errors import ToolError

# By package: the extra that brings it, and what it is for.
EXTRAS = {
    "tinymesa": ("audit", "holding opcodes against Mesa's constant folder"),
    "highspy": ("ilp", "the exact extractor"),
    "distributed": ("dask", "sweeps on a Dask cluster"),
    "matplotlib": ("plots", "plots in reports"),
    "hypothesis": ("fuzz", "fuzzing"),
}


def how_to_install(module: str) -> str:
    return f"pip install 'egraph-backend[{EXTRAS[module][0]}]'"


def require(module: str, purpose: str) -> None:
    if not find_spec(module):
        raise ToolError(f"{purpose} needs `{module}`: {how_to_install(module)}")
