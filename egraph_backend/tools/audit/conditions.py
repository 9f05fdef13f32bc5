"""Mesa's conditions on a variable, as guards."""

import re

from ...nir.mesa_folder import MesaOperand

# These say only when a rule pays. Any input can be arranged to meet them, so no counterexample rests on them.
PROFITABILITY_CONDITIONS = (
    *("is_used_once", "is_not_const", "is_not_const_and_not_fsign", "is_not_fmul", "is_used_by_non_fsat"),
    *("is_used_by_if", "is_not_used_by_if", "many-comm-expr"),
)
# What a rule owns up to.
MARKS = {"nsz": "no_signed_zero", "nnan": "no_nan", "ninf": "no_inf", "~": "real_arithmetic"}

# x: the variable; half: half of its size; low: the ones of its lower half.
_ON_BITS = {
    "is_bitcount2": "popcount({x}) == 2",
    "is_odd": "{x} & 1 == 1",
    "is_first_5_bits_uge_2": "{x} & 31 >= 2",
    "is_5lsb_not_zero": "{x} & 31 != 0",
    "is_const_bitmask": "{x} & {x} + 1 == 0 and {x} != -1",
    "is_upper_half_zero": "{x} >> {half} == 0",
    "is_lower_half_zero": "{x} & {low} == 0",
    "is_upper_half_negative_one": "~{x} >> {half} == 0",
    "is_lower_half_negative_one": "~{x} & {low} == 0",
    "is_16_bits": "sext({x}, 64) + 0x8000 < 0x18000",
    "is_2x_16_bits": "sext({x}, 64) * 2 + 0x8000 < 0x18000",
    "is_neg2x_16_bits": "0x8000 - sext({x}, 64) * 2 < 0x18000",
    "is_nan": "is_nan({x})",
    "is_any_comp_nan": "is_nan({x})",
    "is_negative_zero": "{x} == -0.0",
}
# Mesa's range analysis speaks of a float that is not a NaN, and leaves open whether it is one.
_ON_FLOATS = {
    "is_a_number": "not is_nan({x})",
    "is_finite": "fisfinite({x})",
    "is_finite_not_zero": "fisfinite({x}) and not is_zero({x})",
    "is_integral": "not fneo(ffloor({x}), {x})",
    "is_zero_to_one": "fge({x}, 0.0) and fge(1.0, {x})",
    "is_gt_0_and_lt_1": "flt(0.0, {x}) and flt({x}, 1.0)",
    "is_not_const_zero": "true",  # a value that is not a constant may be zero
    "is_lt_zero": "fltu({x}, 0.0)",
    "is_gt_zero": "fltu(0.0, {x})",
    **dict.fromkeys(("is_not_negative", "is_ge_zero"), "fgeu({x}, 0.0)"),
    **dict.fromkeys(("is_not_positive", "is_le_zero"), "fgeu(0.0, {x})"),
    **dict.fromkeys(("is_not_zero", "is_ne_zero"), "not is_zero({x})"),
}
_ON_UNSIGNED = {
    "is_pos_power_of_two": "popcount({x}) == 1",
    "is_not_const_zero": "true",
    **dict.fromkeys(("is_not_zero", "is_ne_zero", "is_gt_zero"), "{x} != 0"),
}
_ON_SIGNED = {
    **_ON_UNSIGNED,
    "is_pos_power_of_two": "popcount({x}) == 1 and ilt(0, {x})",
    "is_neg_power_of_two": "popcount(-{x}) == 1 and ilt(0, -{x})",
    "is_lt_zero": "ilt({x}, 0)",
    "is_gt_zero": "ilt(0, {x})",
    **dict.fromkeys(("is_not_negative", "is_ge_zero"), "ige({x}, 0)"),
    **dict.fromkeys(("is_not_positive", "is_le_zero"), "ige(0, {x})"),
}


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
    by_type = _ON_FLOATS if use.is_float else _ON_SIGNED if use.is_signed else _ON_UNSIGNED
    template = _ON_BITS.get(condition) or by_type.get(condition)
    return template and template.format(x=name, half=size // 2, low=hex((1 << size // 2) - 1))
