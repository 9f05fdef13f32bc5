"""Where a memory instruction goes, and how much of that is within bounds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..lang.lane_integers import Lanes
from ..launch.dispatch import SCRATCH, WAVE_SCRATCH_SIZE
from ..launch.errors import Fault
from ..launch.images.buffers import BufferAddress, BufferView, read_buffer
from ..launch.memory import ADDRESS_MASK, Indices, Memory, require_canonical
from ..machine.chips import Chip
from ..machine.instruction import Instruction
from ..machine.locations import M0, Source, sgpr
from .operands import defined_lanes, defined_scalar, register
from .wave import Wave

_WORD = 0xFFFFFFFF
_ADDRESS = (1 << 64) - 1
_ADD_TID = 1 << 23
_RAW_BOUNDS = 3  # OOB_SELECT, from GFX10: compare byte offsets with the size


class Addresses(NamedTuple):
    memory: Memory
    addresses: Lanes  # one for each active lane
    in_bounds: Indices | None = None  # how many bytes from each address are within bounds, unless all that are needed
    stride: int = 4  # from a lane's word to its next
    is_private: bool = False  # only shaders see this memory, so it may hold undefined bits
    overflow: str = ""  # why a store would land in the memory of another wave

    def elements(self, size: int, count: int) -> Iterator[tuple[Indices, Lanes]]:
        """For each of `count` elements: which of the active lanes have it within bounds, and where."""
        for index in range(count):
            in_bounds = np.ones(len(self.addresses)) if self.in_bounds is None else self.in_bounds >= (index + 1) * size
            inside = np.flatnonzero(in_bounds)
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
        base, stride = words & ADDRESS_MASK, words >> 48 & 0x3FFF
        return Descriptor(base, stride, words >> 62 & 3, words >> 64 & _WORD, words >> 96)


def scalar_access(instruction: Instruction, count: int, wave: Wave, size: int = 4) -> tuple[int, int]:
    """Where a scalar load of `count` elements of `size` bytes starts, and how many of them are within bounds."""
    base, offset_register = (each.source for each in instruction.operands)
    field = instruction.fields.get("offset", 0)
    offset = (defined_scalar(wave, offset_register, "the offset") & -size) + (field & -size)
    if instruction.spec.name.startswith("s_buffer"):
        if field < 0 or offset > _WORD:
            raise Fault("its offset field is negative, or its offsets add up to more than 32 bits")
        descriptor = Descriptor.read(wave, instruction)
        in_bounds = descriptor.size * max(descriptor.stride, 1) - offset  # an element is, if its first byte is
        return (descriptor.base & -size) + offset, min(max(-(-in_bounds // size), 0), count)
    if offset < 0:
        raise Fault("its offsets add up to less than zero")
    address = (defined_scalar(wave, base, "the address") & -size) + offset & _ADDRESS
    require_canonical(np.array([address], np.uint64))
    if dispatch := wave.context.dispatch:
        dispatch.driver_tables.require(address, size * count)
    return address, count


# From the instruction, the length in bytes, a constant to add to the address, and the wave.
Addressing = Callable[[Instruction, int, int, Wave], Addresses]


def descriptor_words(wave: Wave, source: Source | None, role: str = "the descriptor") -> list[int]:
    words = defined_scalar(wave, source, role)
    return [words >> 8 * start & _WORD for start in range(0, register(source).size, 4)]


def locate_in_records(instruction: Instruction, offset: int, wave: Wave) -> tuple[BufferView, BufferAddress]:
    descriptor, vector, scalar = (each.source for each in instruction.operands[:3])
    if instruction.fields.get("addr64"):
        raise Fault("a 64-bit address is not emulated together with an index or a format")
    index, offsets = None, defined_lanes(wave, vector, "the address")
    if instruction.fields.get("idxen"):
        index, offsets = offsets & np.uint64(_WORD), offsets >> np.uint64(32)
    at = BufferAddress(index, offsets + offset, defined_scalar(wave, scalar, "the scalar offset"))
    return read_buffer(wave.machine.chip, descriptor_words(wave, descriptor)), at


def _indexed(instruction: Instruction, length: int, offset: int, wave: Wave) -> Addresses:
    buffer, at = locate_in_records(instruction, offset, wave)
    addresses, room = buffer.locate(at, length)
    _aligned(addresses[room > 0], _unit(instruction, length))
    return Addresses(wave.context.memory, addresses, room, is_private=bool(buffer.element_size))


def _buffer(instruction: Instruction, length: int, offset: int, wave: Wave) -> Addresses:
    if instruction.fields.get("idxen"):
        return _indexed(instruction, length, offset, wave)
    chip, memory, descriptor = wave.machine.chip, wave.context.memory, Descriptor.read(wave, instruction)
    offsets = defined_lanes(wave, instruction.operands[1].source, "the offset") + offset
    scalar_offset = defined_scalar(wave, instruction.operands[2].source, "the scalar offset")
    base, unit = descriptor.base + scalar_offset, _unit(instruction, length)
    if not _is_bound(descriptor, chip):
        return Addresses(memory, offsets, np.zeros(len(offsets), np.intp))
    if instruction.fields.get("addr64"):
        return Addresses(memory, _aligned(offsets + base, unit))
    if _is_scratch(descriptor, chip):
        if length > 4:
            raise Fault("it is wider than an element of the swizzled buffer")
        return _interleaved(wave, base, offsets, length)
    if descriptor.size and not _is_raw(descriptor, chip):
        raise Fault(f"the descriptor is not that of a raw buffer: its last word is {descriptor.flags:#x}")
    offsets &= _WORD
    limit = descriptor.size - (scalar_offset if chip.has("soffset_in_bounds") else 0)
    if not chip.has("bounds_cover_payload"):  # an element is within bounds if its first byte is
        limit += min(length, 4) - 1
    in_bounds = _in_bounds(offsets, length, limit)
    _aligned((offsets if in_bounds is None else offsets[in_bounds >= unit]) + base, unit)
    return Addresses(memory, offsets + base, in_bounds)


def _is_bound(descriptor: Descriptor, chip: Chip) -> bool:
    """Without a format it is not: loads give zero, and stores are dropped."""
    low, width = chip.buffer_format
    has_hidden_format = descriptor.flags & _ADD_TID and chip.has("tid_hides_format")
    return bool(descriptor.flags >> low & (1 << width) - 1 or has_hidden_format)


def _is_raw(descriptor: Descriptor, chip: Chip) -> bool:
    flags = descriptor.flags
    is_buffer = flags >> 28 == _RAW_BOUNDS if chip.has("oob_select") else flags >> 30 == 0
    return is_buffer and not (descriptor.stride or descriptor.swizzle or flags & _ADD_TID)


def _is_scratch(descriptor: Descriptor, chip: Chip) -> bool:
    """Swizzled in elements of 4 bytes and rows of 64, with the lane's index added, and no bound."""
    layout = descriptor.swizzle, descriptor.flags >> 19, descriptor.size
    return chip.has("buffer_scratch") and layout == (2, 0b1_11_01, _WORD)


