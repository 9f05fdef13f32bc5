"""Mesa's conditions on a variable, as guards."""

import re
import tomllib
from pathlib import Path

from ...nir.mesa_folder import MesaOperand

# These say only when a rule pays. Any input can be arranged to meet them, so no counterexample depends on them.
PROFITABILITY_CONDITIONS = (
    *("is_used_once", "is_not_const", "is_not_const_and_not_fsign", "is_not_fmul", "is_used_by_non_fsat"),
    *("is_used_by_if", "is_not_used_by_if", "many-comm-expr"),
)
# The freedoms that a rule's marks stand for.
MARKS = {"nsz": "no_signed_zero", "nnan": "no_nan", "ninf": "no_inf", "~": "real_arithmetic"}

_GUARDS: dict[str, dict[str, str]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def guard_for(condition: str, name: str, size: int, is_constant: bool, use: MesaOperand) -> str | None:
    """None if it is not known. `use` is the operand that the variable stands as: its type says how to read it."""
    if condition == "is_not_const_zero" and is_constant:
        condition = "is_not_zero"
    if found := re.fullmatch(r"is_a_number_(\w+)", condition):
        rest = guard_for(f"is_{found[1]}", name, size, is_constant, use)
        return f"not is_nan({name}) and {rest}" if rest and use.is_float else None
    if found := re.fullmatch(r"is_unsigned_multiple_of_(\d+)", condition):
        return f"{name} % {found[1]} == 0"
    if found := re.fullmatch(r"is_ult_(\d+|0x[0-9a-f]+)", condition):
        return f"zext({name}, 64) < {found[1]}"
    kinds = ["float"] if use.is_float else ["signed", "integer"] if use.is_signed else ["integer"]
    template = next((_GUARDS[kind][condition] for kind in ("any", *kinds) if condition in _GUARDS[kind]), None)
    return template and template.format(x=name, half=size // 2, low=hex((1 << size // 2) - 1))
