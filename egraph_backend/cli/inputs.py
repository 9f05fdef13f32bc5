"""The shader that a command's arguments name."""

import sys
from pathlib import Path

from ..errors import InputError
from ..files import decode_text
from ..nir.abi import TARGETS
from ..nir.expression import expression_shader
from ..nir.reader import parse_shader, read_shader
from ..nir.shader import Shader

_STANDARD_INPUT = "<stdin>"


def load_input(
    path: Path | None, expression: str | None, target: str | None, uniform: str = "", index: int | None = None
) -> Shader:
    """A file, `-` for standard input, or else an expression."""
    if path is None:
        if target is None:
            raise InputError(f"an expression needs --target: one of {', '.join(TARGETS)}")
        return expression_shader(expression or "", target, uniform.replace(",", " ").split())
    if uniform:
        raise InputError("--uniform goes with -e; a shader's ABI says what is uniform")
    if str(path) == "-":
        return parse_shader(decode_text(sys.stdin.buffer.read(), _STANDARD_INPUT), _STANDARD_INPUT, target, index=index)
    return read_shader(path, target, index=index)
