"""Which NIR accesses a machine access can stand for.

A compiler splits accesses, moves them within straight-line code, and lays out blocks in any order that control flow
allows. But it makes each live access once. So the code can be dealt out to the NIR's blocks: each in turn takes as many
bytes as it has from each stream, such as the stores to buffers. An order of blocks fits if none of them takes anything
from beyond the straight-line code where the next one starts.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import eq, le
from typing import NamedTuple

from ....nir.shader import Block, Body, If, Loop, blocks
from .accesses import MachineAccess, NirAccess

Candidates = dict[MachineAccess, list[NirAccess]]

_MOST_ORDERS = 256  # that are followed at one time


class Pairing(NamedTuple):
    """One stream, on both sides."""

    made: list[MachineAccess]
    wanted: list[NirAccess]


class _Dealt(NamedTuple):
    blocks: int  # a bit for each that has had its turn
    taken: tuple[int, ...]  # the bytes of each stream
    dead: tuple[int, ...]  # and those that are yet to be found dead


class _Turn(NamedTuple):
    before: _Dealt
    after: _Dealt
    pairs: list[tuple[MachineAccess, NirAccess]]


def total(accesses: Sequence[NirAccess] | Sequence[MachineAccess]) -> int:
    return sum(each.size for each in accesses)


def match(pairings: Sequence[Pairing], body: Body) -> Candidates:
    """By position, as if nothing had moved within its block. Where nothing fits, an access may be any of its stream."""
    vector = [Pairing(made, [each for each in wanted if not each.scalar]) for made, wanted in pairings]
    found: dict[MachineAccess, dict[NirAccess, None]] = defaultdict(dict)
    # The likeliest reading first: each block is straight-line code, and the bytes that the code lacks are dead blocks.
    for is_usable, may_branch in ((le, False), (le, True), (eq, True)):
        usable = [each for each in vector if is_usable(total(each.made), total(each.wanted))]
        for access, source in () if found else _Dealer(usable, body, may_branch=may_branch).pairs():
            found[access][source] = None
    return {access: list(found.get(access, wanted)) for made, wanted in pairings for access in made}


class _Dealer:
    def __init__(self, pairings: list[Pairing], body: Body, *, may_branch: bool) -> None:
        self._may_branch = may_branch
        self._made = [each.made for each in pairings]
        self._ends = [list(accumulate(access.size for access in made)) for made in self._made]
        self._missing = tuple(total(wanted) - total(made) for made, wanted in pairings)
        self._shares: dict[Block, list[tuple[int, NirAccess]]] = defaultdict(list)
        for stream, pairing in enumerate(pairings):
            for each in pairing.wanted:
                self._shares[each.block].append((stream, each))
        self._bits = {block: 1 << index for index, block in enumerate(self._shares)}
        self._ancestors: dict[Block, int] = {}
        self._find_ancestors(body, 0)

    def pairs(self) -> Iterator[tuple[MachineAccess, NirAccess]]:
        """Of all the orders that fit to the end."""
        turns: list[_Turn] = []
        states = {_Dealt(0, (0,) * len(self._made), self._missing)}
        for _ in self._bits:
            further = [turn for state in states for turn in self._turns(state)] if len(states) <= _MOST_ORDERS else []
            turns += further
            states = {turn.after for turn in further}
        for turn in reversed(turns):
            if turn.after in states:
                states.add(turn.before)
                yield from turn.pairs

    def _turns(self, state: _Dealt) -> Iterator[_Turn]:
        for block, bit in self._bits.items():
            if state.blocks & bit or self._ancestors[block] & ~state.blocks:
                continue
            taken, dead, pairs, fits = list(state.taken), list(state.dead), [], True
            for stream, source in self._shares[block]:
                first, last = (bisect_right(self._ends[stream], taken[stream] + at) for at in (0, source.size - 1))
                pairs += [(access, source) for access in self._made[stream][first : last + 1]]
                fits &= last < len(self._made[stream])
                taken[stream] += source.size
                dead[stream] -= source.size
            runs = {access.run for access, _ in pairs}
            if (
                fits
                and (self._may_branch or len(runs) == 1)
                and all(max(runs) <= run for run in self._next_runs(taken))
            ):
                yield _Turn(state, _Dealt(state.blocks | bit, tuple(taken), state.dead), pairs)
            if min(dead) >= 0:
                yield _Turn(state, _Dealt(state.blocks | bit, state.taken, tuple(dead)), [])

    def _next_runs(self, positions: list[int]) -> Iterator[int]:
        for made, ends, position in zip(self._made, self._ends, positions, strict=True):
            if (index := bisect_right(ends, position)) < len(made):
                yield made[index].run

    def _find_ancestors(self, body: Body, before: int) -> int:
        """Those that must be laid out before a block. Gives them for what follows the body."""
        for node in body:
            if isinstance(node, If):
                before |= self._find_ancestors(node.then, before) | self._find_ancestors(node.otherwise, before)
            elif isinstance(node, Loop):
                self._find_ancestors(node.body, before)
                before |= sum(self._bits.get(block, 0) for block in blocks(node.body))
            else:
                self._ancestors[node] = before
                before = 0 if node.jump else before | self._bits.get(node, 0)
        return before
