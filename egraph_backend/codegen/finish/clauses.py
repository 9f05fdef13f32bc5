"""Clauses: runs of like memory instructions, which s_clause keeps other waves from interrupting (GFX10 and up)."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import groupby

from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.memory_model import uses_sampler
from ...machine.specs import Unit
from ..ir.timing import is_load
from .control import control
from .images import has_nsa, paths_of


def clause_kind(instruction: Instruction) -> Hashable:
    """Equal for accesses that are likely to share cache lines and may share a clause; None for all else."""
    spec = instruction.spec
    if spec.unit not in (Unit.VMEM, Unit.SMEM) or not instruction.operands:
        return None
    family = spec.name.removeprefix("t").partition("_")[0]  # typed accesses go with the other buffer ones
    descriptor = instruction.operands[0].source if "buffer" in spec.name or family == "image" else None
    return family, descriptor, is_load(instruction), "atomic" in spec.traits, uses_sampler(spec)


def _hard_clause_kind(machine: Machine, instruction: Instruction) -> Hashable:
    """As ACO's form_hard_clauses."""
    if "image" in instruction.spec.traits and (
        all(paths_of(instruction.spec, machine)) or (has_nsa(instruction) and machine.has("nsa_clause_bug"))
    ):
        return None
    return clause_kind(instruction)


def with_clauses(code: list[Instruction], machine: Machine) -> Iterator[Instruction]:
    longest = machine.chip.longest_clause
    for kind, group in groupby(code, partial(_hard_clause_kind, machine)):
        run = list(group)
        if kind is None or not (machine.has("store_clauses") or is_load(run[0])):
            yield from run
            continue
        for start in range(0, len(run), longest):
            clause = run[start : start + longest]
            if len(clause) > 1:
                yield control(machine, "s_clause", len(clause) - 1)
            yield from clause