def _flat(instruction: Instruction, length: int, offset: int, wave: Wave) -> Addresses:
    vector, base = (operand.source for operand in instruction.operands[:2])
    start = defined_scalar(wave, base, "the base") + offset & _ADDRESS
    addresses = defined_lanes(wave, vector, "the address") + start
    require_canonical(addresses)
    return Addresses(wave.context.memory, _aligned(addresses, _unit(instruction, length)))


def _scratch(instruction: Instruction, length: int, offset: int, wave: Wave) -> Addresses:
    vector, scalar = (operand.source for operand in instruction.operands[:2])
    start = defined_scalar(wave, scalar, "the scalar offset") + offset & _ADDRESS
    offsets, base = defined_lanes(wave, vector, "the offset"), defined_scalar(wave, wave.flat_scratch, "FLAT_SCRATCH")
    is_signed = wave.machine.has("signed_scratch_offsets")
    if scalar and offset < 0 and wave.machine.has("negative_scratch_offset_bug"):
        raise Fault("a negative offset goes wrong beside an SGPR")
    if scalar and vector and not is_signed and (offsets % 4 + start % 4 > 3).any():
        raise Fault("the swizzle goes wrong when the two low bits of its offsets carry")
    if base >> 48 not in (0, 0xFFFF):
        raise Fault(f"FLAT_SCRATCH is {base:#x}, which is no address")
    offsets = offsets + start
    if is_signed:
        offsets &= np.uint64(_WORD)
    return _interleaved(wave, base, offsets, length)


def _interleaved(wave: Wave, base: int, offsets: Lanes, length: int) -> Addresses:
    """Scratch memory has the first word of every lane, then the second of every lane, and so on."""
    size, context = wave.machine.wave_size, wave.context
    if offsets.max() >= WAVE_SCRATCH_SIZE // size:
        raise Fault(f"offset {offsets.max():#x} is outside scratch memory")
    words = _aligned(offsets, min(length, 4)) // 4 * size + wave.active.indices.astype(np.uint64)
    addresses, overflow = words * 4 + offsets % 4 + base, ""
    if context.dispatch and (allowed := context.dispatch.scratch_size) is not None:
        start = SCRATCH.start + context.index * WAVE_SCRATCH_SIZE
        last_row = ((int(addresses.max()) & ADDRESS_MASK) - start) // (4 * size) + (length - 1) // 4
        overflow = "" if 0 <= 4 * last_row < allowed else f"it stores past the {allowed} bytes of a lane's scratch"
    return Addresses(context.memory, addresses, stride=4 * size, is_private=True, overflow=overflow)


def _lds(instruction: Instruction, length: int, offset: int, wave: Wave) -> Addresses:
    address = instruction.operands[0].source if instruction.operands else None
    addresses, in_bounds = defined_lanes(wave, address, "the address") + offset & np.uint64(_WORD), None
    if wave.machine.has("m0_bounds_lds"):
        in_bounds = _in_bounds(addresses, length, defined_scalar(wave, sgpr(M0), "M0, which bounds the LDS,"))
    return Addresses(wave.context.lds, _aligned(addresses, 16 if length == 12 else length), in_bounds, is_private=True)


def _unit(instruction: Instruction, length: int) -> int:
    return length if "atomic" in instruction.spec.traits else min(length, 4)


def _aligned(addresses: Lanes, alignment: int) -> Lanes:
    """Whether the hardware would drop the low bits or honour them depends on a mode that the kernel sets."""
    if np.count_nonzero(addresses & np.uint64(alignment - 1)):
        raise Fault(f"the address is not a multiple of {alignment}")
    return addresses


def _in_bounds(offsets: Lanes, length: int, limit: int) -> Indices | None:
    return None if int(offsets.max()) + length <= limit else limit - offsets.astype(np.intp)


# By the first word of an instruction's name.
ADDRESSING: dict[str, Addressing] = {"buffer": _buffer, "flat": _flat, "global": _flat, "scratch": _scratch, "ds": _lds}
