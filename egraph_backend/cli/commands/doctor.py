"""egb doctor"""

import shutil
from typing import NamedTuple

import click

from ...support.errors import ToolError
from ...support.extras import EXTRAS, how_to_install
from ...support.tables import table
from ..options import json_option, mesa_option
from ..outputs import json_text


class _Tool(NamedTuple):
    name: str
    purpose: str
    usable: bool
    detail: str  # what was found, or how to get it


@click.command("doctor")
@mesa_option
@json_option
def command(mesa: str | None, as_json: bool) -> None:
    """Say which optional tools are here, and how to get the rest.

    Compiling NIR, proving, running and checking need none of them.

    \b
    egb doctor
    """
    from ...driver import glsl

    tools = [
        _Tool("RADV", "GLSL and SPIR-V input", *_radv(mesa)),
        _program(glsl.GLSLANG, "GLSL input", glsl.HOW_TO_INSTALL),
        _program("llvm-mc-22", "the tests of encodings", "install LLVM 22 (Debian: apt install llvm-22)"),
        _program("chromium", "the tests of HTML pages", "install Chromium (Debian: apt install chromium)"),
        *(_Tool(name, purpose, *_package(name)) for name, (_, purpose) in EXTRAS.items()),
    ]
    rows = []
    for tool in tools:
        rows += [("found" if tool.usable else "missing", tool.name, f"for {tool.purpose}"), ("", "", tool.detail)]
    click.echo(json_text([tool._asdict() for tool in tools]) if as_json else "\n".join(table(rows, "<7 < <")))


def _radv(mesa: str | None) -> tuple[bool, str]:
    from ...driver.radv import find_radv

    try:
        return True, str(find_radv(mesa).device())
    except ToolError as error:
        return False, str(error)


def _program(name: str, purpose: str, remedy: str) -> _Tool:
    path = shutil.which(name)
    return _Tool(name, purpose, path is not None, path or remedy)


def _package(name: str) -> tuple[bool, str]:
    from importlib import metadata

    try:
        return True, f"version {metadata.version(name)}"
    except metadata.PackageNotFoundError:
        return False, how_to_install(name)
