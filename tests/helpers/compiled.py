"""Compiled code as text that tests can compare, and the check that it computes what the NIR says."""

import re

from egraph_backend import Options
from egraph_backend.api import parse_expression, shared_compiler
from egraph_backend.check.checker import CheckOptions, check_code
from egraph_backend.check.results import Verdict

_PADDING = re.compile(r"s_(endpgm|nop|waitcnt|delay_alu|sendmsg\b|clause)")
_DEFAULT_FIELDS = re.compile(
    r"_e32|_e64| dst_sel:DWORD| dst_unused:UNUSED_PAD| src\d_sel:DWORD| op_sel_hi:\[1,1(,1)?\]"
)
_REGISTER = re.compile(r"\b([sv])(\d+|\[\d+:\d+\])")


def instructions(program):
    """Without register numbers, padding and default fields: `v_add_u32 v, s, v`."""
    lines = (line.strip() for line in program.assembly.splitlines() if line.startswith("\t"))
    kept = (_DEFAULT_FIELDS.sub("", line) for line in lines if not _PADDING.match(line) and line[0] != ".")
    return [_REGISTER.sub(r"\1", re.sub(r"\bvcc(_lo)?\b", "s", line)) for line in kept]


def mnemonics(program):
    return [line.split()[0] for line in instructions(program)]


def checked(shader, **options):
    """Compiles a shader, and holds the code in the emulator against the interpreter."""
    program = shared_compiler(Options(verify=True, **options)).compile(shader)
    checking = CheckOptions(exact=options.get("exact", False), effort=0.25)
    result = check_code(shader, program.code, checking, program._result)
    assert result.verdict is Verdict.AGREES, (result.causes, program.assembly)
    return program


def code_for(expression, target, uniform="", **options):
    """The checked instructions of an expression, joined by semicolons."""
    return "; ".join(instructions(checked(parse_expression(expression, target, uniform=uniform), **options)))
