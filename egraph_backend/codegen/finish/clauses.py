"""Clauses: runs of like memory instructions, which s_clause keeps other waves from interrupting (GFX10 and up)."""

from collections.abc import Hashable, Iterator
from itertools import groupby

from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.timing import is_load
from .control import control


def clause_kind(instruction: Instruction) -> Hashable:
    """Equal for accesses that are likely to share cache lines and may share a clause; None for all else."""
    spec = instruction.spec
    if spec.unit not in (Unit.VMEM, Unit.SMEM) or not instruction.operands:
        return None
    descriptor = instruction.operands[0].source if "buffer" in spec.name else None
    return spec.name.partition("_")[0], descriptor, is_load(instruction), "atomic" in spec.traits


def with_clauses(code: list[Instruction], machine: Machine) -> Iterator[Instruction]:
    longest = machine.chip.longest_clause
    for kind, group in groupby(code, clause_kind):
        run = list(group)
        if kind is None or not (machine.has("store_clauses") or is_load(run[0])):
            yield from run
            continue
        for start in range(0, len(run), longest):
            clause = run[start : start + longest]
            if len(clause) > 1:
                yield control(machine, "s_clause", len(clause) - 1)
            yield from clause
