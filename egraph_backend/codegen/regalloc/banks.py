"""The registers that let neighbouring instructions be issued as one VOPD pair (GFX11, wave32)."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ...machine.instruction import Instruction
from ...machine.locations import File, Part
from ...machine.machine import Machine
from ...machine.specs import Spec, Unit
from ..ir.liveness import parts_read
from ..ir.program import Block

_PORT_BANKS = (4, 4, 2)
_RESULT_BANKS = 2
_WINDOW = 4  # of the instructions that have no partner yet


class BankConflict(NamedTuple):
    """The numbers of two VGPRs should differ by something other than a multiple of `banks`."""

    first: Part
    second: Part
    banks: int


def find_bank_conflicts(block: Block, machine: Machine) -> Iterator[BankConflict]:
    """Each instruction is taken to pair with the first before it that it does not depend on."""
    waiting: list[Instruction] = []
    for instruction in block.instructions:
        if instruction.spec.unit is Unit.CONTROL:
            waiting = []
        read = {part.temp for part in parts_read(instruction)}
        waiting = [each for each in waiting[-_WINDOW:] if _result(each).temp not in read]
        if not _can_pair(instruction, machine):
            continue
        if not waiting:
            waiting.append(instruction)
            continue
        partner = waiting.pop(0)
        yield BankConflict(_result(partner), _result(instruction), _RESULT_BANKS)
        for (first, *_), (second, *_), banks in zip(partner.operands, instruction.operands, _PORT_BANKS, strict=False):
            if isinstance(first, Part) and isinstance(second, Part) and first.file is second.file is File.VGPR:
                yield BankConflict(first, second, banks)


def _result(instruction: Instruction) -> Part:
    target = instruction.results[0].target
    assert isinstance(target, Part)
    return target


def _can_pair(instruction: Instruction, machine: Machine) -> bool:
    if instruction.fields or not _has_dual_form(instruction.spec, machine):
        return False
    return _result(instruction).size == 4 and not any(each.neg or each.abs for each in instruction.operands)


@cache
def _has_dual_form(spec: Spec, machine: Machine) -> bool:
    others = (machine.specs.get(str(name)) for name in spec.traits.get("accumulates", ()))
    return any(each and each.dual for each in (spec, *others))
