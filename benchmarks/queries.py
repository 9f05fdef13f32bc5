"""Asks z3 whether two values of a graph can differ, in several ways that each leave out much of the graph."""

import time
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from known_bits import KnownBits

from egraph_backend.prove.bit_blasting import meaning
from egraph_backend.prove.graph import COMMUTATIVE
from egraph_backend.prove.simplifier import Simplifier
from egraph_backend.prove.smt import script
from egraph_backend.prove.solver import Answer, Solver

_WORK = 1_000_000  # z3's rlimit
_NEAR, _FAR = 50, 900  # the nodes in a query
_CHEAP_FLOATS = ("ieee_eq", "ieee_lt", "ieee_min", "ieee_max", "ieee_convert", "ieee_from_", "ieee_to_")
_FLOATS = 6  # how many of those in a query get their meanings
_HEIGHTS, _DEPTH = (0, 12), 300  # for `_Difference`


class Queries:
    def __init__(self, graph: Simplifier) -> None:
        self.graph, self._bits, self._answers = graph, KnownBits(graph), dict[tuple[int, ...], bool]()
        self._always_agree = cache(self._bits.always_agree)

    def are_equal(self, ours: Sequence[int], theirs: Sequence[int], facts: Collection[int]) -> bool:
        graph, pairs = self.graph, [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
        if any(graph.size(a) != graph.size(b) for a, b in pairs):
            return False
        return self.is_false(graph.negation(graph.all_of(graph.equal(a, b) for a, b in pairs)), facts)

    def never_differ(self, ours: Sequence[int], theirs: Sequence[int], facts: Collection[int]) -> bool:
        """As `are_equal`, for values that may lie far behind the change."""
        pairs = list(zip(ours, theirs, strict=True))
        if any(self.graph.size(a) != self.graph.size(b) for a, b in pairs):
            return False
        for difference in (_Difference(self, each, {}) for each in _HEIGHTS):
            if all(self.is_false(difference.of(a, b, _DEPTH)[0], facts) for a, b in pairs):
                return True
        return self.are_equal(ours, theirs, facts)

    def agree_on_every_value(self, a: int, b: int, tried: frozenset[int] | None) -> tuple[bool, frozenset[int] | None]:
        """Floats too, if few bits decide them. Also gives those, as it is no use to try them again further down."""
        support = self._bits.narrow_support(a, b)
        return bool(support and support != tried and self._always_agree(a, b, support)), support

    def is_false(self, condition: int, facts: Iterable[int]) -> bool:
        """What lies far from the condition is an unknown. So is a product, if the query is too hard otherwise."""
        roots = condition, *sorted(facts)
        if roots not in self._answers:
            answer = Answer.UNSAT if self.graph.value(condition) == 0 else self._solve(roots[:1], _NEAR)
            answer = answer if answer is Answer.UNSAT else self._solve(roots, _FAR)
            answer = self._solve(roots, _FAR, opaque="*") if answer is Answer.UNKNOWN else answer
            self._answers[roots] = answer is Answer.UNSAT
        return self._answers[roots]

    def _solve(self, roots: Sequence[int], limit: int, opaque: str = "") -> object:
        graph, near, cut, waiting = self.graph, set(), set(), deque(roots)
        while waiting:
            node = waiting.popleft()
            if node in near or node in cut:
                continue
            op = graph.gates[node].op
            is_cut = op != "const" and (len(near) >= limit or op in ("input", opaque))
            (cut if is_cut else near).add(node)
            waiting += () if is_cut else graph.gates[node].args
        small, copies = Simplifier(), {}
        for node in sorted(near | cut):
            op, size, args, data = graph.gates[node]
            if node in cut:
                copies[node] = small.apply("&", small.input(size), small.const(~self._bits.zeros(node), size))
            else:
                copies[node] = small.node(op, size, *map(copies.get, args), data=data)
        asserted = [copies[each] for each in roots]
        floats = [each for each in small.cone(asserted) if small.gates[each].op.startswith(_CHEAP_FLOATS)]
        asserted += [meaning(small, each) for each in sorted(floats)[-_FLOATS:]]
        return Solver(time.thread_time() + 60).solve(script(small, asserted), "QF_BV", _WORK)


class _Difference(NamedTuple):
    """Up to `exact` operations behind the change, two values are compared as they are. Further on, operations are only
    known to give equal results for equal operands, which z3 would have to find out bit by bit."""

    queries: Queries
    exact: int
    known: dict[tuple[int, int], tuple[int, int]]

    def of(self, a: int, b: int, depth: int, tried: frozenset[int] | None = None) -> tuple[int, int]:
        """A condition without which the two are equal, and how many operations lie between them and the change."""
        graph = self.queries.graph
        ours, theirs = graph.gates[a], graph.gates[b]
        if a == b or (a, b) in self.known:
            return self.known.get((a, b), (graph.const(0, 1), 0))
        agree, tried = self.queries.agree_on_every_value(a, b, tried)
        if agree:
            return graph.const(0, 1), 0
        differ, height, others = graph.negation(graph.equal(a, b)), 0, theirs.args
        shapes = [(each.op, each.data, *map(graph.size, each.args)) for each in (ours, theirs)]
        if depth and ours.args and shapes[0] == shapes[1]:
            if ours.op in COMMUTATIVE and (ours.args[0] == others[1] or ours.args[1] == others[0]):
                others = (others[1], others[0], *others[2:])
            found = [self.of(*each, depth - 1, tried) for each in zip(ours.args, others, strict=True)]
            parts, height = [part for part, _ in found], 1 + max(each for _, each in found)
            if ours.op == "select":
                parts = [parts[0], graph.select(ours.args[0], *parts[1:])]
            any_part = graph.negation(graph.all_of(map(graph.negation, parts)))
            if height > self.exact:  # a test may well come out the same
                differ = graph.apply("&", any_part, differ) if ours.size == 1 else any_part
        self.known[a, b] = differ, height
        return differ, height
