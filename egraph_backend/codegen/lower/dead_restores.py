"""Leaves exec as it is between the ends of nested ifs, where only scalar code runs.

Clean-up would find that too, but only after each saved mask has held SGPRs, or been spilled, all through its if.
"""

from ...machine.instruction import Instruction
from ...machine.locations import File, Part, Reg
from ...machine.machine import Machine
from ...machine.specs import COPY, UNDEFINE, Unit
from ..ir.program import Program
from .helper_lanes import WIDENING_RULE


def remove_dead_restores(program: Program, machine: Machine) -> None:
    is_needed = True  # what exec holds
    for block in reversed(program.blocks):
        is_needed |= block.successors != [block.index + 1]
        kept = []
        for instruction in reversed(block.instructions):
            if not _is_restore(instruction, machine):
                is_needed |= not _ignores_exec(instruction)
            elif is_needed:
                is_needed = False
            else:
                continue
            kept.append(instruction)
        block.instructions[:] = reversed(kept)


def _is_restore(instruction: Instruction, machine: Machine) -> bool:
    if instruction.spec is not machine.mask_spec("s_mov") or instruction.results[0].target != machine.exec:
        return False
    return isinstance(instruction.operands[0].source, Part) and instruction.rule != WIDENING_RULE


def _ignores_exec(instruction: Instruction) -> bool:
    spec = instruction.spec
    if spec is COPY:
        targets = (each.target for each in instruction.results)
        if not all(isinstance(each, Part) and each.file is File.SGPR for each in targets):
            return False
    elif spec is not UNDEFINE and (spec.unit is not Unit.SALU or {"reads_exec", "writes_exec"} & spec.traits.keys()):
        return False
    named = [each.source for each in instruction.operands] + [each.target for each in instruction.results]
    return not any(isinstance(each, Reg) and each.file is File.SGPR for each in named)
