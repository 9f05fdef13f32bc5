"""Mesa's marks and its conditions on variables and operations, as freedoms and guards."""

import tomllib
from pathlib import Path
from typing import NamedTuple

from ..lang.primitives import FLOAT_SIZES
from .opcodes import OperandType
from .patterns import Variable

MARKS = {
    "nsz": "no_signed_zero", "nnan": "no_nan", "ninf": "no_inf", "~": "real_arithmetic",
    "contract": "real_arithmetic", "is_only_used_as_float_nsz": "no_signed_zero",
}  # fmt: skip

_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
PROFITABILITY: list[str] = _TABLES["profitability"]
UNKNOWABLE: list[str] = _TABLES["unknowable"]
FLOAT_CLASSES: list[str] = _TABLES["float_classes"]
KNOWN = {
    *MARKS, *PROFITABILITY, *UNKNOWABLE, *FLOAT_CLASSES, "is_not_const_zero", "no_signed_wrap", "no_unsigned_wrap",
    *(name for kind in ("constant", "value") for table in _TABLES[kind].values() for name in table),
}  # fmt: skip


class Guard(NamedTuple):
    text: str
    needs_constant: bool = False
    implied: str = "true"  # by Mesa's condition too, but seldom needed and harder to show


def guard_for(condition: str, variable: Variable, size: int, read_as: OperandType, is_mesa_25: bool) -> Guard | None:
    """None if it is not known, or not for such an operand."""
    condition = _TABLES["renamed"].get(condition, condition)
    if is_mesa_25:
        condition = _TABLES["renamed_since_25"].get(condition, condition)
    if condition == "is_not_const_zero":
        if not variable.is_constant:  # a value that is not a constant may be zero
            return Guard("true")
        condition = "is_not_zero"
    if size == 1 and condition.startswith("is_unsigned_multiple_of_"):
        condition = "is_unsigned_multiple_of_2"
    return guards_on(variable.name, size, read_as).get(condition)


def guards_on(name: str, size: int, read_as: OperandType) -> dict[str, Guard]:
    """By condition. A float's conditions also apply to what only moves it, such as `bcsel`."""
    found = {each: _float_guard(each, name) for each in FLOAT_CLASSES if size in FLOAT_SIZES}
    values = {"x": name, "half": size // 2, "low": hex((1 << size // 2) - 1)}
    for kind in ("value", "constant"):
        for table in (read_as.name.lower(), "any", *["float"] * (size in FLOAT_SIZES)):
            templates = _TABLES[kind].get(table, {}).items()
            found |= {each: Guard(template.format(**values), kind == "constant") for each, template in templates}
    return found


def _float_guard(condition: str, name: str) -> Guard:
    implied = _TABLES["unflushed"].get(condition.removeprefix("is_").removeprefix("a_number_"), "true")
    return Guard(f"{condition}({name})", implied=implied.format(x=name))


def operation_guard(condition: str, opcode: str, operands: list[str]) -> str | None:
    template: str | None = _TABLES["operation"].get(f"{opcode} {condition}")
    return template and template.format(a=operands[0], b=operands[1])
