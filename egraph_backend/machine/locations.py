"""Where an operand can be: a register, part of a temporary that is yet to get one, or the instruction itself.

All sizes and offsets are in bytes.
"""

from typing import NamedTuple

from attrs import frozen

from ..support.enums import KeyEnum


class File(KeyEnum):
    VGPR = "v"
    SGPR = "s"
    SCC = "scc"


class Reg(NamedTuple):
    """Bytes of a register file: the high half of v3 is Reg(VGPR, 14, 2)."""

    file: File
    start: int
    size: int

    @property
    def number(self) -> int:
        return self.start // 4

    @property
    def byte(self) -> int:
        return self.start % 4

    def part(self, offset: int, size: int) -> "Reg":
        return Reg(self.file, self.start + offset, size)


def vgpr(number: int, count: int = 1) -> Reg:
    return Reg(File.VGPR, 4 * number, 4 * count)


def sgpr(number: int, count: int = 1) -> Reg:
    return Reg(File.SGPR, 4 * number, 4 * count)


# The special SGPRs have these numbers on every generation; the encoder knows where the hardware differs.
VCC, M0, NULL, EXEC = 106, 124, 125, 126
TTMP = range(108, 124)  # the trap temporaries, from GFX9. Only a trap handler can write them
SCC = Reg(File.SCC, 0, 1)


@frozen(eq=False)
class Temp:
    """A virtual register. In SGPRs its size is a multiple of 4; in VGPRs it may also be 1, 2, 3 or 6.

    Most are written once. One that stands for a phi is written by a copy at the end of each predecessor and read by
    a copy where the phi was (conventional SSA). Saved exec masks and merged lane masks are updated in place.
    """

    number: int
    file: File
    size: int
    fixed: Reg | None = None  # it must be there: an argument, on entry
    whole_wave: bool = False  # a VGPR that is written or read in inactive lanes too

    @property
    def whole(self) -> "Part":
        return Part(self, 0, self.size)


class Part(NamedTuple):
    """Bytes of a temporary. Each byte is live by itself, so taking a vector apart needs no instruction."""

    temp: Temp
    offset: int
    size: int

    @property
    def file(self) -> File:
        return self.temp.file

    def part(self, offset: int, size: int) -> "Part":
        return Part(self.temp, self.offset + offset, size)


class Const(NamedTuple):
    """The bits that the operand has, unsigned. The encoder makes it an inline constant or a literal."""

    value: int
    size: int

    def part(self, offset: int, size: int) -> "Const":
        return Const(self.value >> 8 * offset & (1 << 8 * size) - 1, size)


Storage = Reg | Part
Source = Reg | Part | Const
