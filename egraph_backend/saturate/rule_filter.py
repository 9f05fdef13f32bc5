"""Which operators feed which. A rule with an edge that the e-graph lacks cannot match, so it is not loaded."""

from collections import defaultdict
from itertools import count

from ..lang.terms import Function
from .graph import EGraph
from .outlines import CONSTANT, Need
from .queries import Edge, Operator

# Constants share bits, and so do classes, or a large shader would need very long integers.
_CONSTANT_BUCKETS = 67
_CLASS_BITS = [1 << bit for bit in range(509)]


class RuleFilter:
    """A set of edges, with false positives. A set of operators is a bit mask."""

    def __init__(self, graph: EGraph) -> None:
        self._graph = graph
        self._bits: dict[Operator | str | None, int] = defaultdict((1 << bit for bit in count()).__next__)
        self._in_class: list[int] = []
        self._feeding: dict[Function, int] = defaultdict(int)
        self._operands: dict[tuple[str, bool], set[tuple[int, ...]]] = defaultdict(set)  # by opcode and reconvergence
        self._found: set[tuple[Function, bool, tuple[int, ...]]] = set()
        self._answers: dict[Need, bool] = {}
        self._unions_seen = 0

    def __contains__(self, edge: Edge) -> bool:
        user, operand = edge
        if isinstance(operand, tuple) and operand[1] is not None:
            operand = operand[0], operand[1] % _CONSTANT_BUCKETS
        return bool(self._feeding[user] & self._bits[operand])

    def has(self, need: Need) -> bool:
        if need not in self._answers:
            self._answers[need] = self._search(need)
        return self._answers[need]

    def _search(self, need: Need) -> bool:
        wanted = [(at, self._bits[kind]) for at, kind in enumerate(need.operands) if kind]
        for operands in self._operands[need.opcode, need.reconverges]:
            for at, bit in wanted:
                if at < len(operands) and not operands[at] & bit:
                    break
            else:
                return True
        return False

    def update(self) -> None:
        graph, bits, in_class, feeding = self._graph, self._bits, self._in_class, self._feeding
        first_new = len(in_class)
        for term, (function, _) in enumerate(graph.nodes[first_new:], first_new):
            size, value = graph.sizes[term], None if function else graph.value_of(term)
            if value is None:
                in_class.append(bits[function] | bits[function and function.name])
            else:
                small = [bits[str(each)] for each in (value, value - (1 << size)) if abs(each) < 100]
                in_class.append(bits[size, None] | bits[size, value % _CONSTANT_BUCKETS] | bits[CONSTANT] | sum(small))
        for kept, merged in graph.unions[self._unions_seen :]:
            in_class[kept] |= in_class[merged]
        self._unions_seen = len(graph.unions)
        classes = graph.classes()
        of_term, near = [in_class[each] for each in classes], self._near(classes)
        found: set[tuple[Function, bool, tuple[int, ...]]] = set()
        for function, args in graph.nodes:
            if function:
                seen = shared = 0
                for arg in args:
                    shared |= seen & near[arg]
                    seen |= near[arg]
                found.add((function, shared != 0, tuple([of_term[arg] for arg in args])))
        found -= self._found
        self._found |= found
        changed = {function.name for function, _, _ in found}
        self._answers = {need: met for need, met in self._answers.items() if met or need.opcode not in changed}
        for function, reconverges, operands in found:
            for operand in operands:
                feeding[function] |= operand
            orders = [operands]
            if "commutative" in function.definition.traits:
                orders.append((operands[1], operands[0], *operands[2:]))
            for kind in {False, reconverges}:
                self._operands[function.name, kind].update(orders)

    def _near(self, classes: list[int]) -> list[int]:
        """For each term, the classes that are its own or at most two steps below it."""
        near = [_CLASS_BITS[each % len(_CLASS_BITS)] for each in classes]
        for _ in range(2):
            wider = near.copy()
            for own, (_, args) in zip(classes, self._graph.nodes, strict=True):
                for arg in args:
                    wider[own] |= near[arg]
            near = [wider[each] for each in classes]
        return near
