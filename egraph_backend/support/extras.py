"""The libraries that only some commands need, and that are installed only on request."""

from importlib.util import find_spec

from .errors import ToolError

_EXTRAS = {"highspy": "ilp", "distributed": "dask", "matplotlib": "plots", "hypothesis": "fuzz"}


def require(module: str, purpose: str) -> None:
    if not find_spec(module):
        raise ToolError(f"{purpose} needs `{module}`: pip install 'egraph-backend[{_EXTRAS[module]}]'")
