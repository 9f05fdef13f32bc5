"""How long instructions take, in cycles of one wave that has its SIMD to itself."""

from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import COPY, Unit

MEMORY_UNITS = (Unit.SMEM, Unit.VMEM, Unit.LDS)

_LOOP_TRIPS = (1, 8, 32, 64)  # by nesting depth; the last stands for all deeper ones


def issue_cycles(instruction: Instruction, machine: Machine) -> int:
    """Before GFX10 a wave issues every fourth cycle; from there on, wave64 issues vector ALU work twice."""
    spec = instruction.spec
    if spec.unit is Unit.CONTROL or (spec.unit is Unit.PSEUDO and spec is not COPY):
        return 0
    is_slow = spec.unit is Unit.VALU or not machine.has("simd32")
    return (spec.cycles or 1) * (machine.issue_cycles if is_slow else 1)


def loop_trips(depth: int) -> int:
    """A guess at how often code at this depth runs."""
    return _LOOP_TRIPS[min(depth, len(_LOOP_TRIPS) - 1)]


def is_access(instruction: Instruction) -> bool:
    """Whether a wait counter counts it: any memory instruction but cache control."""
    return instruction.spec.unit in MEMORY_UNITS and bool(instruction.operands or instruction.results)


def is_load(instruction: Instruction) -> bool:
    """Whether a register gets its value later, so that it must be waited for. Some atomics and swizzles count."""
    return instruction.spec.unit in MEMORY_UNITS and any(each.target is not None for each in instruction.results)
