"""The instructions that see other lanes, or their own lane's index."""

from collections.abc import Callable

import numpy as np

from ..lang.meanings import Settings
from ..launch.memory import Indices
from ..machine.instruction import Instruction
from ..machine.locations import M0, sgpr
from ..machine.machine import Machine
from .lane_sets import lane_set, pack
from .meanings import named_vector_meaning
from .operands import as_bits, defined_lanes, defined_scalar, register, scalar, vector_reader
from .permutations import gather, row_sources, swizzle_sources
from .wave import Step, Wave

_WORD = 0xFFFFFFFF


def _read_lane(instruction: Instruction, machine: Machine, _: Settings) -> Step:
    """Also v_readfirstlane, which reads lane 0 if none is active."""
    target, (source, *index) = register(instruction.results[0].target), [each.source for each in instruction.operands]

    def step(wave: Wave) -> None:
        first = max((wave.active.mask & -wave.active.mask).bit_length() - 1, 0)
        lane, doubt = (each % machine.wave_size for each in (scalar(wave, index[0]) if index else (first, 0)))
        values, poison = wave.vgprs.read(register(source), lane_set(1 << lane, machine.wave_size))
        wave.write_scalar(target, int(values[lane]), _WORD if doubt else 0 if poison is None else int(poison[lane]))

    return step


def _write_lane(instruction: Instruction, machine: Machine, _: Settings) -> Step:
    target, source, index = register(instruction.results[0].target), *(each.source for each in instruction.operands[:2])

    def step(wave: Wave) -> None:
        lane = defined_scalar(wave, index, "the lane index") % machine.wave_size
        wave.vgprs.write(target, lane_set(1 << lane, machine.wave_size), as_bits(*scalar(wave, source)))

    return step


def _count_lanes_below(instruction: Instruction, machine: Machine, settings: Settings) -> Step:
    shift = 32 if "_hi_" in instruction.spec.name else 0
    below = np.array([(1 << lane) - 1 >> shift & _WORD for lane in range(machine.wave_size)], np.uint64)
    read_mask, read_base = (vector_reader(operand.source) for operand in instruction.operands[:2])
    target, count = register(instruction.results[0].target), named_vector_meaning("v_bcnt_u32_b32", (32, 32), settings)

    def step(wave: Wave) -> None:
        mask, poison = read_mask(wave)
        (result,) = count([(mask & below, None if poison is None else poison & below), read_base(wave)])
        wave.vgprs.write(target, wave.active, result)

    return step


def _permute_rows(instruction: Instruction, machine: Machine, _: Settings) -> Step:
    target, fields = register(instruction.results[0].target), instruction.fields
    source, low, high = (operand.source for operand in instruction.operands[:3])

    def step(wave: Wave) -> None:
        selectors = defined_scalar(wave, low, "a selector") | defined_scalar(wave, high, "a selector") << 32
        sources = row_sources(selectors, across="x16" in instruction.spec.name)[: machine.wave_size]
        bits, valid = gather(wave, register(source), sources, from_inactive=bool(fields.get("fi")))
        lanes = wave.active if fields.get("bound_ctrl") else lane_set(wave.active.mask & pack(valid), machine.wave_size)
        wave.vgprs.write(target, lanes, bits)

    return step


def _swap_halves(instruction: Instruction, machine: Machine, _: Settings) -> Step:
    if machine.wave_size == 32:
        return lambda wave: None
    return _fixed_permutation(instruction, np.arange(64) ^ 32, from_inactive=True)


def _swizzle(instruction: Instruction, machine: Machine, _: Settings) -> Step:
    sources = swizzle_sources(instruction.fields.get("offset", 0), has_modes=machine.has("swizzle_modes"))
    return _fixed_permutation(instruction, sources[: machine.wave_size], from_inactive=False)


def _fixed_permutation(instruction: Instruction, sources: Indices, *, from_inactive: bool) -> Step:
    target, source = register(instruction.results[0].target), register(instruction.operands[0].source)

    def step(wave: Wave) -> None:
        wave.vgprs.write(target, wave.active, gather(wave, source, sources, from_inactive=from_inactive)[0])

    return step


def _named_lanes(addresses: Indices, own: Indices, instruction: Instruction, machine: Machine) -> Indices:
    lanes = (addresses + instruction.fields.get("offset", 0)) // 4
    return lanes % 32 | own & 32 if machine.has("bpermute_within_halves") else lanes % 64


def _permute_backward(instruction: Instruction, machine: Machine, _: Settings) -> Step:
    target, own = register(instruction.results[0].target), np.arange(machine.wave_size)
    address, source = (register(operand.source) for operand in instruction.operands)

    def step(wave: Wave) -> None:
        addresses, doubt = wave.vgprs.read(address, wave.active)
        sources = _named_lanes(addresses.astype(np.intp), own, instruction, wave.machine)
        (values, poison), _ = gather(wave, source, sources, from_inactive=False)
        if doubt is not None:
            lost = np.where(doubt & 0xFF, np.uint64(_WORD), np.uint64(0))
            poison = lost if poison is None else poison | lost
        wave.vgprs.write(target, wave.active, (values, poison))

    return step


def _permute_forward(instruction: Instruction, machine: Machine, _: Settings) -> Step:
    target = register(instruction.results[0].target)
    address, source = (register(operand.source) for operand in instruction.operands)

    def step(wave: Wave) -> None:
        senders, sources = wave.active.indices, np.full(machine.wave_size, -1)
        addresses = defined_lanes(wave, address, "the address").astype(np.intp)
        np.maximum.at(sources, _named_lanes(addresses, senders, instruction, wave.machine), senders)
        wave.vgprs.write(target, wave.active, gather(wave, source, sources, from_inactive=False)[0])

    return step


def _access_by_lane(instruction: Instruction, machine: Machine, _: Settings) -> Step:
    def step(wave: Wave) -> None:
        start = (defined_scalar(wave, sgpr(M0), "M0") & 0xFFFF) + instruction.fields.get("offset", 0)
        lds = wave.surroundings.lds if start < wave.surroundings.lds.size else wave.spill_lds
        lanes, addresses = wave.active.indices, start + 4 * np.arange(machine.wave_size, dtype=np.uint64)
        if instruction.results:
            (values,), (poison,) = lds.load(addresses, 4)
            wave.vgprs.write(register(instruction.results[0].target), wave.active, (values, poison))
        elif len(lanes):
            values, marks = wave.vgprs.read(register(instruction.operands[0].source), wave.active)
            lds.store(addresses[lanes], 4, values[lanes], None if marks is None else marks[lanes])

    return step


CROSS_LANE: dict[str, Callable[[Instruction, Machine, Settings], Step]] = {
    "v_readfirstlane_b32": _read_lane,
    "v_readlane_b32": _read_lane,
    "v_writelane_b32": _write_lane,
    "v_mbcnt_lo_u32_b32": _count_lanes_below,
    "v_mbcnt_hi_u32_b32": _count_lanes_below,
    "v_permlane16_b32": _permute_rows,
    "v_permlanex16_b32": _permute_rows,
    "v_permlane64_b32": _swap_halves,
    "ds_swizzle_b32": _swizzle,
    "ds_bpermute_b32": _permute_backward,
    "ds_permute_b32": _permute_forward,
    "ds_write_addtid_b32": _access_by_lane,
    "ds_read_addtid_b32": _access_by_lane,
}
