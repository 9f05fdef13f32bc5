"""What is known of the classes where some conditions hold, as in an arm of a select.

Only the facts of verify/bounds.facts are used, and only forward: a value that is compared with a constant has its range
cut into cases, and those in which the comparison would give the wrong answer are dropped.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from itertools import pairwise
from math import inf
from operator import or_

from attrs import define, field

from ..lang.terms import Function
from .bounds import Bounds, exactly
from .graph import EGraph
from .ranges import Ranges

MOST_DEPTH = 6  # of the operations that are looked through, as in LLVM's value tracking
_MOST_CASES = 4
_CLASS_BITS = 509  # classes share bits, or a large shader would need very long integers

Operation = tuple[Function, tuple[int, ...]]


class Shapes:
    """The operations of each class, for as long as no classes merge."""

    def __init__(self, graph: EGraph, is_known: Callable[[Function], object]) -> None:
        self.graph = graph
        classes = graph.classes()
        self.every: dict[int, dict[Operation, None]] = defaultdict(dict)
        self.weights: dict[int, float] = dict.fromkeys(classes, inf)  # the operations in its smallest tree
        for own, (function, args) in zip(classes, graph.nodes, strict=True):
            if function:
                self.every[own][function, graph.canonical(function, args).args] = None
            else:
                self.weights[own] = 0
        while self._lighten():
            pass
        self.simplest: dict[int, list[Operation]] = defaultdict(list)  # of those with a known opcode
        self.below: dict[int, int] = defaultdict(int)  # the class, and those that its simplest operations lead to
        self.digests: dict[int, int] = {}  # of all that a search from the class looks at
        for own in sorted(self.weights, key=self.weights.__getitem__):
            known = {each: self._weight(each) for each in self.every[own] if self.weights[own] and is_known(each[0])}
            self.simplest[own] = [each for each in known if known[each] == min(known.values())]
            operands = [arg for _, args in self.simplest[own] for arg in args]
            self.below[own] = reduce(or_, map(self.below.__getitem__, operands), class_bit(own))
            shape = self.every[own] if graph.sizes[own] == 1 else self.simplest[own]
            self.digests[own] = hash((graph.bounds[own], *shape, *(self.digests.get(arg, 0) for arg in operands)))

    def is_detour(self, value: int, parts: Iterable[int]) -> bool:
        """Whether these parts of a term for the value are already heavier than another term for all of it."""
        return sum(self.weights.get(each, 0) for each in parts) > self.weights.get(value, inf)

    def _weight(self, operation: Operation) -> float:
        return 1.0 + sum(map(self.weights.__getitem__, operation[1]))

    def _lighten(self) -> bool:
        before = self.weights.copy()
        for own, operations in self.every.items():
            self.weights[own] = min(self.weights[own], *map(self._weight, operations))
        return self.weights != before


def class_bit(value: int) -> int:
    return 1 << value % _CLASS_BITS


@define(eq=False)
class Case:
    """The bounds of each class, given those of a few."""

    shapes: Shapes
    given: Mapping[int, Bounds]
    _touched: int = field(init=False)
    _found: dict[int, Bounds] = field(init=False, factory=dict)

    def __attrs_post_init__(self) -> None:
        self._touched = sum(set(map(class_bit, self.given)))

    @property
    def bounds(self) -> "Case":
        return self

    @property
    def ranges(self) -> Ranges:
        return self.shapes.graph.ranges

    def affects(self, value: int) -> bool:
        return bool(self.shapes.below[value] & self._touched)

    def __getitem__(self, value: int) -> Bounds:
        return self._of(value, MOST_DEPTH)

    def _of(self, value: int, depth: int) -> Bounds:
        if value in self._found:
            return self._found[value]
        found = self.given.get(value) or self.shapes.graph.bounds[value]
        if depth and found.low != found.high and self.affects(value):
            self._found[value] = found
            for operation in self.shapes.simplest[value]:
                found = found.meet(self.of_operation(operation, depth - 1))
            self._found[value] = found
        return found

    def of_operation(self, operation: Operation, depth: int = MOST_DEPTH) -> Bounds:
        function, args = operation
        return self.shapes.graph.facts.transfer(function)([self._of(arg, depth) for arg in args])

    def with_bounds(self, value: int, bounds: Bounds) -> "Case":
        return Case(self.shapes, {**self.given, value: bounds})

    def split(self, comparison: Operation, at: int, answer: int) -> Iterator["Case"]:
        """Cases that cover all values of the operand `at` for which the comparison can give that answer."""
        graph, (function, args) = self.shapes.graph, comparison
        whole, size, pivot = self[args[at]], graph.sizes[args[at]], graph.bounds[args[1 - at]]

        def part(low: int, high: int) -> Bounds:
            return graph.facts.tighten(whole._replace(low=low, high=high), size)

        def answers(bounds: Bounds) -> tuple[int, int]:
            return graph.facts.transfer(function)([pivot, bounds] if at else [bounds, pivot])[:2]

        cuts = (each for each in (pivot.low, pivot.low + 1, 1 << size - 1) if whole.low < each <= whole.high)
        kept: list[tuple[int, int]] = []
        for low, end in pairwise(sorted({whole.low, *cuts, whole.high + 1})):
            if (bounds := part(low, end - 1)).low > bounds.high or answer not in answers(bounds):
                continue
            if kept and answers(part(kept[-1][0], end - 1)) == (answer, answer):
                low = kept.pop()[0]
            kept.append((low, end - 1))
        return (self.with_bounds(args[at], part(*each)) for each in kept)


@define(eq=False)
class Context:
    """One of the cases holds, and the classes in `equal` have the values of simpler ones."""

    cases: list[Case]
    equal: Mapping[int, int] = field(factory=dict)
    simplified: dict[tuple[int, int], int] = field(init=False, factory=dict)  # by class and demanded bits
    _inner: dict[tuple[int, int], "Context"] = field(init=False, factory=dict)

    def assuming(self, condition: int, answer: int) -> "Context":
        if (condition, answer) not in self._inner:
            self._inner[condition, answer] = self._narrowed(condition, answer)
        return self._inner[condition, answer]

    def _narrowed(self, condition: int, answer: int) -> "Context":
        shapes = self.cases[0].shapes
        graph, cases, equal = shapes.graph, self.cases, dict(self.equal)
        for boolean, truth in _implied(shapes, condition, answer).items():
            cases = [each.with_bounds(boolean, exactly(truth, 1)) for each in cases if truth in each[boolean][:2]]
            for function, args in shapes.every.get(boolean, ()):
                if len(args) != 2 or graph.sizes[args[0]] != 32 or not graph.facts.has_fact(function.name):
                    continue
                variables = [at for at in (0, 1) if graph.value_of(args[at]) is None]
                if len(variables) == 1:
                    finer = [part for each in cases for part in each.split((function, args), variables[0], truth)]
                    cases = finer if len(finer) <= _MOST_CASES else cases
                elif function.name == "ieq" and truth:
                    simpler, other = sorted(args, key=lambda arg: (shapes.weights[arg], not graph.uniform[arg]))
                    equal[other] = simpler
                    cases = [each.with_bounds(other, each[other]) for each in cases]
        return Context(cases, equal) if cases else self  # where nothing can hold, any term would do


def _implied(shapes: Shapes, condition: int, answer: int) -> dict[int, int]:
    """The booleans that must have some value for the condition to have this one, such as the parts of an `and`."""
    graph, found, pending = shapes.graph, {condition: answer}, [condition]
    for boolean in pending:  # the list grows as it is walked
        for function, args in shapes.every.get(boolean, ()) if len(pending) < 2 * MOST_DEPTH else ():
            for arg in (arg for arg in args if graph.sizes[arg] == 1 and graph.value_of(arg) is None):
                for truth in (0, 1):
                    operands = [exactly(truth, 1) if each == arg else graph.bounds[each] for each in args]
                    if arg not in found and found[boolean] not in graph.facts.transfer(function)(operands)[:2]:
                        found[arg] = 1 - truth
                        pending.append(arg)
    return found
