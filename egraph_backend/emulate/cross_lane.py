"""The instructions that see other lanes, or their own lane's index."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..lang.lane_integers import Lanes
from ..lang.meanings import Settings
from ..launch.memory import Indices
from ..machine.instruction import Instruction
from ..machine.locations import M0, Reg, sgpr
from .lane_sets import lane_set, pack
from .meanings import plain_shape, vector_meaning
from .operands import as_bits, defined_lanes, defined_scalar, register, scalar, vector_reader
from .permutations import gather, gather_in_quads, row_sources, swizzle_sources
from .wave import Wave

_WORD = 0xFFFFFFFF
_LANES_BELOW = np.array([(1 << lane) - 1 for lane in range(64)], np.uint64)


def _target(instruction: Instruction) -> Reg:
    return register(instruction.results[0].target)


def _read_lane(instruction: Instruction, wave: Wave) -> None:
    """Also v_readfirstlane, which reads lane 0 if none is active."""
    size, (source, *index) = wave.machine.wave_size, [each.source for each in instruction.operands]
    first = max((wave.active.mask & -wave.active.mask).bit_length() - 1, 0)
    lane, index_poison = (each % size for each in (scalar(wave, index[0]) if index else (first, 0)))
    values, poison = wave.vgprs.read(register(source), lane_set(1 << lane, size))
    undefined = _WORD if index_poison else 0 if poison is None else int(poison[lane])
    wave.write_scalar(_target(instruction), int(values[lane]), undefined)


def _write_lane(instruction: Instruction, wave: Wave) -> None:
    size, (source, index) = wave.machine.wave_size, (each.source for each in instruction.operands[:2])
    lane = defined_scalar(wave, index, "the lane index") % size
    wave.vgprs.write(_target(instruction), lane_set(1 << lane, size), as_bits(*scalar(wave, source)))


def _mbcnt(first_lane: int, instruction: Instruction, wave: Wave) -> None:
    below = _LANES_BELOW[: wave.machine.wave_size] >> np.uint64(first_lane) & np.uint64(_WORD)
    (mask, poison), base = (vector_reader(each.source)(wave) for each in instruction.operands[:2])
    count = vector_meaning(plain_shape("v_bcnt_u32_b32", (32, 32), Settings()))  # no setting bears on it
    (result,) = count([(mask & below, None if poison is None else poison & below), base])
    wave.vgprs.write(_target(instruction), wave.active, result)


def _permlane16(instruction: Instruction, wave: Wave, *, across: bool) -> None:
    size, fields = wave.machine.wave_size, instruction.fields
    source, low, high = (operand.source for operand in instruction.operands[:3])
    selectors = defined_scalar(wave, low, "a selector") | defined_scalar(wave, high, "a selector") << 32
    sources = row_sources(selectors, across=across)[:size]
    bits, valid = gather(wave, register(source), sources, from_inactive=bool(fields.get("fi")))
    lanes = wave.active if fields.get("bound_ctrl") else lane_set(wave.active.mask & pack(valid), size)
    wave.vgprs.write(_target(instruction), lanes, bits)


def _permute(instruction: Instruction, wave: Wave, sources: Indices, *, from_inactive: bool = False) -> None:
    bits, _ = gather(wave, register(instruction.operands[-1].source), sources, from_inactive=from_inactive)
    wave.vgprs.write(_target(instruction), wave.active, bits)


def _permlane64(instruction: Instruction, wave: Wave) -> None:
    if wave.machine.wave_size == 64:
        _permute(instruction, wave, np.arange(64) ^ 32, from_inactive=True)


def _swizzle(instruction: Instruction, wave: Wave) -> None:
    offset, source = instruction.fields.get("offset", 0), register(instruction.operands[-1].source)
    sources = swizzle_sources(offset, has_modes=wave.machine.has("swizzle_modes"))[: wave.machine.wave_size]
    if offset >> 14 == 2:
        wave.vgprs.write(_target(instruction), wave.active, gather_in_quads(wave, source, sources))
    else:
        _permute(instruction, wave, sources)


def _addressed_lanes(addresses: Lanes, own: Indices, instruction: Instruction, wave: Wave) -> Indices:
    lanes = (addresses.astype(np.intp) + instruction.fields.get("offset", 0)) // 4
    return lanes % 32 | own & 32 if wave.machine.has("bpermute_within_halves") else lanes % wave.machine.wave_size


def _permute_backward(instruction: Instruction, wave: Wave) -> None:
    address, source = (register(operand.source) for operand in instruction.operands)
    addresses, address_poison = wave.vgprs.read(address, wave.active)
    sources = _addressed_lanes(addresses, wave.all_lanes.indices, instruction, wave)
    (values, poison), _ = gather(wave, source, sources, from_inactive=False)
    if address_poison is not None:
        lost = np.where(address_poison & 0xFF, np.uint64(_WORD), np.uint64(0))
        poison = lost if poison is None else poison | lost
    wave.vgprs.write(_target(instruction), wave.active, (values, poison))


def _permute_forward(instruction: Instruction, wave: Wave) -> None:
    senders, sources = wave.active.indices, np.full(wave.machine.wave_size, -1)
    addresses = defined_lanes(wave, instruction.operands[0].source, "the address")
    np.maximum.at(sources, _addressed_lanes(addresses, senders, instruction, wave), senders)
    _permute(instruction, wave, sources)


def _access_addtid(instruction: Instruction, wave: Wave) -> None:
    start = (defined_scalar(wave, sgpr(M0), "M0") & 0xFFFF) + instruction.fields.get("offset", 0)
    lds = wave.context.lds if start < wave.context.lds.size else wave.spill_lds
    lanes, addresses = wave.active.indices, start + 4 * np.arange(wave.machine.wave_size, dtype=np.uint64)
    if instruction.results:
        (values,), (poison,) = lds.load(addresses, 4)
        wave.vgprs.write(_target(instruction), wave.active, (values, poison))
    elif len(lanes):
        values, marks = wave.vgprs.read(register(instruction.operands[0].source), wave.active)
        lds.store(addresses[lanes], 4, values[lanes], None if marks is None else marks[lanes])


CROSS_LANE: dict[str, Callable[[Instruction, Wave], None]] = {
    "v_readfirstlane_b32": _read_lane,
    "v_readlane_b32": _read_lane,
    "v_writelane_b32": _write_lane,
    "v_mbcnt_lo_u32_b32": partial(_mbcnt, 0),
    "v_mbcnt_hi_u32_b32": partial(_mbcnt, 32),
    "v_permlane16_b32": partial(_permlane16, across=False),
    "v_permlanex16_b32": partial(_permlane16, across=True),
    "v_permlane64_b32": _permlane64,
    "ds_swizzle_b32": _swizzle,
    "ds_bpermute_b32": _permute_backward,
    "ds_permute_b32": _permute_forward,
    "ds_write_addtid_b32": _access_addtid,
    "ds_read_addtid_b32": _access_addtid,
}
