"""Checks an allocation against the program that it came from. It shares no code with the allocator.

Each byte of a register, of a lane that holds a spilled SGPR, and of scratch memory is a *cell*. Each byte of a
temporary is a *name*, and so is each constant byte. The checker works out which names each cell is sure to hold:

- An instruction's result takes its name from every other cell, and is all that its own cell holds.
- A copy of the original program gives the target's name to every cell that has the source's. It moves nothing.
- A copy, spill or reload of the allocated program gives one cell all the names of another.
- Where paths join, a cell keeps the names that it has on all of them; an undefined name is everywhere. SGPRs follow
  the wave's edges and VGPRs the lanes'.

Every operand must then find its name in its cell. Copies are judged before they become moves, and a copy clobbers
whatever it does not write of a register that it touches. Lanes are not told apart: a VGPR that is written in all
lanes anywhere in a divergent region loses every other name on each edge of the region.
"""

from collections import deque
from collections.abc import Iterator

from ....machine.instruction import Instruction, Result
from ....machine.locations import Part, Reg, Source
from ....machine.machine import Machine
from ....machine.specs import COPY, UNDEFINE, DstUnused
from ...ir.program import Block, Program
from .cells import Matched
from .faults import AllocationError, Fault
from .propagation import Dataflow
from .registers import RegisterChecks


def check_allocation(original: Program, allocated: Program, machine: Machine, vgprs: int, sgprs: int) -> None:
    """Raises AllocationError unless `allocated` computes what `original` does, within that many registers."""
    if [_edges(block) for block in original.blocks] != [_edges(block) for block in allocated.blocks]:
        raise AllocationError(Fault.CHANGED, 0, None, "the blocks differ")
    paired = [list(_paired(*blocks)) for blocks in zip(original.blocks, allocated.blocks, strict=True)]
    RegisterChecks(machine, vgprs, sgprs, allocated).check(paired)
    Dataflow(original, allocated, machine, paired).check()


def _edges(block: Block) -> tuple[list[int], list[int]]:
    return block.successors, block.lane_successors


def _paired(original: Block, allocated: Block) -> Iterator[Matched]:
    """Between two real instructions, names and contents move independently, so their order does not matter."""
    pending = deque(original.instructions)

    def renamings() -> Iterator[Matched]:
        while pending and pending[0].spec in (COPY, UNDEFINE):
            yield pending.popleft(), None

    yield from renamings()
    for instruction in allocated.instructions:
        if instruction.spec is COPY or instruction.rule == "spill":
            yield None, instruction
            continue
        twin = pending.popleft() if pending else None
        if twin is None or not _same_but_for_registers(twin, instruction):
            raise AllocationError(Fault.CHANGED, original.index, instruction, twin)
        yield twin, instruction
        yield from renamings()
    if pending:
        raise AllocationError(Fault.CHANGED, original.index, pending[0], "it is missing")


def _same_but_for_registers(old: Instruction, new: Instruction) -> bool:
    def stands_for(before: Source | None, after: Source | None, size: int | None = None) -> bool:
        if not isinstance(before, Part):
            return before == after
        return isinstance(after, Reg) and (after.file, after.size) == (before.file, size or before.size)

    def same_result(before: Result, after: Result) -> bool:
        if before.insert:
            offset, size = before.insert
            placed = isinstance(after.target, Reg) and after.target.byte == offset and after.unused is DstUnused.ZERO
            return placed and stands_for(before.target, after.target, size)
        return stands_for(before.target, after.target)

    return (
        (old.spec, old.fields, len(old.operands), len(old.results))
        == (new.spec, new.fields, len(new.operands), len(new.results))
        and all(
            a[1:] == b[1:] and stands_for(a.source, b.source) for a, b in zip(old.operands, new.operands, strict=True)
        )
        and all(map(same_result, old.results, new.results))
    )
