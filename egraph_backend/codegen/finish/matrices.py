"""A WMMA instruction cannot take a factor from the one just before it (LLVM's fixWMMAHazards)."""

from functools import partial

from attrs import define

from ...machine.fitting import choose_encoding
from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.program import Block, Program
from ..ir.register_sets import registers, written_by
from .dataflow import BitSets, rewrite_forward


@define
class _LastProduct(BitSets):
    vgprs: int = 0  # none once another VALU instruction has followed


def separate_matrix_products(program: Program, machine: Machine) -> None:
    if any("matrix" in each.spec.traits for each in program.instructions()):
        rewrite_forward(program, _LastProduct(), partial(_rewrite, machine))


def _rewrite(machine: Machine, block: Block, last: _LastProduct) -> list[Instruction]:
    code = []
    for instruction in block.instructions:
        if "matrix" in instruction.spec.traits:
            if any(registers(factor.source) & last.vgprs for factor in instruction.operands[:2]):
                code.append(choose_encoding(Instruction(machine.specs["v_nop"], [], []), machine))
            last.vgprs = written_by(instruction)
        elif instruction.spec.unit is Unit.VALU:
            last.vgprs = 0
        code.append(instruction)
    return code
