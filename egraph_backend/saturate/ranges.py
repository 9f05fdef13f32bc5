"""Ranges of floats, by the proved facts of verify/ranges.facts. They are worked out only when a guard asks."""

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ..lang.declarations import Rule
from ..lang.facts import RANGE, has_sizes, operand_names, transfer_at
from ..lang.meanings import Meanings
from ..lang.scalar import compile_scalar
from ..lang.scalar_floats import INFINITY, as_float
from ..lang.terms import Function, flatten

if TYPE_CHECKING:
    from .graph import EGraph


class Range(NamedTuple):
    """The ends are floats, as bits. `is_in_range` in verify/ranges.defs says what it claims."""

    min: int
    max: int
    maybe_nan: int
    integral: int
    flushed: int

    def meet(self, other: "Range", size: int) -> "Range":
        """For a value of which both hold."""
        low = self.min if _rank(self.min, size) >= _rank(other.min, size) else other.min
        high = self.max if _rank(self.max, size) <= _rank(other.max, size) else other.max
        maybe_nan = self.maybe_nan & other.maybe_nan
        return Range(low, high, maybe_nan, self.integral | other.integral, self.flushed | other.flushed)

    def join(self, other: "Range", size: int) -> "Range":
        """For a value of which either holds."""
        ends = sorted([*self[:2], *other[:2]], key=lambda end: _rank(end, size))
        maybe_nan = self.maybe_nan | other.maybe_nan
        return Range(ends[0], ends[-1], maybe_nan, self.integral & other.integral, self.flushed & other.flushed)

    def lies_within(self, other: "Range", size: int) -> bool:
        return self.meet(other, size)[:3] == self[:3]

    def describe(self, size: int) -> Iterable[str]:
        if self[:2] != anything(size)[:2]:
            yield f"{as_float(size, self.min):g} to {as_float(size, self.max):g}"
        yield from ["not NaN"] * (not self.maybe_nan) + ["integral"] * self.integral


@cache
def anything(size: int) -> Range:
    return Range(INFINITY[size] | 1 << size - 1, INFINITY[size], 1, 0, 0)


@lru_cache(maxsize=4096)
def of_bits(low: int, high: int, size: int) -> Range:
    """Of a value with these bounds as an unsigned integer."""
    sign = 1 << size - 1
    if (low ^ high) & sign or high & ~sign > INFINITY[size]:
        return anything(size)
    integral = low == high and as_float(size, low).is_integer()
    ends = (high, low) if low & sign else (low, high)
    return Range(*ends, 0, int(integral), int(integral or low & INFINITY[size] != 0))


def _rank(bits: int, size: int) -> int:
    return ~bits if bits >> size - 1 else bits


class RangeTransfer(NamedTuple):
    operands: tuple[tuple[int, bool], ...]  # the position of each, and whether its range is read or else its bounds
    repeats: tuple[tuple[int, int], ...]  # positions that must have one value
    evaluate: Callable[..., tuple[int, ...]]  # from the fields of those, to the fields of a range or a boolean's bounds


class RangeFacts:
    def __init__(self, meanings: Meanings) -> None:
        self._meanings = meanings
        self._facts: dict[str, list[Rule]] = defaultdict(list)
        for rule in meanings.library.rules:
            if rule.is_range and rule.called_on_left:
                self._facts[rule.called_on_left[0]].append(rule)
        self.transfers = cache(self._compile)

    def decides(self, function: Function) -> bool:
        """Whether it is a comparison or a guard that ranges may decide."""
        return function.name in self._facts and function.result_sizes[0] == 1 < function.parameters[0].size

    def _compile(self, function: Function) -> Sequence[RangeTransfer]:
        found, sizes = [], [each.size for each in function.parameters]
        for fact in self._facts.get(function.name, ()):
            if not has_sizes(fact, self._meanings, sizes):
                continue
            names, transfer = operand_names(fact), transfer_at(fact, self._meanings, sizes)
            operands = tuple((names.index(each.name), domain is RANGE) for each, domain in transfer.operands)
            repeats = tuple((names.index(name), at) for at, name in enumerate(names) if names.index(name) != at)
            evaluate = compile_scalar(flatten(transfer.inputs, transfer.outputs))
            found.append(RangeTransfer(operands, repeats, lru_cache(maxsize=4096)(evaluate)))
        return found


class Ranges:
    """The analysis of one e-graph. A class's range is the meet of those of its terms."""

    def __init__(self, graph: "EGraph", facts: RangeFacts) -> None:
        self.trusted: set[int] = set()  # the classes whose ranges have let a rule fire
        self._graph: EGraph = weakref.proxy(graph)  # with no cycle, an e-graph is freed when its compile ends
        self._facts = facts
        self._known: dict[int, Range] = {}
        self._terms: dict[int, list[int]] = defaultdict(list)  # by class
        self._indexed = 0
        self._visited: set[int] = set()

    def start_over(self) -> None:
        """Looks again at each class when next asked, as it may have gained terms."""
        self._terms.clear()
        self._visited.clear()
        self._indexed = 0

    def of(self, term: int) -> Range:
        value = self._graph.find(term)
        if value not in self._visited:
            for each in self._operands_first([value], self._visited):
                self._analyze(each)
        return self._current(value)

    def assume(self, leaf: int, known: Range) -> None:
        self._known[self._graph.find(leaf)] = known

    def behind_trusted(self) -> list[int]:
        """The classes whose ranges the trusted ones were computed from, and those."""
        return self._operands_first(map(self._graph.find, self.trusted), set())

    def _operands_first(self, roots: Iterable[int], seen: set[int]) -> list[int]:
        """The classes not yet seen that the roots' ranges depend on. A shader's chains are too long for recursion."""
        graph, order = self._graph, []
        for term in range(self._indexed, len(graph.nodes)):
            if graph.nodes[term].function:
                self._terms[graph.find(term)].append(term)
        self._indexed = len(graph.nodes)
        pending = [(root, False) for root in roots]
        while pending:
            value, is_expanded = pending.pop()
            if is_expanded:
                order.append(value)
            elif value not in seen:
                seen.add(value)
                pending.append((value, True))
                for transfer, args in self._transfers(value):
                    pending += [(args[at], False) for at, is_range in transfer.operands if is_range]
        return order

    def _transfers(self, value: int) -> Iterable[tuple[RangeTransfer, list[int]]]:
        for term in self._terms.get(value, ()):
            function, written = self._graph.nodes[term]
            assert function
            for transfer in self._facts.transfers(function):
                args = [self._graph.find(arg) for arg in written]
                if all(args[first] == args[second] for first, second in transfer.repeats):
                    yield transfer, args

    def _analyze(self, value: int) -> None:
        graph = self._graph
        for transfer, args in self._transfers(value):
            fields: list[int] = []
            for at, is_range in transfer.operands:
                fields += self._current(args[at]) if is_range else graph.bounds[args[at]]
            found = Range._make(transfer.evaluate(*fields))
            self._known[value] = found.meet(self._current(value), graph.sizes[value])

    def _current(self, value: int) -> Range:
        bounds = self._graph.bounds[value]
        if bounds.low != bounds.high and value in self._known:
            return self._known[value]
        return of_bits(bounds.low, bounds.high, self._graph.sizes[value])
