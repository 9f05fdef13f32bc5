"""Decides a claim: takes its goal apart, and gives each strategy in turn more work until one succeeds."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain

from attrs import evolve

from ..lang.primitives import is_float
from ..lang.terms import Step
from .any_bit import at_any_bit
from .bits import Bits
from .claims import Claim
from .exhaustive import Exhaustive
from .goals import Goal, Progress, Strategy, Workspace
from .graph import PRODUCTS
from .integers import Integers, Products
from .propagation import conjuncts, propagated
from .reals import Reals
from .simplifier import Simplifier
from .solver import Solver
from .splitting import Split, by_linearity, by_scan, by_small_value
from .testing import Tester
from .translation import Translation

_FIRST_WORK = 400_000  # in z3's units: about a tenth of a second
_GROWTH = 5
_MAX_DEPTH = 3

_Plan = dict[str, Callable[[], Strategy | None]]  # None if the strategy turns out not to suit the goal


def search(claim: Claim, solver: Solver, use_lemmas: bool = True) -> list[str] | None:
    """The methods that proved the claim, or None if none can. Raises Refuted or OutOfTime."""
    graph = Simplifier(claim.input_sizes)
    workspace = Workspace(graph, solver, Tester(claim), use_lemmas)
    given, goal = graph.inline(claim.circuit, graph.inputs)[:2]
    proof = _All(_Any(_plan(workspace, part, 0), []) for part in _parts(graph, given, goal))
    work = _FIRST_WORK * (_GROWTH**3 if _is_of_accuracy(claim.circuit.steps) else 1)  # with no rival to take turns with
    while (progress := proof.attempt(work)) is Progress.NEEDS_WORK:
        work *= _GROWTH
    return (proof.methods or ["simplification"]) if progress is Progress.PROVED else None


def _is_of_accuracy(steps: Iterable[Step]) -> bool:
    return any(step.op.startswith("exact_") for step in steps)


def _parts(graph: Simplifier, given: int, goal: int) -> list[Goal]:
    facts, goal = propagated(graph, conjuncts(graph, given), goal)
    goals = [Goal((*facts, graph.negation(part))) for part in conjuncts(graph, goal)]
    return [goal for goal in goals if all(graph.value(fact) != 0 for fact in goal.facts)]


def _plan(workspace: Workspace, goal: Goal, depth: int) -> _Plan:
    graph = workspace.graph
    steps = [graph.steps[node] for node in graph.cone(goal.facts)]
    floats, products = any(is_float(step.op) for step in steps), any(step.op in PRODUCTS for step in steps)
    if not floats and sum(step.size for step in steps if step.op == "input") <= Exhaustive.MAX_BITS:
        return {"exhaustive": lambda: Exhaustive(workspace, goal)}
    translation = cache(lambda: Translation(graph, goal))

    def cases(split: Split | None) -> Strategy | None:
        return _cases(workspace, goal, split, depth + 1) if split and depth < _MAX_DEPTH else None

    def nonlinear(knowledge: Products) -> Strategy | None:
        return None if translation().is_linear else Integers(workspace, translation(), knowledge)

    strategies: _Plan = {
        "linearity": lambda: cases(by_linearity(graph, goal)),
        "cases": lambda: cases(by_scan(graph, goal.facts) or by_small_value(graph, goal)),
        "any bit": lambda: Bits(workspace, one_bit) if (one_bit := at_any_bit(graph, goal)) else None,
        "reals": lambda: Reals(workspace, goal),
        "bits": lambda: Bits(workspace, goal),
        "integers": lambda: Integers(workspace, translation(), Products.BOUNDED),
        "multiplied": lambda: nonlinear(Products.MULTIPLIED),
        "nonlinear": lambda: nonlinear(Products.EXACT),
    }
    if floats and workspace.tester.claim.real:
        order = ["reals", "cases"]
    elif _is_of_accuracy(steps):  # cases would multiply, and lemmas only bring in more operations
        return {"bits": lambda: Bits(evolve(workspace, use_lemmas=False), goal)}
    elif products:
        early = ["cases"] if by_scan(graph, goal.facts[:-1]) else []  # a guard that speaks of a scan is about its cases
        order = ["linearity", "integers", *early, "nonlinear", "multiplied", "bits", "cases"]
    else:
        order = ["bits", "cases"] if floats else ["any bit", "bits", "integers", "cases"]
    return {name: strategies[name] for name in order}


def _cases(workspace: Workspace, goal: Goal, split: Split, depth: int) -> Strategy:
    graph = workspace.graph
    winners: list[str] = []

    def strategies() -> Iterator[Strategy]:
        for value in split.values:
            workspace.solver.check_time()
            *facts, failure = graph.substitute(goal.facts, {split.node: graph.const(value, graph.size(split.node))})
            given = graph.all_of([graph.equals(split.node, value), *facts])
            for part in _parts(graph, given, graph.negation(failure)):
                yield _Any(_plan(workspace, part, depth), winners)

    proof = _All(strategies())
    proof.methods.append("cases")
    return proof


class _All:
    """Goals that must all be proved. Each is set up only when its turn comes."""

    def __init__(self, waiting: Iterator[Strategy]) -> None:
        self._waiting = waiting
        self._started: list[Strategy] = []
        self.methods: list[str] = []

    def attempt(self, work: int) -> Progress:
        for strategy in chain(self._started, self._waiting):
            if (progress := strategy.attempt(work)) is not Progress.PROVED:
                self._started = [strategy]
                return progress
            self.methods = list(dict.fromkeys([*self.methods, *strategy.methods]))
        return Progress.PROVED


class _Any:
    """One goal, and the strategies that may still prove it. Each is set up only when its turn comes."""

    def __init__(self, plan: _Plan, winners: list[str]) -> None:
        """`winners` has what proved the goals like this one. The latest is tried first."""
        self._winners = winners
        self._makers = {name: cache(plan[name]) for name in sorted(plan, key=lambda name: [name] != winners[-1:])}
        self.methods: list[str] = []

    def attempt(self, work: int) -> Progress:
        for name, make in list(self._makers.items()):
            strategy = make()
            progress = strategy.attempt(work) if strategy else Progress.STUCK
            if strategy and progress is Progress.PROVED:
                self.methods = strategy.methods
                self._winners.append(name)
                return progress
            if progress is Progress.STUCK:
                del self._makers[name]
        return Progress.NEEDS_WORK if self._makers else Progress.STUCK
