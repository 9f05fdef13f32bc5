"""A shader-compiler backend for AMD GPUs in which every rule is proved. docs/library.md describes these names."""

import ast
from importlib import import_module
from pathlib import Path

# Each name is imported when first used: the compiler, numpy and z3 take longer to load than `egb --help` may.
_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
_MODULES = {alias.name: each.module for each in _STUB.body if isinstance(each, ast.ImportFrom) for alias in each.names}
__all__ = sorted(_MODULES)

# A subpackage is bound here when it is first imported. Do that now and unbind it, so that `prove` means the function.
import_module(".prove", __name__)
del globals()["prove"]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
