"""The ways in which an allocation can be wrong."""

from enum import Enum

from ....machine.instruction import Instruction


class Fault(Enum):
    CHANGED = "the code is not that of the original program"
    WRONG_VALUE = "an operand does not hold its value"
    MISALIGNED = "scalar registers are not aligned"
    OUT_OF_RANGE = "a register or a slot is beyond the limit"
    OVERLAP = "a result overlaps what it must not"
    NO_ENCODING = "no encoding takes these registers"


class AllocationError(Exception):
    """The allocator is at fault, or it was given a program that reads what was never written."""

    def __init__(self, fault: Fault, block: int, instruction: Instruction | None, detail: object) -> None:
        name = instruction.spec.name if instruction else "the end"
        super().__init__(f"{fault.value}: block {block}, at {name}: {detail}")
        self.fault = fault
        self.block = block
        self.instruction = instruction
