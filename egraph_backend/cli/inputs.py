"""The shader that a command's arguments name."""

import sys
from pathlib import Path

from ..api import load_shader, parse_expression, parse_nir, required_target
from ..driver.options import CaptureOptions
from ..nir.shader import Shader
from ..support.errors import InputError, Location
from ..support.files import decode_text
from .options import InputOptions

_STANDARD_INPUT = "<stdin>"
_SOURCE_STARTS = (b"\x03\x02\x23\x07", b"#version")


def load_input(path: Path | None, given: InputOptions, capture: CaptureOptions | None = None) -> Shader:
    """A file of NIR, GLSL or SPIR-V, `-` for NIR on standard input, or else an expression."""
    if path is None:
        return parse_expression(given.expression or "", required_target(given.target), uniform=given.uniform)
    if given.uniform:
        raise InputError("--uniform goes with -e; a shader's ABI says what is uniform")
    if str(path) != "-":
        return load_shader(path, target=given.target, index=given.index, capture=capture)
    target = required_target(given.target, Location(_STANDARD_INPUT))
    data = sys.stdin.buffer.read() if sys.stdin else b""
    if data.startswith(_SOURCE_STARTS):
        raise InputError("standard input takes NIR; give GLSL or SPIR-V as a file", Location(_STANDARD_INPUT))
    return parse_nir(decode_text(data, _STANDARD_INPUT), target, index=given.index, name=_STANDARD_INPUT)
