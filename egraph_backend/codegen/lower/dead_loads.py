"""Removes the loads that rules have left without a user, and what only they needed."""

from collections import Counter
from collections.abc import Iterator

from ...machine.instruction import Instruction
from ...machine.locations import Part, Temp
from ...machine.memory_model import Scope
from ...machine.specs import COPY
from ..ir.program import Program


def remove_dead_loads(program: Program) -> None:
    readers = Counter(temp for each in program.instructions() for temp in _read(each))
    if not any(_is_plain_load(each) and _is_unread(each, readers) for each in program.instructions()):
        return
    for block in reversed(program.blocks):
        kept = []
        for instruction in reversed(block.instructions):
            if (_is_plain_load(instruction) or _is_pure(instruction)) and _is_unread(instruction, readers):
                readers.subtract(_read(instruction))
            else:
                kept.append(instruction)
        block.instructions[:] = reversed(kept)


def _is_plain_load(instruction: Instruction) -> bool:
    """A coherent one may be volatile."""
    access = instruction.access
    return access is not None and access.scope < Scope.DEVICE and "load" in instruction.spec.traits


def _is_pure(instruction: Instruction) -> bool:
    """Selected by a rule, or a copy. Other ALU instructions may work on exec."""
    return instruction.spec is COPY or instruction.choice is not None


def _is_unread(instruction: Instruction, readers: Counter[Temp]) -> bool:
    return all(isinstance(target, Part) and not readers[target.temp] for target, *_ in instruction.results)


def _read(instruction: Instruction) -> Iterator[Temp]:
    return (source.temp for source, *_ in instruction.operands if isinstance(source, Part))
