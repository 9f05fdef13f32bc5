"""The import paths that a released manual shows. tests/api/ has the names of the package itself."""

from importlib import import_module

import pytest

PATHS = {
    "emulate.run": "emulate run_wave",
    "extract.costs": "Candidate Weights",
    "extract.problem": "Problem",
    "machine.fitting": "fits",
    "machine.loading": "WhatIf imagine_machine load_machine",
    "machine.locations": "vgpr",
    "nir.builder": "ShaderBuilder",
}


@pytest.mark.parametrize("path", PATHS)
def test_names_are_defined_where_the_manual_shows_them(path):
    module = import_module(f"egraph_backend.{path}")
    assert {getattr(module, name).__module__ for name in PATHS[path].split()} == {module.__name__}
