"""The fixed patterns in which lanes read each other: DPP and ds_swizzle."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..launch.errors import Fault
from ..launch.memory import Indices
from ..machine.instruction import Instruction
from ..machine.locations import Reg
from .lane_sets import Flags, LaneSet, lane_set, pack
from .operands import register
from .vgprs import Bits
from .wave import Wave

_NO_LANE = -1


def gather(wave: Wave, reg: Reg, sources: Indices, *, from_inactive: bool) -> tuple[Bits, Flags]:
    """Each lane reads `reg` in the lane that `sources` names. The flags say which could; the others get zero."""
    readable = wave.all_lanes if from_inactive else wave.active
    values, poison = wave.vgprs.read(reg, readable)
    valid = readable.flags[sources] & (sources != _NO_LANE)
    if poison is not None:
        poison = poison[sources] * (valid & wave.active.flags)
    return (values[sources] * valid, poison if poison is not None and poison.any() else None), valid


def gather_in_quads(wave: Wave, reg: Reg, sources: Indices) -> Bits:
    """In a fragment shader this is how derivatives are taken, and the zero from an inactive lane would spoil them."""
    (values, poison), valid = gather(wave, reg, sources, from_inactive=False)
    if wave.pixels and (missing := wave.active.flags & ~valid).any():
        poison = np.where(missing, np.uint64((1 << 8 * reg.size) - 1), np.uint64(0) if poison is None else poison)
    return values, poison


def dpp_reader(instruction: Instruction) -> Callable[[Wave], tuple[Bits, LaneSet]]:
    """Gives the first operand, and the lanes that get a result."""
    fields, reg = instruction.fields, register(instruction.operands[0].source)
    if "rev_" in instruction.spec.name and "float" not in instruction.spec.traits:
        raise Fault("it is not known which operand DPP permutes in a reversed integer instruction")
    if "dpp8" in fields:
        pattern, enabled, writes_zero = _selected(fields["dpp8"], 8, 3), -1, True
    else:
        pattern, writes_zero = _dpp_sources(fields.get("dpp_ctrl", 0)), bool(fields.get("bound_ctrl"))
        lane = np.arange(64)
        enabled = pack(fields.get("row_mask", 0) >> lane // 16 & fields.get("bank_mask", 0) >> lane // 4 % 4 & 1 != 0)

    is_derivative = "dpp8" not in fields and fields.get("dpp_ctrl", 0) < 0x100 and not fields.get("fi")

    def read(wave: Wave) -> tuple[Bits, LaneSet]:
        size = wave.machine.wave_size
        if is_derivative and wave.pixels:
            return gather_in_quads(wave, reg, pattern[:size]), lane_set(wave.active.mask & enabled, size)
        bits, valid = gather(wave, reg, pattern[:size], from_inactive=bool(fields.get("fi")))
        return bits, lane_set(wave.active.mask & enabled & (-1 if writes_zero else pack(valid)), size)

    return read


@cache
def _dpp_sources(control: int) -> Indices:
    lane = np.arange(64)
    row, column, amount = lane & ~15, lane & 15, control & 15
    if control < 0x100:
        return _selected(control, 4, 2)
    by_amount = {
        0x100: np.where(column + amount < 16, lane + amount, _NO_LANE),  # row_shl
        0x110: np.where(column >= amount, lane - amount, _NO_LANE),  # row_shr
        0x120: row | lane - amount & 15,  # row_ror
        0x150: row | amount,  # row_share
        0x160: lane ^ amount,  # row_xmask
    }
    others = {
        0x130: np.where(lane < 63, lane + 1, _NO_LANE),  # wave_shl
        0x134: lane + 1 & 63,  # wave_rol
        0x138: np.where(lane > 0, lane - 1, _NO_LANE),  # wave_shr
        0x13C: lane - 1 & 63,  # wave_ror
        0x140: lane ^ 15,  # row_mirror
        0x141: lane ^ 7,  # row_half_mirror
        0x142: np.where(lane >= 16, row - 1, _NO_LANE),  # row_bcast:15
        0x143: np.where(lane >= 32, 31, _NO_LANE),  # row_bcast:31
    }
    sources: Indices = others[control] if control in others else by_amount[control - amount]
    return sources


@cache
def swizzle_sources(offset: int, *, has_modes: bool) -> Indices:
    lane = np.arange(64)
    half, mask = lane & 32, offset & 31
    if offset < 0x8000:
        return half | (lane & mask | offset >> 5 & 31) ^ offset >> 10 & 31
    if offset < 0xC000 or not has_modes:
        return _selected(offset, 4, 2)
    if offset < 0xE000:  # a rotation, to the right if bit 10 is set, that keeps the bits of the mask
        distance = (offset >> 5 & 31) * (-1 if offset & 0x400 else 1)
        return half | lane & mask | lane + distance & 31 & ~mask
    mirrored: Indices = np.array([int(f"{each % 32:05b}"[::-1], 2) for each in range(64)])  # the FFT pattern
    return half | lane & mask | mirrored >> mask.bit_count()


def row_sources(selectors: int, *, across: bool) -> Indices:
    """For v_permlane16, and `across` for v_permlanex16."""
    return _selected(selectors, 16, 4) ^ 16 * across


@cache
def _selected(selectors: int, group: int, width: int) -> Indices:
    """Each lane of a group has `width` bits that pick a lane of the same group."""
    return np.array([lane - lane % group + (selectors >> lane % group * width) % group for lane in range(64)])
