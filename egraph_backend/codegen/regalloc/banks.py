"""The registers that let neighbouring instructions be issued as one VOPD pair."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ...machine.instruction import Instruction
from ...machine.locations import Const, File, Part
from ...machine.machine import Machine
from ...machine.specs import COPY, Unit
from ...machine.vopd import Half, rivals
from ..ir.dual_issue import possible_halves
from ..ir.liveness import parts_read
from ..ir.program import Block
from .editing import copy_of, pairs_of

_RESULT_BANKS = 2
_WINDOW = 4  # of the instructions that have no partner yet


class BankConflict(NamedTuple):
    """The numbers of two VGPRs should differ by something other than a multiple of `banks`."""

    first: Part
    second: Part
    banks: int


def find_bank_conflicts(block: Block, machine: Machine) -> Iterator[BankConflict]:
    """Each instruction is taken to pair with the last before it that suits it and that it does not depend on."""
    waiting: list[list[Half]] = []
    for instruction in _with_single_moves(block):
        if instruction.spec.unit is Unit.CONTROL:
            waiting = []
        read = {part.temp for part in parts_read(instruction)}
        waiting = [each for each in waiting[-_WINDOW:] if _result(each[0]).temp not in read]
        if not (own := possible_halves(instruction, machine)):
            continue
        for index in reversed(range(len(waiting))):
            if (conflicts := _conflicts(waiting[index], own)) is not None:
                yield from conflicts
                del waiting[index]
                break
        else:
            waiting.append(own)


def _with_single_moves(block: Block) -> Iterator[Instruction]:
    for instruction in block.instructions:
        if instruction.spec is COPY:
            pairs = pairs_of(instruction)
            yield from (copy_of([each]) for each in pairs if isinstance(each[1], Const) or each[1].file is File.SGPR)
        else:
            yield instruction


def _conflicts(first: list[Half], second: list[Half]) -> list[BankConflict] | None:
    """The fewest that some two spellings have; None if no registers would do."""
    found = []
    for ours, theirs in product(first, second):
        if ours.goes_with(theirs):
            sources = rivals(ours, theirs)
            conflicts = [BankConflict(_result(ours), _result(theirs), _RESULT_BANKS)]
            conflicts += [BankConflict(a, b, n) for a, b, n in sources if isinstance(a, Part) and isinstance(b, Part)]
            if not any(a.temp is b.temp and (a.offset - b.offset) % (4 * n) == 0 for a, b, n in conflicts):
                found.append(conflicts)
    return min(found, key=len, default=None)


def _result(half: Half) -> Part:
    target = half.instruction.results[0].target
    assert isinstance(target, Part)
    return target
