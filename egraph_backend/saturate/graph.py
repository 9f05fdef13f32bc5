"""The e-graph of a shader's values, with its e-class analyses.

egglog finds the matches and closes the classes under congruence. This side numbers the terms, folds constants and
keeps the analyses, which egglog's 64-bit integers and merge functions do badly.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..lang.terms import Function
from .bounds import Bounds, Facts, exactly, unknown
from .ranges import Ranges

NEVER = 1 << 60


class ENode(NamedTuple):
    function: Function | None  # None for a leaf or a constant
    args: tuple[int, ...] = ()


class EGraph:
    """A term's number also names its class. The analyses are valid at `find(term)`."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.nodes: list[ENode] = []
        self.made_by: list[str] = []  # the rule that made each term; empty for the shader's own
        self.written: list[tuple[int, ...]] = []  # the operands that each term had when it was made
        self.sizes: list[int] = []
        self.bounds: list[Bounds] = []
        self.ranges = Ranges(self, facts.ranges)
        self.uniform: list[bool] = []
        self.members: list[int] = []  # how many terms the class has
        self.ready: list[int] = []  # the earliest position in the shader at which the value can be computed
        self.loop_depths = [0]  # of each position
        self.scope_ends: list[int] = []  # of each position, the last one that it dominates; set once all are known
        self.flags: dict[int, frozenset[str]] = {}  # of all the NIR instructions that a term stands for
        self.constants: dict[tuple[int, int], int] = {}  # (value, size) -> term
        self.unions: list[tuple[int, int]] = []
        self.tightened: set[int] = set()  # the classes whose bounds have improved, until the reader clears it
        self._parents: list[int] = []
        self._terms: dict[ENode, int] = {}
        self._changed: set[int] = set()

    def find(self, term: int) -> int:
        parents = self._parents
        while parents[term] != term:
            parents[term] = parents[parents[term]]
            term = parents[term]
        return term

    def classes(self) -> list[int]:
        """`find` of every term. One pass will do, as a term's parent can only have been merged after it."""
        parents = self._parents
        for _, merged in reversed(self.unions):
            parents[merged] = parents[parents[merged]]
        return parents.copy()

    def value_of(self, term: int) -> int | None:
        bounds = self.bounds[self.find(term)]
        return bounds[0] if bounds[0] == bounds[1] else None

    def ready_with(self, terms: Sequence[int]) -> int:
        """The first position that all their definitions dominate. NEVER if rules have combined sibling branches."""
        ready, ends, latest = self.ready, self.scope_ends, 0
        for term in terms:
            if ready[term] > latest:
                latest = ready[term]
        if ends and latest != NEVER:
            for term in terms:
                if ends[ready[term]] < latest:
                    return NEVER
        return latest

    def loop_depth(self, term: int) -> int:
        """Of the outermost loop in which the value can be computed."""
        return 0 if self.ready[term] == NEVER else self.loop_depths[self.ready[term]]

    def sources(self, term: int) -> set[int]:
        """Its class and the operands of the oldest term there, but no constants."""
        found = {self.find(term), *map(self.find, self.nodes[self.find(term)].args)}
        return {each for each in found if self.value_of(each) is None}

    def holds(self, function: Function, args: tuple[int, ...]) -> bool:
        return self.canonical(function, args) in self._terms

    def leaf(self, size: int, *, uniform: bool, ready: int, bounds: Bounds | None = None) -> int:
        """An opaque value: an argument, a load or a phi."""
        if bounds and bounds.low == bounds.high:
            return self.constant(bounds.low, size)
        return self._add(ENode(None), size, bounds or unknown(size), uniform, ready, "")

    def constant(self, value: int, size: int) -> int:
        term = self.constants.get((value, size))
        if term is None:
            term = self.constants[value, size] = self._add(ENode(None), size, exactly(value, size), True, 0, "")
        return self.find(term)

    def apply(self, function: Function, args: tuple[int, ...], rule: str = "") -> int:
        node = self.canonical(function, args)
        term = self._terms.get(node)
        if term is None:
            bounds, uniform, ready = self._analyze(function, node.args)
            size = function.result_sizes[0]
            if bounds[0] == bounds[1]:
                term = self.constant(bounds[0], size)
            else:
                term = self._add(node, size, bounds, uniform, ready, rule)
            self._terms[node] = term
        return self.find(term)

    def union(self, first: int, second: int) -> bool:
        first, second = self.find(first), self.find(second)
        if first == second:
            return False
        kept, merged = min(first, second), max(first, second)
        self._parents[merged] = kept
        self.unions.append((kept, merged))
        self.members[kept] += self.members[merged]
        self._changed.add(merged)
        self.improve(kept, self.bounds[merged], self.uniform[merged], self.ready[merged])
        return True

    def improve(self, term: int, bounds: Bounds, uniform: bool, ready: int) -> None:
        """Merges these into the analyses of a class; `refresh` propagates the change to its users."""
        term = self.find(term)
        before = self.bounds[term], self.uniform[term], self.ready[term]
        after = before[0].meet(bounds), before[1] or uniform, min(before[2], ready)
        if after != before:
            self.bounds[term], self.uniform[term], self.ready[term] = after
            self._changed.add(term)
            if after[0] != before[0]:
                self.tightened.add(term)
            if after[0].low == after[0].high:
                self.union(term, self.constant(after[0].low, self.sizes[term]))

    def refresh(self) -> None:
        """One pass in the order of creation, which reaches all but the users that are older than what they use."""
        earlier, self._changed = self._changed, set()
        if not earlier:
            return
        for term, (function, args) in enumerate(self.nodes):
            if function and not (earlier.isdisjoint(args) and self._changed.isdisjoint(args)):
                node = self.nodes[term] = self.canonical(function, args)
                self._terms.setdefault(node, term)
                self.improve(term, *self._analyze(function, node.args))

    def canonical(self, function: Function, args: Sequence[int]) -> ENode:
        found = [self.find(arg) for arg in args]
        if "commutative" in function.definition.traits and found[0] > found[1]:
            found[0], found[1] = found[1], found[0]
        return ENode(function, tuple(found))

    def _analyze(self, function: Function, args: tuple[int, ...]) -> tuple[Bounds, bool, int]:
        bounds = self.facts.transfer(function)([self.bounds[arg] for arg in args])
        return bounds, all(map(self.uniform.__getitem__, args)), self.ready_with(args)

    def _add(self, node: ENode, size: int, bounds: Bounds, uniform: bool, ready: int, rule: str) -> int:
        term = len(self.nodes)
        self.nodes.append(node)
        self.made_by.append(rule)
        self.written.append(node.args)
        self.sizes.append(size)
        self.bounds.append(bounds)
        self.uniform.append(uniform)
        self.ready.append(ready)
        self.members.append(1)
        self._parents.append(term)
        return term
