"""The checker's terms: cells, the names that they hold, and the instructions of two programs side by side."""

from collections.abc import Hashable, Iterable

from ....machine.instruction import Instruction
from ....machine.locations import Const, File, Part, Reg, Source

Cell = tuple[str, int]  # "v", "s", "lane", "scratch", "constant" or "undefined", and an index
Name = Hashable  # (Temp, byte); an int for a constant; a special register's own cell
Matched = tuple[Instruction | None, Instruction | None]  # of the original program, of the allocated one, or of both


def cells_of(register: Reg) -> list[Cell]:
    return [(register.file.value, register.start + byte) for byte in range(register.size)]


def widened(register: Reg) -> Reg:
    return Reg(register.file, register.start - register.byte, register.byte + register.size + 3 & ~3)


def names_of(source: Source) -> list[Name]:
    if isinstance(source, Part):
        return [(source.temp, source.offset + byte) for byte in range(source.size)]
    if isinstance(source, Const):
        return [source.value >> 8 * byte & 0xFF for byte in range(source.size)]
    return list(cells_of(source))


def registers_among(operands: Iterable[Source | None]) -> list[Reg]:
    return [each for each in operands if isinstance(each, Reg) and each.file is not File.SCC]


def targets_of(instruction: Instruction) -> list[Reg]:
    return registers_among(result.target for result in instruction.results)


def sources_of(instruction: Instruction) -> list[Reg]:
    return registers_among(operand.source for operand in instruction.operands)


def overlap(first: Reg, second: Reg) -> bool:
    return (
        first.file is second.file
        and first.start < second.start + second.size
        and second.start < first.start + first.size
    )
