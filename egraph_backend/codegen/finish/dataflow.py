"""Forward dataflow over the wave's edges, for passes that insert instructions."""

from collections.abc import Callable
from heapq import heappop, heappush
from operator import or_
from typing import Protocol, Self, TypeVar

from attrs import asdict, define, evolve

from ...machine.instruction import Instruction
from ..ir.program import Block, Program


class Lattice(Protocol):
    def copy(self) -> Self: ...

    def join(self, other: Self) -> bool:
        """Adds what may hold in `other`, and says whether that was anything new."""


@define
class BitSets:
    """A lattice whose fields are sets of bits, or tuples of such sets."""

    def copy(self) -> Self:
        return evolve(self)

    def join(self, other: Self) -> bool:
        old = self.copy()
        for name, theirs in asdict(other, recurse=False).items():
            ours = getattr(self, name)
            setattr(self, name, tuple(map(or_, ours, theirs)) if isinstance(ours, tuple) else ours | theirs)
        return self != old


_State = TypeVar("_State", bound=Lattice)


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
            elif starts[successor].join(state) and successor not in queued:
                queued.add(successor)
                heappush(pending, successor)
    for block in program.blocks:
        block.instructions = code[block.index]
