"""How a shader rounds f16 and f64, where the ABI file's float mode does not say.

In later releases that mode is only the one in which ACO's code starts (aco_insert_fp_mode.cpp). It may round toward
zero for a first conversion, and then switch to what the shader asks for.
"""

from attrs import evolve

from .abi import Abi
from .base_types import BaseType, base_types
from .float_controls import float_mode
from .header import Header
from .intrinsics import Effect
from .shader import Alu, Body, Instruction, Intrinsic, instructions

_ROUNDING = 0x0C  # of MODE


def own_float_mode(header: Header, mode: int) -> int:
    if header.release.keeps_float_mode:
        return mode
    return mode & ~_ROUNDING | float_mode(header.float_controls) & _ROUNDING


def with_own_rounding(abi: Abi, header: Header, body: Body) -> Abi:
    """Where no result depends on it, the mode stays: rounding toward zero makes packing for an export cheaper."""
    own = own_float_mode(header, abi.float_mode)
    if own == abi.float_mode or not any(map(_may_round, instructions(body))):
        return abi
    return evolve(abi, float_mode=own, entry_float_mode=abi.float_mode)


def _may_round(each: Instruction) -> bool:
    if isinstance(each, Alu):
        is_narrow_or_wide = base_types(each.opcode, 1)[1] is BaseType.FLOAT and each.result.size != 32
        return (is_narrow_or_wide or each.opcode.startswith("pack_half")) and "rtz" not in each.opcode
    if isinstance(each, Intrinsic) and each.result and each.result.size != 32:
        computes = each.info.effect in (Effect.DERIVATIVE, Effect.MATRIX) or "barycentrics" in each.info.sources
        return computes or each.operation.startswith("f")
    return False
