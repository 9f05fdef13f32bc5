"""Edits and prints Mesa's tuples. Here, as in a `MesaRule`, a tuple is a list."""

import math
import re
from collections.abc import Callable, Collection
from typing import Any

from .opcodes import handles_floats

_NAME = re.compile(r"[~!#]*(\w+)")


def as_python(value: Any) -> str:
    """As nir_opt_algebraic.py would have it."""
    match value:
        case list():
            return f"({', '.join(map(as_python, value))})"
        case "a" | "b" | "c" | "d" | "e":
            return str(value)
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case int() if value > 64:
            return hex(value)
    return repr(value)


def name_in(text: str) -> str:
    found = _NAME.match(text)
    return found[1] if found else ""


def with_condition(text: str, condition: str) -> str:
    return text.replace(")", f",{condition})") if ")" in text else f"{text}({condition})"


def with_variable(pattern: Any, name: str, change: Callable[[str], str]) -> Any:
    """Changes the variable where it first occurs."""
    is_pending = True

    def visit(part: Any) -> Any:
        nonlocal is_pending
        if isinstance(part, list):
            return [part[0], *map(visit, part[1:])]
        if is_pending and isinstance(part, str) and name_in(part) == name:
            is_pending = False
            return change(part)
        return part

    return visit(pattern)


def with_freedoms(pattern: list[Any], freedoms: Collection[str]) -> list[Any]:
    """Mesa's marks speak of one operation, so each float operation gets them. The outermost will do for `~`."""
    marks = {"nsz": "no_signed_zero", "nnan": "no_nan", "ninf": "no_inf"}

    def visit(part: Any) -> Any:
        if not isinstance(part, list):
            return part
        opcode = part[0]
        for mark, freedom in marks.items():
            if freedom in freedoms and handles_floats(name_in(opcode)) and mark not in opcode:
                opcode = with_condition(opcode, mark)
        return [opcode, *map(visit, part[1:])]

    opcode, *operands = visit(pattern)
    return ["~" + opcode.lstrip("~") if "real_arithmetic" in freedoms else opcode, *operands]
