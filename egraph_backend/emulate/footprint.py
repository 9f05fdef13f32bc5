"""The whole registers that a decoded instruction reads and writes.

A set of registers is an integer: bit N stands for sN, and bit 128 + N for vN.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ..machine.instruction import Instruction
from ..machine.locations import EXEC, M0, NULL, VCC, File, Reg, Source
from ..machine.machine import Machine
from .counters import Queue, queues_of

_FIRST_VGPR = 128
SGPRS = (1 << _FIRST_VGPR) - 1
VGPRS = ~SGPRS
_SPECIAL_NAMES = {VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0", EXEC: "exec_lo", EXEC + 1: "exec_hi"}


class Footprint(NamedTuple):
    reads: int  # the operands; not the exec that every vector instruction obeys
    writes: int
    queues: tuple[Queue, ...]  # if any, the results arrive later

    def conflicts(self, loading: int, queue: Queue) -> int:
        """Which registers of a load in flight it touches. Loads of one queue may overwrite each other, in order."""
        follows = queue.in_order and self.queues == (queue,)
        return loading & (self.reads if follows else self.reads | self.writes)


def footprint(instruction: Instruction, machine: Machine) -> Footprint:
    halves = [instruction, instruction.partner] if instruction.partner else [instruction]
    reads = register_set(operand.source for half in halves for operand in half.operands)
    writes = register_set(result.target for half in halves for result in half.results)
    if "writes_exec" in instruction.spec.traits:
        writes |= register_set([machine.exec])
    return Footprint(reads, writes, queues_of(instruction, machine))


def register_set(sources: Iterable[Source | None]) -> int:
    registers = 0
    for each in sources:
        if isinstance(each, Reg) and each.file is not File.SCC and not is_null(each):
            first = each.number + _FIRST_VGPR * (each.file is File.VGPR)
            registers |= (1 << (each.size + 3) // 4) - 1 << first
    return registers


def is_null(reg: Reg) -> bool:
    return reg.file is File.SGPR and reg.number == NULL


def first_name(registers: int) -> str:
    index = (registers & -registers).bit_length() - 1
    return f"v{index - _FIRST_VGPR}" if index >= _FIRST_VGPR else _SPECIAL_NAMES.get(index, f"s{index}")


def highest_vgpr(registers: int) -> int:
    return registers.bit_length() - 1 - _FIRST_VGPR
