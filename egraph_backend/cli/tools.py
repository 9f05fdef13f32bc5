"""Looks for the programs and packages that only some commands need."""

import shutil
from importlib import metadata

from attrs import frozen

from ..driver import glsl
from ..driver.radv import find_radv
from ..support.errors import ToolError


@frozen
class Tool:
    name: str
    purpose: str
    usable: bool
    detail: str  # what was found, or how to get it


def find_tools(mesa: str | None) -> list[Tool]:
    return [
        _radv(mesa),
        _program(glsl.GLSLANG, "GLSL input", glsl.HOW_TO_INSTALL),
        _program("llvm-mc-22", "the tests of encodings", "install LLVM 22 (Debian: apt install llvm-22)"),
        _program("chromium", "the tests of HTML pages", "install Chromium (Debian: apt install chromium)"),
        _package("tinymesa", "holding opcodes against Mesa's constant folder", "audit"),
        _package("highspy", "the exact extractor", "ilp"),
        _package("distributed", "sweeps on a Dask cluster", "dask"),
        _package("matplotlib", "plots in reports", "plots"),
        _package("hypothesis", "fuzzing", "fuzz"),
    ]


def _radv(mesa: str | None) -> Tool:
    name, purpose = "RADV", "GLSL and SPIR-V input"
    try:
        radv = find_radv(mesa)
        radv.require_supported()
    except ToolError as error:
        return Tool(name, purpose, False, str(error))
    return Tool(name, purpose, True, f"{radv.facts().driver}, in {radv.library}")


def _program(name: str, purpose: str, how_to_install: str) -> Tool:
    path = shutil.which(name)
    return Tool(name, purpose, path is not None, path or how_to_install)


def _package(name: str, purpose: str, extra: str) -> Tool:
    try:
        return Tool(name, purpose, True, f"version {metadata.version(name)}")
    except metadata.PackageNotFoundError:
        return Tool(name, purpose, False, f"pip install 'egraph-backend[{extra}]'")
