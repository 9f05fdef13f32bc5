"""With XNACK, a page fault replays a whole run of scalar loads, so their addresses must outlive the run."""

from functools import partial

from attrs import define

from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.program import Block, Program
from ..ir.register_sets import read_by, written_by
from .control import control
from .dataflow import BitSets, rewrite_forward


@define
class _Run(BitSets):
    read: int = 0
    written: int = 0


def break_soft_clauses(program: Program, machine: Machine) -> None:
    rewrite_forward(program, _Run(), partial(_rewrite, machine))


def _rewrite(machine: Machine, block: Block, run: _Run) -> list[Instruction]:
    code = []
    for instruction in block.instructions:
        if instruction.spec.unit is Unit.SMEM:
            read, written = read_by(instruction), written_by(instruction)
            if run.written and (run.read | read) & (run.written | written):
                code.append(control(machine, "s_nop"))
                run.read = run.written = 0
            run.read |= read
            run.written |= written
        elif instruction.spec.unit is not Unit.PSEUDO:
            run.read = run.written = 0
        code.append(instruction)
    return code
