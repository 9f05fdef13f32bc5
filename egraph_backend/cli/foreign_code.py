"""Machine code that `--code` names, and where it leaves an expression's value."""

import re
from pathlib import Path

from ..check.execution import refuse_guesses
from ..machine.locations import VCC, File, Reg, sgpr
from ..nir.expression import result_size
from ..nir.shader import Shader
from ..options import Options
from ..pipeline import Compiler
from ..support.errors import InputError, Location
from ..support.files import read_bytes

_REGISTER = re.compile(r"([vs])\[?(\d{1,3})(?::\d{1,3}\])?")


def read_code(path: Path, shader: Shader) -> bytes:
    refuse_guesses(shader, foreign_code=True)
    code = read_bytes(path)
    if not code or code.startswith(b"\x7fELF") or path.suffix == ".s":
        raise InputError("expected raw machine code, as `egb compile -o OUT.bin` writes it", Location(str(path)))
    return code


def result_register(shader: Shader, named: str | None, options: Options) -> Reg | None:
    """Unless it is named, it is where our own code for the expression leaves the value."""
    size = result_size(shader)
    if size is None or named is None:
        return Compiler(options).compile(shader)._result if size else None
    length = 8 if size == 1 else size // 8
    if named == "vcc":
        return sgpr(VCC, 2).part(0, length)
    match = _REGISTER.fullmatch(named)
    if not match or int(match[2]) * 4 + length > 4 * {"v": 256 * (size > 1), "s": VCC}[match[1]]:
        raise InputError(
            f"--result takes a register such as v0, s[2:3] or vcc, and a mask for a boolean; not {named!r}"
        )
    return Reg(File(match[1]), 4 * int(match[2]), length)
