"""The instructions that these passes insert."""

from ...machine.instruction import Instruction
from ...machine.machine import Machine


def control(machine: Machine, name: str, imm: int = 0) -> Instruction:
    spec = machine.specs[name]
    return Instruction(spec, [], [], {"imm": imm} if imm else {}, form=spec.forms[0])
