"""Rewriting blocks by what may have happened on the wave's way to them."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Protocol, Self, TypeVar

from ...machine.instruction import Instruction
from ..ir.program import Block, Program


class State(Protocol):
    def copy(self) -> Self: ...

    def absorb(self, other: Self) -> bool:
        """Adds what may hold in `other`, and says whether that was anything new."""


_State = TypeVar("_State", bound=State)


def rewrite_forward(program: Program, initial: _State, rewrite: Callable[[Block, _State], list[Instruction]]) -> None:
    """`rewrite` gives a block's new code, and advances the state from the block's start to its end.

    It need not be monotonic: states at block starts only grow, and each covers the last run of every predecessor.
    """
    starts = {0: initial.copy()}
    code: dict[int, list[Instruction]] = {}
    pending = list(range(len(program.blocks)))
    queued = set(pending)
    while pending:
        block = program.blocks[heappop(pending)]
        queued.remove(block.index)
        state = starts.setdefault(block.index, initial.copy()).copy()
        code[block.index] = rewrite(block, state)
        for successor in block.successors:
            if successor not in starts:
                starts[successor] = state.copy()
            elif starts[successor].absorb(state) and successor not in queued:
                queued.add(successor)
                heappush(pending, successor)
    for block in program.blocks:
        block.instructions = code[block.index]
