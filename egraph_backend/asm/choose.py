"""Gives each instruction of an allocated program its shortest encoding."""

from ..machine.fitting import shortest
from ..machine.machine import Machine
from ..machine.program import Instruction, Program
from ..machine.specs import Unit


class EncodingError(Exception):
    """An earlier stage made an instruction that the machine does not have. This is a bug, not bad input."""


def choose_encodings(program: Program, machine: Machine) -> None:
    """In place. An instruction may become another spelling of itself; pseudo instructions stay as they are."""
    for instruction in program.instructions():
        if instruction.spec.unit is not Unit.PSEUDO and not instruction.partner:
            choose_encoding(instruction, machine)


def choose_encoding(instruction: Instruction, machine: Machine) -> Instruction:
    if not (chosen := shortest(instruction, machine)):
        raise EncodingError(f"{machine.name} cannot encode {instruction}")
    instruction.spec, instruction.operands, instruction.form = chosen.spec, chosen.operands, chosen.form
    return instruction
