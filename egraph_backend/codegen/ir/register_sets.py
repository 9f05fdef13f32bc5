"""Sets of registers as the bits of an integer: the SGPRs from bit 0, then SCC, then the VGPRs."""

from functools import lru_cache

from ...machine.instruction import Instruction
from ...machine.locations import EXEC, VCC, File, Reg, Source
from ...machine.machine import Machine, RegisterCounts
from .half_swaps import shared_vgprs
from .program import Program

_SCC, _FIRST_VGPR = 128, 129
REGISTER_BITS = _FIRST_VGPR + 256

SGPRS = (1 << _SCC) - 1
SCC_BIT = 1 << _SCC
VGPRS = (1 << REGISTER_BITS) - (1 << _FIRST_VGPR)
VCC_PAIR = 3 << VCC
EXEC_PAIR = 3 << EXEC


@lru_cache(maxsize=4096, typed=True)
def registers(source: Source | None) -> int:
    if not isinstance(source, Reg):
        return 0
    file, start, size = source
    first = _FIRST_VGPR if file is File.VGPR else 0 if file is File.SGPR else _SCC
    return (1 << ((start & 3) + size + 3 >> 2)) - 1 << first + (start >> 2)


def read_by(instruction: Instruction) -> int:
    """Without the exec that every vector instruction obeys."""
    found = read_by(instruction.partner) if instruction.partner else 0
    for operand in instruction.operands:
        found |= registers(operand.source)
    return found


def written_by(instruction: Instruction) -> int:
    found = written_by(instruction.partner) if instruction.partner else 0
    for result in instruction.results:
        found |= registers(result.target)
    return found | EXEC_PAIR if "writes_exec" in instruction.spec.traits else found


def register_limits(program: Program, machine: Machine) -> RegisterCounts:
    """Of a program on temporaries. With more, its workgroup could not start."""
    return machine.register_limits(program.workgroup_size, shared_vgprs(program, machine))


def register_counts(program: Program, machine: Machine) -> tuple[int, int]:
    """The VGPRs and the SGPRs that a wave must be given: not the shared ones, nor VCC and the other special ones."""
    used = 0
    for instruction in program.instructions():
        used |= read_by(instruction) | written_by(instruction)
    vgprs = (used >> _FIRST_VGPR).bit_length()
    if program.shared_vgprs:
        vgprs = (vgprs - 1) // machine.vgpr_file.granule * machine.vgpr_file.granule
    return vgprs, (used & (1 << machine.sgprs) - 1).bit_length()
