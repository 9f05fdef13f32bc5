"""egglog's native module by itself. Its Python layer, which we do not use, would take a quarter of a cold start."""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["bindings"]


def _load_without_package(package: str, name: str) -> ModuleType:
    outer = find_spec(package)
    spec = outer and PathFinder.find_spec(f"{package}.{name}", outer.submodule_search_locations)
    if not spec or not spec.loader:
        raise ModuleNotFoundError(f"No module named '{package}.{name}'", name=package)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(spec.name, None)  # or a later import of the package would not get it as an attribute
    return module


if TYPE_CHECKING or "egglog" in sys.modules:
    from egglog import bindings
else:
    bindings = _load_without_package("egglog", "bindings")
