"""VOPD before allocation: which instructions could be half of a pair if they got the right registers."""

from functools import cache

from ...machine.instruction import Instruction
from ...machine.locations import File, Part
from ...machine.machine import Machine
from ...machine.specs import COPY, Spec
from ...machine.vopd import Half, halves


def possible_halves(instruction: Instruction, machine: Machine) -> list[Half]:
    """A copy counts by its last move, if that is sure to remain."""
    spec, results, operands = instruction.spec, instruction.results, instruction.operands
    if spec is COPY and operands:
        if isinstance(source := operands[-1].source, Part) and source.file is File.VGPR:
            return []
        instruction = Instruction(machine.specs["v_mov_b32"], results[-1:], operands[-1:])
    elif instruction.fields or not _has_dual_form(spec, machine):
        return []
    target = instruction.results[0].target
    is_word = isinstance(target, Part) and target.file is File.VGPR and target.size == 4
    return list(halves(instruction, machine)) if is_word else []


@cache
def _has_dual_form(spec: Spec, machine: Machine) -> bool:
    others = (machine.specs.get(str(name)) for trait in ("accumulates", "also") for name in spec.traits.get(trait, ()))
    return any(each and each.dual for each in (spec, *others))
