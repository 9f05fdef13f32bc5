"""The VGPRs of a wave, with their undefined bits."""

from functools import lru_cache

import numpy as np

from ..lang.lane_integers import Lanes
from ..machine.locations import Reg
from ..machine.specs import DstUnused
from .lane_sets import LaneSet, lane_set, pack, unpack

# Values, and their poison unless the lanes that matter have none. One element may stand for all lanes.
Bits = tuple[Lanes, Lanes | None]

GARBAGE = 0xDEADBEEF  # what undefined registers hold
VGPR_COUNT = 256
_WORD, _WORD_BITS = np.uint64(0xFFFFFFFF), np.uint64(32)
_EVERY_LANE = int("1" * 64, 16)


class Vgprs:
    """An array is never changed once it is in a register, so reads and moves copy nothing.

    Most instructions meet no poison, and must not pay for it. So each register also has `marks`, an integer with a bit
    for each byte of each lane. A byte whose mark is clear is defined, whatever the register's poison array says.
    """

    def __init__(self, wave_size: int, first_shared: int) -> None:
        self._wave_size = wave_size
        self._first_shared = first_shared
        self._values = [np.full(wave_size, GARBAGE, np.uint64)] * VGPR_COUNT
        self._poison = [np.full(wave_size, _WORD, np.uint64)] * VGPR_COUNT
        self._marks = [(1 << 4 * wave_size) - 1] * VGPR_COUNT

    def read(self, reg: Reg, lanes: LaneSet) -> Bits:
        """Up to 8 bytes. All lanes are read, but poison may be left out if none of `lanes` has any."""
        _, start, size = reg
        number, marked = start >> 2, self._marks[start >> 2] & lanes.byte_mask
        if size == 4:
            return self._values[number], self._poison_of(number) if marked else None
        if size == 8:
            values = self._values[number] | self._values[number + 1] << _WORD_BITS
            if marked or self._marks[number + 1] & lanes.byte_mask:
                return values, self._poison_of(number) | self._poison_of(number + 1) << _WORD_BITS
            return values, None
        shift, ones = np.uint64(8 * (start & 3)), np.uint64((1 << 8 * size) - 1)
        poison = self._poison_of(number) >> shift & ones if marked & _marks_of_bytes(start & 3, size) else None
        return self._values[number] >> shift & ones, poison

    def write(self, reg: Reg, lanes: LaneSet, bits: Bits, unused: DstUnused = DstUnused.KEEP) -> None:
        """Up to 8 bytes. Less than a register gets the low bytes of `bits`."""
        values, poison = bits
        number = reg.start >> 2
        if reg.size == 4:
            self._write_word(number, lanes, values, poison)
        elif reg.size == 8:
            self._write_word(number, lanes, values & _WORD, None if poison is None else poison & _WORD)
            self._write_word(number + 1, lanes, values >> _WORD_BITS, None if poison is None else poison >> _WORD_BITS)
        else:
            self._write_part(reg, lanes, bits, unused)

    def _write_part(self, reg: Reg, lanes: LaneSet, bits: Bits, unused: DstUnused) -> None:
        number, signed = reg.number, unused is DstUnused.SIGN
        others = _WORD ^ np.uint64((1 << 8 * reg.size) - 1 << 8 * reg.byte)
        values = _positioned(bits[0], reg, signed)
        poison = None if bits[1] is None else _positioned(bits[1], reg, signed)
        if unused is DstUnused.KEEP:
            values = values | self._values[number] & others
            if poison is None and number < self._first_shared:
                self._values[number] = np.where(lanes.flags, values, self._values[number])
                self._marks[number] &= ~(lanes.byte_mask & _marks_of_bytes(reg.byte, reg.size))
                return
            kept = self._poison_of(number) & others
            poison = kept if poison is None else poison | kept
        elif unused is DstUnused.ANY:
            values = values | others & GARBAGE
            poison = np.array([others], np.uint64) if poison is None else poison | others
        self._write_word(number, lanes, values, poison)

    def _write_word(self, number: int, lanes: LaneSet, values: Lanes, poison: Lanes | None) -> None:
        if number >= self._first_shared:
            lanes, values, poison = _in_both_halves(lanes, values, poison)
        whole = lanes.is_full and len(values) > 1
        self._values[number] = values if whole else np.where(lanes.flags, values, self._values[number])
        if poison is None:
            self._marks[number] &= ~lanes.byte_mask
        else:
            merged = self._poison[number] = np.where(lanes.flags, poison, self._poison_of(number))
            self._marks[number] = pack(merged.astype("<u4").view(np.uint8))

    def _poison_of(self, number: int) -> Lanes:
        return self._poison[number] & _marked_bits(self._marks[number], self._wave_size)


def _marks_of_bytes(first: int, count: int) -> int:
    return ((1 << count) - 1 << first) * _EVERY_LANE


@lru_cache(maxsize=1024)
def _marked_bits(marks: int, wave_size: int) -> Lanes:
    return (unpack(marks, 4 * wave_size) * np.uint8(0xFF)).view("<u4").astype(np.uint64)


def _positioned(values: Lanes, reg: Reg, signed: bool) -> Lanes:
    values, shift = values & np.uint64((1 << 8 * reg.size) - 1), np.uint64(8 * reg.byte)
    return sign_extended(values, reg.size) << shift & _WORD if signed else values << shift


def sign_extended(values: Lanes, size: int) -> Lanes:
    """From `size` bytes to a word."""
    sign = np.uint64(1 << 8 * size - 1)
    return (values ^ sign) - sign & _WORD


def _in_both_halves(lanes: LaneSet, values: Lanes, poison: Lanes | None) -> tuple[LaneSet, Lanes, Lanes | None]:
    """In a shared VGPR, lanes N and N + 32 are the same. The upper half runs second, so its writes last."""
    writers = np.tile(np.arange(32) + 32 * lanes.flags[32:], 2)
    written = (lanes.mask | lanes.mask >> 32) % 2**32
    poison = None if poison is None else np.broadcast_to(poison, 64)[writers]
    return lane_set(written | written << 32, 64), np.broadcast_to(values, 64)[writers], poison
