"""A fragment shader's attributes: VINTRP up to RDNA2, and then lds_param_load with VINTERP (RDNA3.5 manual, 12.2)."""

from collections.abc import Callable
from functools import partial

import numpy as np
from attrs import evolve

from ..lang.meanings import Settings
from ..launch.draw.words import Words
from ..launch.errors import Fault
from ..machine.instruction import Instruction
from ..machine.locations import M0, sgpr
from ..machine.machine import Machine
from ..machine.modifiers import result_modifiers
from .lane_sets import LaneSet, lane_set, pack
from .meanings import Shape, vector_meaning
from .operands import register, scalar, vector_reader
from .permutations import gather
from .vgprs import Bits
from .wave import Executor, Wave

_P0, _P10, _P20 = range(3)
_MOVED = (_P10, _P20, _P0)  # by the field of v_interp_mov_f32
_PRIM_MASK = 0x7FFFFFFF  # the bits of M0 that count

_Reader = Callable[[Wave], Bits]


def interpolation_executor(instruction: Instruction, machine: Machine, settings: Settings) -> Executor:
    name = instruction.spec.name
    if name == "lds_param_load":
        return partial(_load_parameters, instruction)
    if name == "v_interp_mov_f32":
        read = partial(_parameter, instruction, _MOVED[instruction.fields.get("param", 0)], 32)
        return lambda wave: _write(instruction, wave, wave.active, read(wave))
    if name == "v_interp_p1_f32" and machine.has("lds_16_banks") and _overwrites_operand(instruction):
        raise Fault("with 16 banks of LDS, it may not overwrite its operand")
    if "_rtz_" in name:
        settings = evolve(settings, rtz32=True, rtz16=True)
    settings = evolve(settings, fused_mix=True)  # it borrows that meaning, whichever mix the chip has
    operands = _from_quads(instruction) if name.endswith("_inreg") else _from_lds(instruction)
    shapes = tuple((size, ("half",) * (size == 16) + ("neg",) * is_negated) for _, size, is_negated in operands)
    meaning = "v_fma_mixlo_f16" if register(instruction.results[0].target).size == 2 else "v_fma_f32"
    multiply_add = vector_meaning(Shape(meaning, shapes, result_modifiers(instruction), settings))
    return lambda wave: _write(instruction, wave, wave.active, *multiply_add([read(wave) for read, _, _ in operands]))


def _overwrites_operand(instruction: Instruction) -> bool:
    return instruction.results[0].target == instruction.operands[0].source


def _write(instruction: Instruction, wave: Wave, lanes: LaneSet, bits: Bits) -> None:
    result = instruction.results[0]
    wave.vgprs.write(register(result.target), lanes, bits, result.unused)


def _from_lds(instruction: Instruction) -> list[tuple[_Reader, int, bool]]:
    """The two factors and the addend: how to read each, its size, and whether it is negated."""
    name, sources = instruction.spec.name, [each.source for each in instruction.operands]
    size, is_second = 16 if name.endswith("f16") else 32, "_p2_" in name
    addend: _Reader = partial(_parameter, instruction, _P0, size)
    if is_second:
        addend = vector_reader(sources[2])
    elif name == "v_interp_p1lv_f16":
        addend = vector_reader(register(sources[2]).part(2 * instruction.fields.get("high", 0), 2))
    slope = partial(_parameter, instruction, _P20 if is_second else _P10, size)
    return [(slope, size, False), (vector_reader(sources[0]), 32, False), (addend, 32 if is_second else size, False)]


def _from_quads(instruction: Instruction) -> list[tuple[_Reader, int, bool]]:
    """The same, from the lanes of the quad where lds_param_load has put them, whether those are active or not."""
    lanes = (_P20, None, None) if "_p2_" in instruction.spec.name else (_P10, None, _P0)

    def read(position: int, wave: Wave) -> Bits:
        reg, lane = register(instruction.operands[position].source), lanes[position]
        if lane is None:
            return wave.vgprs.read(reg, wave.active)
        return gather(wave, reg, wave.all_lanes.indices & ~3 | lane, from_inactive=True)[0]

    operands = enumerate(instruction.operands)
    return [(partial(read, position), 8 * register(each.source).size, each.neg) for position, each in operands]


def _parameters(instruction: Instruction, wave: Wave) -> Words:
    if not wave.pixels:
        raise Fault("only a fragment shader has attributes")
    value, poison = scalar(wave, sgpr(M0))
    if (value ^ wave.pixels.prim_mask | poison) & _PRIM_MASK:
        raise Fault(f"M0 is {'undefined' if poison else hex(value)}, but prim_mask is {wave.pixels.prim_mask:#x}")
    fields = instruction.fields
    return wave.pixels.parameters(fields.get("attr", 0), fields.get("chan", 0), wave.machine.wave_size)


def _parameter(instruction: Instruction, which: int, size: int, wave: Wave) -> Bits:
    words = _parameters(instruction, wave)[which]
    return _bits(words.half(instruction.fields.get("high", 0)) if size == 16 else words, wave.active)


def _load_parameters(instruction: Instruction, wave: Wave) -> None:
    """It writes all of a quad if any lane of it is active, with zero in the fourth."""
    size, lane = wave.machine.wave_size, wave.all_lanes.indices
    rows = Words.of(np.zeros((4, size)))
    rows[:3] = _parameters(instruction, wave)
    quads = lane_set(pack(np.repeat(wave.active.flags.reshape(-1, 4).any(axis=1), 4)), size)
    _write(instruction, wave, quads, _bits(rows[lane % 4, lane], quads))


def _bits(words: Words, lanes: LaneSet) -> Bits:
    return words.values, words.poison if np.count_nonzero(words.poison[lanes.indices]) else None
