"""Which NIR accesses a machine access can stand for.

A compiler splits accesses, moves them within straight-line code, and lays out blocks in any order that control flow
allows. But it makes each live access once. So the code can be divided among the NIR's blocks: each in turn takes as
many bytes as it has from each stream, such as the stores to buffers. An order of blocks fits if none of them takes
anything from beyond the straight-line code where the next one starts.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import eq, le
from typing import NamedTuple

from ....nir.shader import Block, Body, If, Loop, blocks
from .accesses import MachineAccess, NirAccess, Stream

Candidates = dict[MachineAccess, list[NirAccess]]

_MOST_ORDERS = 256  # that are followed at one time


class Pairing(NamedTuple):
    """Accesses of the code, and those of the NIR that they implement."""

    in_code: list[MachineAccess]
    in_nir: list[NirAccess]

    def of_stream(self, stream: Stream) -> "Pairing":
        in_code = [each for each in self.in_code if each.stream == stream]
        return Pairing(in_code, [each for each in self.in_nir if each.stream == stream])


class _Prefix(NamedTuple):
    blocks: int  # a bit for each that is matched
    taken: tuple[int, ...]  # the bytes of each stream
    dead: tuple[int, ...]  # and those that are yet to be found dead


class _Transition(NamedTuple):
    before: _Prefix
    after: _Prefix
    pairs: list[tuple[MachineAccess, NirAccess]]


def total(accesses: Sequence[NirAccess] | Sequence[MachineAccess]) -> int:
    return sum(each.size for each in accesses)


def match(pairings: Sequence[Pairing], body: Body) -> Candidates:
    """By position, as if nothing had moved within its block. Where nothing fits, an access may be any of its stream."""
    vector = [Pairing(in_code, [each for each in in_nir if not each.scalar]) for in_code, in_nir in pairings]
    found: dict[MachineAccess, dict[NirAccess, None]] = defaultdict(dict)
    # The likeliest case first: each block is straight-line code, and the bytes that the code lacks are dead blocks.
    for is_usable, may_branch in ((le, False), (le, True), (eq, True)):
        usable = [each for each in vector if is_usable(total(each.in_code), total(each.in_nir))]
        for access, source in () if found else _Matcher(usable, body, may_branch=may_branch).pairs():
            found[access][source] = None
    return {access: list(found.get(access, in_nir)) for in_code, in_nir in pairings for access in in_code}


class _Matcher:
    def __init__(self, pairings: list[Pairing], body: Body, *, may_branch: bool) -> None:
        self._may_branch = may_branch
        self._made = [each.in_code for each in pairings]
        self._ends = [list(accumulate(access.size for access in in_code)) for in_code in self._made]
        self._missing = tuple(total(in_nir) - total(in_code) for in_code, in_nir in pairings)
        self._by_block: dict[Block, list[tuple[int, NirAccess]]] = defaultdict(list)
        for stream, pairing in enumerate(pairings):
            for each in pairing.in_nir:
                self._by_block[each.block].append((stream, each))
        self._bits = {block: 1 << index for index, block in enumerate(self._by_block)}
        self._ancestors: dict[Block, int] = {}
        self._find_ancestors(body, 0)

    def pairs(self) -> Iterator[tuple[MachineAccess, NirAccess]]:
        """Of all the orders that fit to the end."""
        transitions: list[_Transition] = []
        states = {_Prefix(0, (0,) * len(self._made), self._missing)}
        for _ in self._bits:
            further = (
                [transition for state in states for transition in self._transitions(state)]
                if len(states) <= _MOST_ORDERS
                else []
            )
            transitions += further
            states = {transition.after for transition in further}
        for transition in reversed(transitions):
            if transition.after in states:
                states.add(transition.before)
                yield from transition.pairs

    def _transitions(self, state: _Prefix) -> Iterator[_Transition]:
        for block, bit in self._bits.items():
            if state.blocks & bit or self._ancestors[block] & ~state.blocks:
                continue
            taken, dead, pairs, fits = list(state.taken), list(state.dead), [], True
            for stream, source in self._by_block[block]:
                first, last = (bisect_right(self._ends[stream], taken[stream] + at) for at in (0, source.size - 1))
                pairs += [(access, source) for access in self._made[stream][first : last + 1]]
                fits &= last < len(self._made[stream])
                taken[stream] += source.size
                dead[stream] -= source.size
            runs = {access.run for access, _ in pairs}
            fits = fits and (self._may_branch or len(runs) == 1)
            if fits and all(max(runs) <= run for run in self._next_runs(taken)):
                yield _Transition(state, _Prefix(state.blocks | bit, tuple(taken), state.dead), pairs)
            if min(dead) >= 0:
                yield _Transition(state, _Prefix(state.blocks | bit, state.taken, tuple(dead)), [])

    def _next_runs(self, positions: list[int]) -> Iterator[int]:
        for in_code, ends, position in zip(self._made, self._ends, positions, strict=True):
            if (index := bisect_right(ends, position)) < len(in_code):
                yield in_code[index].run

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
