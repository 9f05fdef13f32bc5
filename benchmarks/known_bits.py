"""What can be read off a value of a graph without a solver: which bits are zero, and which few bits decide it."""

from collections.abc import Collection, Sequence

import numpy as np

from egraph_backend.lang.lane_integers import Lanes
from egraph_backend.lang.lanes import compile_lanes
from egraph_backend.prove.graph import GateGraph

_MOST_BITS = 18  # of which every value is tried: a half, and a few conditions


class KnownBits:
    def __init__(self, graph: GateGraph) -> None:
        self._graph, self._zeros, self._supports = graph, list[int](), list[frozenset[int]]()

    def zeros(self, node: int) -> int:
        while (at := len(self._zeros)) <= node:
            self._zeros.append(self._zeros_of(at) & (1 << self._graph.size(at)) - 1)
            self._supports.append(self._support_of(at))
        return self._zeros[node]

    def narrow_support(self, a: int, b: int) -> frozenset[int] | None:
        """Nodes that decide both, and have few bits between them."""
        self.zeros(max(a, b))
        support = self._supports[a] | self._supports[b]
        return support if self._width(support) <= _MOST_BITS and not support & {a, b} else None

    def always_agree(self, a: int, b: int, support: Collection[int]) -> bool:
        numbers, columns = np.arange(1 << self._width(support), dtype=np.uint64), {}
        for node in support:
            columns[node] = np.zeros_like(numbers)
            for bit in (each for each in range(self._graph.size(node)) if not self._zeros[node] >> each & 1):
                columns[node], numbers = columns[node] | (numbers & 1) << bit, numbers >> 1
        return bool(np.array_equal(*evaluated(self._graph, [a, b], columns)))

    def _width(self, nodes: Collection[int]) -> int:
        return sum(self._graph.size(each) - self._zeros[each].bit_count() for each in nodes)

    def _support_of(self, node: int) -> frozenset[int]:
        """As deep as it can lie: the deeper, the fewer values that cannot occur."""
        op, _, args, _ = self._graph.gates[node]
        deep = [self._supports[each] for each in args]
        slim = [min(each, frozenset([arg]), key=self._width) for each, arg in zip(deep, args, strict=True)]
        for support in () if op == "input" else (frozenset().union(*deep), frozenset().union(*slim)):
            if self._width(support) <= _MOST_BITS:
                return support
        return frozenset([node])

    def _zeros_of(self, node: int) -> int:
        op, _, args, data = self._graph.gates[node]
        zeros = [self._zeros[each] for each in args]
        most = [~mask & (1 << self._graph.size(each)) - 1 for mask, each in zip(zeros, args, strict=True)]
        match op:
            case "const":
                return ~data
            case "concat":
                return zeros[0] << self._graph.size(args[1]) | zeros[1]
            case "slice":
                return zeros[0] >> data
            case "&":
                return zeros[0] | zeros[1]
            case "|" | "^" | "select":
                return zeros[-2] & zeros[-1]
            case "+" | "*" | ">>":
                largest = most[0] + most[1] if op == "+" else most[0] * most[1] if op == "*" else most[0]
                return -1 << largest.bit_length()
        return 0


def evaluated(graph: GateGraph, roots: Sequence[int], given: dict[int, Lanes]) -> tuple[Lanes, ...]:
    """Every way down from the roots ends at a constant or at a given node."""
    small, seen, waiting = GateGraph(map(graph.size, given)), set(given), list(roots)
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += graph.gates[node].args
    copies = {each: at for at, each in enumerate(given)}
    for node in sorted(seen - given.keys()):
        op, size, args, data = graph.gates[node]
        copies[node] = small.node(op, size, *map(copies.get, args), data=data)
    return compile_lanes(small.circuit([copies[each] for each in roots]))(*given.values())
