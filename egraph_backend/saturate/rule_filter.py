"""Which operators feed which. A query with an edge that the e-graph lacks cannot match, so it is not loaded."""

from collections import defaultdict
from itertools import count

from ..lang.terms import Function
from .graph import EGraph
from .queries import Edge, Operator

_CONSTANT_BUCKETS = 67  # constants share bits, or a large shader would need very long integers


class RuleFilter:
    """A set of edges, with false positives. A set of operators is a bit mask."""

    def __init__(self, graph: EGraph) -> None:
        self._graph = graph
        self._bits: dict[Operator | None, int] = defaultdict((1 << bit for bit in count()).__next__)
        self._in_class: list[int] = []
        self._feeding: dict[Function, int] = defaultdict(int)
        self._unions_seen = 0

    def __contains__(self, edge: Edge) -> bool:
        user, operand = edge
        if isinstance(operand, tuple) and operand[1] is not None:
            operand = operand[0], operand[1] % _CONSTANT_BUCKETS
        return bool(self._feeding[user] & self._bits[operand])

    def update(self) -> None:
        graph, bits, in_class, feeding = self._graph, self._bits, self._in_class, self._feeding
        first_new = len(in_class)
        for term, (function, _) in enumerate(graph.nodes[first_new:], first_new):
            size, value = graph.sizes[term], None if function else graph.value_of(term)
            in_class.append(
                bits[function] if value is None else bits[size, None] | bits[size, value % _CONSTANT_BUCKETS]
            )
        for kept, merged in graph.unions[self._unions_seen :]:
            in_class[kept] |= in_class[merged]
        self._unions_seen = len(graph.unions)
        of_term = [in_class[each] for each in graph.classes()]
        for function, args in graph.nodes:
            if function:
                for arg in args:
                    feeding[function] |= of_term[arg]
