"""Bit-blasting, with the costly operations uninterpreted until a model shows that their meaning matters."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from ..lang.primitives import is_float
from .goals import Goal, Progress, Workspace
from .graph import COMMUTATIVE, Graph, may_make_nan
from .lemmas import lemmas_about
from .smt import script
from .solver import Answer

PRODUCTS = ("*", "/", "%", "signed_div", "signed_rem", "mul_high", "signed_mul_high")
_ALWAYS_EXACT = ("ieee_eq", "ieee_lt", "ieee_min", "ieee_max")
_COSTS = {"ieee_add": 2, "ieee_mul": 3, "ieee_div": 4, "ieee_fma": 4, **dict.fromkeys(PRODUCTS, 3)}


class Bits:
    def __init__(self, workspace: Workspace, goal: Goal) -> None:
        self._workspace, self._graph = workspace, workspace.graph
        self._goal = goal
        self._own = [node for node in self._graph.cone(goal.facts) if _is_costly(self._graph, node)]
        self._exact: set[int] = set()
        self._lemmas: dict[int, None] = {}

    @property
    def methods(self) -> list[str]:
        abstract = {is_float(self._graph.steps[node].op) for node in self._own if node not in self._exact}
        names = [f"uninterpreted {'floats' if floats else 'products'}" for floats in sorted(abstract)]
        return [*(names or ["bit-blasting"]), *(["lemmas"] if self._lemmas else [])]

    def attempt(self, work: int) -> Progress:
        graph = self._graph
        while True:
            facts = [*self._goal.facts, *self._lemmas]
            nodes = graph.cone(facts)
            free = {node for node in nodes if _is_costly(self._graph, node) and node not in self._exact}
            facts += consistency(graph, nodes)
            floats = any(is_float(graph.steps[node].op) for node in nodes if node not in free)
            answer = self._workspace.solver.solve(script(graph, facts, free), "QF_BVFP" if floats else "QF_BV", work)
            if isinstance(answer, Answer):
                return Progress.PROVED if answer is Answer.IMPOSSIBLE else Progress.NEEDS_WORK
            chosen = dict.fromkeys(free, 0) | {int(name[1:]): value for name, value in answer.items()}
            self._workspace.try_as_counterexample(chosen)
            if not self._refine(graph.evaluate(facts, chosen)):
                return Progress.STUCK

    def _refine(self, values: Mapping[int, int]) -> bool:
        """Rules a false model out: by lemmas if any apply, otherwise by the meaning of the cheapest operations."""
        wrong = [node for node in self._own if node not in self._exact and self._is_wrong(node, values)]
        if not wrong:
            return False
        if self._workspace.use_lemmas and self._add_lemmas(values):
            return True
        cheapest = min(map(self._cost, wrong))
        self._exact.update(node for node in wrong if self._cost(node) == cheapest)
        return True

    def _is_wrong(self, node: int, values: Mapping[int, int]) -> bool:
        graph, step = self._graph, self._graph.steps[node]
        if step.op.startswith("approx_"):
            return False
        right = graph.compute(step, [values[arg] for arg in step.args])
        if may_make_nan(step.op):
            is_nan = graph.is_nan(node)
            if all(graph.evaluate([is_nan], {**values, node: each})[is_nan] for each in (right, values[node])):
                return False
        return right != values[node]

    def _add_lemmas(self, values: Mapping[int, int]) -> bool:
        graph, before = self._graph, len(self._lemmas)
        for node in self._own:
            for lemma in lemmas_about(graph, node) if is_float(graph.steps[node].op) else ():
                if graph.evaluate([lemma.given], values)[lemma.given]:
                    self._lemmas[graph.implies(lemma.given, lemma.goal)] = None
        return len(self._lemmas) > before

    def _cost(self, node: int) -> int:
        step = self._graph.steps[node]
        constants = sum(self._graph.value(arg) is not None for arg in step.args[:2])
        return 0 if constants == len(step.args) else 1 if constants else _COSTS.get(step.op, 1)


def _is_costly(graph: Graph, node: int) -> bool:
    op = graph.steps[node].op
    return op in PRODUCTS or (is_float(op) and op not in _ALWAYS_EXACT)


def consistency(graph: Graph, nodes: list[int]) -> Iterator[int]:
    """Equal operands give equal results, NaNs included. An approximate function of a NaN is a NaN."""
    open_nodes = [node for node in nodes if _is_costly(graph, node) or may_make_nan(graph.steps[node].op)]
    for node in open_nodes:
        if graph.steps[node].op.startswith("approx_"):
            yield graph.implies(graph.is_nan(graph.steps[node].args[0]), graph.is_nan(node))
    yield from congruences(graph, open_nodes)


def congruences(graph: Graph, nodes: list[int]) -> Iterator[int]:
    for first, second in combinations(nodes, 2):
        a, b = graph.steps[first], graph.steps[second]
        if (a.op, a.size, a.data, graph.size(a.args[0])) == (b.op, b.size, b.data, graph.size(b.args[0])):
            orders = [b.args, (*b.args[1::-1], *b.args[2:])] if b.op in COMMUTATIVE else [b.args]
            same = graph.any_of([graph.all_of(list(map(graph.equal, a.args, order))) for order in orders])
            yield graph.implies(same, graph.equal(first, second))
