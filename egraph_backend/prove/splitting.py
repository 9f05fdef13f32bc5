"""Case splits: finds a node with few values, for each of which the goal is much simpler."""

from collections.abc import Sequence
from typing import NamedTuple

from ..lang.primitives import is_float
from .goals import Goal
from .graph import PRODUCTS, SHIFTS, GateGraph

_MOST_CASE_BITS = 7


class Split(NamedTuple):
    """The goal holds if it does with the node at each of these values."""

    node: int
    values: Sequence[int]


def by_scan(graph: GateGraph, facts: Sequence[int]) -> Split | None:
    """The result of a bit scan that feeds a shift or a costly operation."""
    counts, costly = _counts_and_costly(graph, facts)
    scans = (node for node in graph.cone([*counts, *costly]) if graph.gates[node].op in ("clz", "ctz"))
    return next((Split(node, range(graph.size(node) + 1)) for node in scans), None)


def by_small_value(graph: GateGraph, goal: Goal) -> Split | None:
    """Part of a shift count, or a boolean that feeds a costly operation."""
    counts, costly = _counts_and_costly(graph, goal.facts[-1:])
    small = [n for n in graph.cone(counts) if 2 <= graph.size(n) <= _MOST_CASE_BITS and graph.value(n) is None]
    flags = [n for n in graph.cone(costly) if graph.gates[n].op == "input" and graph.size(n) == 1]
    return next((Split(node, range(1 << graph.size(node))) for node in (*small, *flags)), None)


def _counts_and_costly(graph: GateGraph, facts: Sequence[int]) -> tuple[list[int], list[int]]:
    gates = graph.gates_under(facts)
    counts = [gate.args[1] for _, gate in gates if gate.op in SHIFTS]
    return counts, [node for node, gate in gates if gate.op in PRODUCTS or is_float(gate.op)]


def by_linearity(graph: GateGraph, goal: Goal) -> Split | None:
    """Two sides that are both `p * x + q` are equal for every `x` if they are for 0 and 1."""
    sides = goal.compared(graph)
    nodes = graph.cone(sides or ())
    for x in (node for node in nodes if graph.gates[node].op == "input" and graph.size(node) > 1):
        if any(x in graph.cone([fact]) for fact in goal.facts[:-1]):
            continue
        degrees: dict[int, int] = {}
        for node in nodes:
            degrees[node] = 1 if node == x else _degree(graph, node, [degrees[arg] for arg in graph.gates[node].args])
        if max(degrees.values()) == 1 and any(degrees[node] and graph.gates[node].op == "*" for node in nodes):
            return Split(x, (0, 1))
    return None


def _degree(graph: GateGraph, node: int, operands: list[int]) -> int:
    """0 for a node that does not depend on `x`, 1 for one that is linear in it modulo its size, and else more."""
    op, _, _, data = graph.gates[node]
    if op == "*":
        return sum(operands)
    linear = op in ("+", "-", "~") or (op == "slice" and not data)
    linear |= (op in ("<<", "concat") and not operands[1]) or (op == "select" and not operands[0])
    return max(operands) if linear else 2 * any(operands)
