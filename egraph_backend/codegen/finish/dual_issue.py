"""VOPD (from GFX11, wave32): finding independent VALU instructions close enough to be issued as one."""

from attrs import define

from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import FENCE, Unit
from ...machine.vopd import halves, pair
from ..ir.program import Block
from ..ir.register_sets import EXEC_PAIR, read_by, written_by
from ..ir.timing import is_load

_WINDOW = 16


@define
class _Slot:
    instruction: Instruction | None
    read: int
    written: int
    pairable: bool


def form_pairs(block: Block, machine: Machine) -> None:
    slots = [_slot(instruction, machine) for instruction in block.instructions]
    in_flight = 0  # loaded, and not yet read
    for index, slot in enumerate(slots):
        in_flight &= ~(slot.read | slot.written)
        if slot.pairable:
            _find_partner(slot, slots[index + 1 : index + 1 + _WINDOW], in_flight, machine)
        elif slot.instruction and is_load(slot.instruction):
            in_flight |= slot.written
    block.instructions = [slot.instruction for slot in slots if slot.instruction]


def _slot(instruction: Instruction, machine: Machine) -> _Slot:
    spec = instruction.spec
    if spec.unit is Unit.CONTROL or spec is FENCE or "writes_mode" in spec.traits:
        return _Slot(instruction, 0, EXEC_PAIR, pairable=False)  # nothing moves across it
    pairable = spec.unit is Unit.VALU and any(halves(instruction, machine))
    read = read_by(instruction) | (EXEC_PAIR if pairable else 0)
    return _Slot(instruction, read, written_by(instruction), pairable)


def _find_partner(first: _Slot, window: list[_Slot], in_flight: int, machine: Machine) -> None:
    """The first goes down to the second, or else the second comes up, unless it would bring a wait along."""
    read = written = 0  # by the instructions in between
    for second in window:
        if second.written & EXEC_PAIR:
            return
        if second.pairable and not first.written & (second.read | second.written):
            sinks = not (first.written & (read | written) or first.read & written)
            rises = not (second.written & (read | written | in_flight) or second.read & (written | in_flight))
            assert first.instruction and second.instruction
            if (sinks or rises) and (both := pair(first.instruction, second.instruction, machine)):
                kept, emptied = (first, second) if rises else (second, first)
                kept.instruction, kept.read, kept.written = both, first.read | second.read, written_by(both)
                emptied.instruction, emptied.read, emptied.written = None, 0, 0
                first.pairable = second.pairable = False
                return
        read |= second.read
        written |= second.written
