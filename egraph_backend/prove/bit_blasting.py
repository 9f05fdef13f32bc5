"""Bit-blasting with abstraction refinement: costly operations stay uninterpreted until a model is wrong in them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

from ..lang.primitives import is_float
from .float_circuits import float_circuit
from .goals import Failure, Goal, Outcome, ProofContext
from .graph import PRODUCTS, GateGraph, infinity, may_make_nan, operand_orders
from .lemmas import Lemma, assumption_about, lemmas_about
from .smt import script
from .solver import Answer

_ALWAYS_EXACT = ("ieee_eq", "ieee_lt", "ieee_min", "ieee_max")
_COSTS = {"ieee_add": 2, "ieee_mul": 3, "ieee_div": 4, "ieee_fma": 4, **dict.fromkeys(PRODUCTS, 5)}


class BitBlasting:
    def __init__(self, ctx: ProofContext, goal: Goal) -> None:
        self._ctx, self._graph = ctx, ctx.graph
        self._facts = list(goal.facts)
        self._known = dict(self._graph.truth_of(fact) for fact in goal.facts)
        self._own = [node for node in self._graph.cone(goal.facts) if _is_costly(self._graph, node)]
        self._exact: dict[int, None] = {}
        self._unused_lemmas: list[Lemma] | None = None
        self._used: list[str] = []

    def _methods(self) -> list[str]:
        abstract = {is_float(self._graph.gates[node].op) for node in self._own if node not in self._exact}
        names = [f"uninterpreted {'floats' if floats else 'products'}" for floats in sorted(abstract)]
        return list(dict.fromkeys([*(names or ["bit-blasting"]), *self._used]))

    def __call__(self, work: int) -> Outcome:
        graph = self._graph
        while True:
            floats = [node for node in graph.cone(self._facts) if is_float(graph.gates[node].op)]
            meanings = [meaning(graph, node) for node in floats if not self._is_free(node)]
            facts = [*self._facts, *graph.substitute(meanings, self._known)]
            nodes = graph.cone(facts)
            free = [node for node in nodes if self._is_free(node)]
            facts += congruences(graph, nodes)
            answer = self._ctx.solver.solve(script(graph, facts, set(free)), "QF_BV", work)
            if isinstance(answer, Answer):
                return self._methods() if answer is Answer.UNSAT else Failure.NEEDS_WORK
            chosen = {node: answer.get(f"v{node}", 0) for node in (*graph.inputs, *floats, *free)}
            self._ctx.try_as_counterexample(chosen)
            if not self._refine(free, graph.evaluate(nodes, chosen)):
                return Failure.STUCK

    def _is_free(self, node: int) -> bool:
        return _is_costly(self._graph, node) and node not in self._exact

    def _refine(self, free: list[int], values: Mapping[int, int]) -> bool:
        """Excludes a spurious model: by an assumption or a lemma, or else by bit-blasting the cheapest operations."""
        graph = self._graph
        assumed = [assumption_about(graph, node) for node in self._own if graph.gates[node].op.startswith("approx_")]
        if self._add("approximations", [fact for fact in assumed if not graph.evaluate([fact], values)[fact]]):
            return True
        wrong = [node for node in free if _is_wrong(graph, node, values)]
        if not wrong:
            return False
        while lemmas := self._lemmas_that_apply(values):
            if self._add("lemmas", lemmas):
                return True
        cheapest = min(map(self._cost, wrong))
        self._exact |= {node: None for node in wrong if self._cost(node) == cheapest}
        return True

    def _add(self, kind: str, facts: Iterable[int]) -> bool:
        new = [fact for fact in dict.fromkeys(facts) if fact not in self._facts]
        self._facts += new
        if new:
            self._used.append(kind)
        return bool(new)

    def _lemmas_that_apply(self, values: Mapping[int, int]) -> list[int]:
        graph = self._graph
        if self._unused_lemmas is None:
            subjects = [node for node in self._own if self._ctx.use_lemmas and is_float(graph.gates[node].op)]
            self._unused_lemmas = [lemma for node in subjects for lemma in lemmas_about(graph, node)]
        holds = graph.evaluate([lemma.given for lemma in self._unused_lemmas], values)
        apt = [lemma for lemma in self._unused_lemmas if holds[lemma.given]]
        # Those for special operands come first. The others bring in more operations, and so many more congruences.
        chosen = [lemma for lemma in apt if graph.value(lemma.given) is None] or apt
        self._unused_lemmas = [lemma for lemma in self._unused_lemmas if lemma not in chosen]
        return [graph.implies(*lemma) for lemma in chosen]

    def _cost(self, node: int) -> tuple[bool, int]:
        """The operations that only a lemma brought in come last."""
        gate = self._graph.gates[node]
        constants = sum(self._graph.value(arg) is not None for arg in gate.args[:2])
        cost = 0 if constants == len(gate.args) else 1 if constants else _COSTS.get(gate.op, 1)
        return is_float(gate.op) and node not in self._own, cost


def _is_costly(graph: GateGraph, node: int) -> bool:
    op = graph.gates[node].op
    return op in PRODUCTS or (is_float(op) and op not in _ALWAYS_EXACT)


def _is_wrong(graph: GateGraph, node: int, values: Mapping[int, int]) -> bool:
    gate = graph.gates[node]
    if gate.op.startswith(("approx_", "exact_")):
        return False
    both = graph.compute(gate, [values[arg] for arg in gate.args]), values[node]
    if may_make_nan(gate.op) and all(each % (1 << gate.size - 1) > infinity(gate.size) for each in both):
        return False
    return both[0] != both[1]


def meaning(graph: GateGraph, node: int) -> int:
    """The fact that ties a float operation to its operands. It leaves the bits of a NaN open."""
    op = graph.gates[node].op
    if op.startswith("approx_"):
        return assumption_about(graph, node)
    if op.startswith("exact_"):
        return graph.const(1, 1)
    is_nan, bits = float_circuit(graph, node)
    exact = graph.equal(node, bits)
    return graph.select(is_nan, graph.is_nan(node), exact) if may_make_nan(op) else exact


def congruences(graph: GateGraph, nodes: list[int]) -> Iterator[int]:
    """Equal operands give equal results, NaNs included."""
    open_nodes = [node for node in nodes if _is_costly(graph, node) or may_make_nan(graph.gates[node].op)]
    for first, second in combinations(open_nodes, 2):
        a, b = graph.gates[first], graph.gates[second]
        if (a.op, a.size, a.data, graph.size(a.args[0])) == (b.op, b.size, b.data, graph.size(b.args[0])):
            same = graph.any_of([graph.all_of(list(map(graph.equal, a.args, order))) for order in operand_orders(b)])
            yield graph.implies(same, graph.equal(first, second))
