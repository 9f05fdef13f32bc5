"""Where the active lanes of a vector memory instruction go, and how much of that is within bounds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..lang.lane_integers import Lanes
from ..launch.dispatch import WAVE_SCRATCH_SIZE
from ..launch.errors import Fault
from ..launch.memory import Indices, Memory
from ..machine.locations import M0, sgpr
from ..machine.program import Instruction
from .operands import defined_lanes, defined_scalar
from .wave import Wave

_WORD = 0xFFFFFFFF
_ADDRESS = (1 << 64) - 1
_RAW_BOUNDS = 3  # OOB_SELECT, from GFX10: compare byte offsets with the size


class Access(NamedTuple):
    memory: Memory
    addresses: Lanes  # one for each active lane
    room: Indices | None = None  # how many bytes from each address are within bounds, unless all that are needed
    stride: int = 4  # from a lane's word to its next
    is_private: bool = False  # only the shader sees this memory

    def elements(self, size: int, count: int) -> Iterator[tuple[Indices, Lanes]]:
        """For each of `count` elements: which of the active lanes have it within bounds, and where."""
        for index in range(count):
            room = np.ones(len(self.addresses)) if self.room is None else self.room >= (index + 1) * size
            inside = np.flatnonzero(room)
            yield inside, self.addresses[inside] + index * self.stride


class Descriptor(NamedTuple):
    base: int
    stride: int
    swizzle: int  # its meaning changes between generations
    size: int
    flags: int

    @staticmethod
    def read(wave: Wave, instruction: Instruction) -> "Descriptor":
        words = defined_scalar(wave, instruction.operands[0].source, "the descriptor")
        return Descriptor(
            words & (1 << 48) - 1, words >> 48 & 0x3FFF, words >> 62 & 3, words >> 64 & _WORD, words >> 96
        )


# From the instruction, the length in bytes, a constant to add to the address, and the wave.
Addressing = Callable[[Instruction, int, int, Wave], Access]


def _buffer(instruction: Instruction, length: int, offset: int, wave: Wave) -> Access:
    gfx, memory, descriptor = wave.machine.gfx, wave.surroundings.memory, Descriptor.read(wave, instruction)
    offsets = defined_lanes(wave, instruction.operands[1].source, "the offset") + offset
    scalar_offset = defined_scalar(wave, instruction.operands[2].source, "the scalar offset")
    base = descriptor.base + scalar_offset
    if instruction.fields.get("addr64"):
        return Access(memory, offsets + base)
    offsets &= _WORD
    if _is_scratch(descriptor, wave):
        if length > 4:
            raise Fault("it is wider than an element of the swizzled buffer")
        return _interleaved(wave, base, offsets, length)
    if descriptor.size and not _is_raw(descriptor, gfx):
        raise Fault(f"the descriptor is not that of a raw buffer: its last word is {descriptor.flags:#x}")
    limit = descriptor.size - (scalar_offset if gfx >= 8 else 0)
    return Access(memory, offsets + base, _room(offsets, length, limit))


def _is_raw(descriptor: Descriptor, gfx: int) -> bool:
    flags = descriptor.flags
    usable = flags >> 28 == _RAW_BOUNDS and flags >> 12 & 0x3F if gfx >= 10 else flags >> 30 == 0 and flags >> 15 & 15
    return bool(usable) and not (descriptor.stride or descriptor.swizzle or flags >> 23 & 1)


def _is_scratch(descriptor: Descriptor, wave: Wave) -> bool:
    """Swizzled in elements of 4 bytes and rows of 64, with the lane's index added, and no bound."""
    layout = descriptor.swizzle, descriptor.flags >> 19 & 31, descriptor.size
    return wave.machine.gfx <= 8 and layout == (2, 0b1_11_01, _WORD)


def _flat(instruction: Instruction, length: int, offset: int, wave: Wave) -> Access:
    vector, base = (operand.source for operand in instruction.operands[:2])
    start = defined_scalar(wave, base, "the base") + offset & _ADDRESS
    return Access(wave.surroundings.memory, defined_lanes(wave, vector, "the address") + start)


def _scratch(instruction: Instruction, length: int, offset: int, wave: Wave) -> Access:
    vector, base = (operand.source for operand in instruction.operands[:2])
    start = defined_scalar(wave, base, "the scalar offset") + offset & _ADDRESS
    offsets = defined_lanes(wave, vector, "the offset") + start
    return _interleaved(wave, defined_scalar(wave, wave.flat_scratch, "FLAT_SCRATCH"), offsets, length)


def _interleaved(wave: Wave, base: int, offsets: Lanes, length: int) -> Access:
    """Scratch memory has the first word of every lane, then the second of every lane, and so on."""
    size = wave.machine.wave_size
    if offsets.max() >= WAVE_SCRATCH_SIZE // size:
        raise Fault(f"offset {offsets.max():#x} is outside scratch memory")
    if (offsets % 4 + min(length, 4) > 4).any():
        raise Fault("an element straddles two words of scratch memory")
    words = offsets // 4 * size + wave.active.indices.astype(np.uint64)
    return Access(wave.surroundings.memory, words * 4 + offsets % 4 + base, stride=4 * size, is_private=True)


def _lds(instruction: Instruction, length: int, offset: int, wave: Wave) -> Access:
    address = instruction.operands[0].source if instruction.operands else None
    addresses, room = defined_lanes(wave, address, "the address") + offset & np.uint64(_WORD), None
    if wave.machine.gfx <= 8:
        alignment = 16 if length == 12 else length
        if (addresses % alignment).any():
            raise Fault(f"the address is not a multiple of {alignment}")
        room = _room(addresses, length, defined_scalar(wave, sgpr(M0), "M0, which bounds the LDS,"))
    return Access(wave.surroundings.lds, addresses, room, is_private=True)


def _room(offsets: Lanes, length: int, limit: int) -> Indices | None:
    return None if int(offsets.max()) + length <= limit else limit - offsets.astype(np.intp)


# By the first word of an instruction's name.
ADDRESSING: dict[str, Addressing] = {"buffer": _buffer, "flat": _flat, "global": _flat, "scratch": _scratch, "ds": _lds}
