"""The hazard of GFX12: once VALU has read a pair of SGPRs, a value written there may not be read until it is awaited.

ACO (VALUReadSGPRHazard) and LLVM (AMDGPUWaitSGPRHazards) differ in what else ends the wait. Only what both accept is
relied on here.
"""

from functools import partial

from attrs import define

from ...machine.instruction import Instruction
from ...machine.locations import M0
from ...machine.machine import Machine
from ...machine.specs import CONSTANT_DATA, Unit
from ..ir.program import Block, Program
from ..ir.register_sets import EXEC_PAIR, VCC_PAIR, read_by, written_by
from .control import control
from .dataflow import BitSets, rewrite_forward
from .forwarding import SALU_SGPR, VALU_SGPR, VALU_VCC, permlane_separator

_EXPOSED = (1 << M0) - 1
_EVEN = _EXPOSED // 3


@define
class _HazardState(BitSets):
    read_by_valu: int = 0  # whole pairs. No wait undoes it
    from_salu: int = 0  # of those, written and not awaited
    from_valu: int = 0
    compared_into_exec: int = 0  # the last VALU instruction did

    def waited(self, fields: int) -> None:
        if fields & SALU_SGPR:
            self.from_salu = 0
        if fields & VALU_SGPR:
            self.from_valu &= VCC_PAIR
        if fields & VALU_VCC:
            self.from_valu &= ~VCC_PAIR


def insert_sgpr_waits(program: Program, machine: Machine) -> None:
    rewrite_forward(program, _HazardState(), partial(_rewrite, machine))


def _rewrite(machine: Machine, block: Block, state: _HazardState) -> list[Instruction]:
    code = []
    for instruction in block.instructions:
        spec, read, written = instruction.spec, read_by(instruction) & _EXPOSED, written_by(instruction)
        if spec.unit in (Unit.VALU, Unit.SALU, Unit.CONTROL):
            fields = SALU_SGPR if read & state.from_salu else 0
            if spec.unit is Unit.VALU:
                fields |= _valu_fields(read & state.from_valu)
            if fields:
                code.append(control(machine, "s_waitcnt_depctr", 0xFFFF & ~fields))
            state.waited(fields)
        if spec.unit is Unit.VALU:
            if state.compared_into_exec and spec.name.startswith("v_permlane"):
                code.append(permlane_separator(instruction, machine))
            state.compared_into_exec = bool(written & EXEC_PAIR)
            state.read_by_valu |= ((read | read >> 1) & _EVEN) * 3
            state.from_valu |= written & state.read_by_valu
        elif spec.unit is Unit.SALU or spec is CONSTANT_DATA:
            state.waited(_valu_fields(read))  # the hardware does that by itself
            state.from_salu |= written & state.read_by_valu
        elif instruction.operands and (spec.unit is Unit.SMEM or spec.name.startswith("buffer_")):
            state.waited(SALU_SGPR | VALU_SGPR | VALU_VCC)
        code.append(instruction)
    return code


def _valu_fields(registers: int) -> int:
    return (VALU_VCC if registers & VCC_PAIR else 0) | (VALU_SGPR if registers & ~VCC_PAIR else 0)
