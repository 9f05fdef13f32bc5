"""Turns an equality of words into one of a single bit, at any position.

A shift by a variable then only adds to the position, where bit-blasting would have to compare whole shifters.
"""

from collections.abc import Iterator
from itertools import combinations

from .goals import Goal
from .graph import SHIFTS
from .simplifier import Simplifier
from .words import Word

_POSITION_SIZE = 8
_MOST_READS = 200


class _TooManyReads(Exception):
    pass


def at_any_bit(graph: Simplifier, goal: Goal) -> Goal | None:
    """A goal that holds just if this one does; None if it is not an equality of shifted words."""
    if not (sides := goal.compared(graph)):
        return None
    reader = _Reader(graph)
    position = Word(graph, graph.input(_POSITION_SIZE))
    try:
        differs = reader.bit(sides[0], position) ^ reader.bit(sides[1], position)
    except _TooManyReads:
        return None
    inside = position.below(graph.size(sides[0]))
    return Goal((*goal.facts[:-1], inside.node, *reader.congruences(), differs.node)) if reader.shifts else None


class _Reader:
    def __init__(self, graph: Simplifier) -> None:
        self._graph = graph
        self._bits: dict[tuple[int, Word], Word] = {}
        self._leaves: list[tuple[int, Word]] = []
        self.shifts = 0

    def bit(self, node: int, position: Word) -> Word:
        """The result is arbitrary for a position outside the word."""
        if (node, position) not in self._bits:
            if len(self._bits) > _MOST_READS:
                raise _TooManyReads
            self._bits[node, position] = self._read(node, position)
        return self._bits[node, position]

    def congruences(self) -> Iterator[int]:
        for first, second in combinations(self._leaves, 2):
            if first[0] == second[0]:
                yield (~first[1].equals(second[1]) | self._bits[first].equals(self._bits[second])).node

    def _read(self, node: int, position: Word) -> Word:
        graph = self._graph
        op, size, args, data = graph.gates[node]
        if size == 1:
            return Word(graph, node)
        if op == "const" and data in (0, (1 << size) - 1):
            return position.const(data, 1)
        if op in ("&", "|", "^", "~"):
            first, *others = (self.bit(arg, position) for arg in args)
            return first.apply(op, *others)
        if op == "select":
            return Word(graph, args[0]).choose(self.bit(args[1], position), self.bit(args[2], position))
        if op == "slice":
            return self.bit(args[0], position + data)
        if op == "concat":
            lower = graph.size(args[1])
            return position.below(lower).choose(self.bit(args[1], position), self.bit(args[0], position - lower))
        if op in SHIFTS:
            return self._shifted(op, args[0], Word(graph, args[1]), position)
        self._leaves.append((node, position))
        return (Word(graph, node) >> position)[0]

    def _shifted(self, op: str, node: int, count: Word, position: Word) -> Word:
        self.shifts += 1
        size = self._graph.size(node)
        count = count.resized(max(count.size, _POSITION_SIZE))
        count = count[:_POSITION_SIZE].unless(~count.below(size), size)
        if op == "<<":
            return self.bit(node, position - count) & ~position.below(count)
        fill = self.bit(node, position.const(size - 1)) if op == "signed_shr" else position.const(0, 1)
        return (position + count).below(size).choose(self.bit(node, position + count), fill)
