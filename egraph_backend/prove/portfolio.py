"""Decides a claim: takes its goal apart, and gives each strategy in turn more work until one succeeds."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain

from attrs import evolve

from ..lang.primitives import is_float
from ..lang.terms import Gate
from .any_bit import at_any_bit
from .bit_blasting import BitBlasting
from .claims import Claim
from .exhaustive import Exhaustive
from .goals import Goal, Progress, ProofContext, Tactic
from .graph import PRODUCTS
from .int_encoding import IntEncoding
from .integers import Integers, Products
from .propagation import conjuncts, propagated
from .reals import Reals
from .simplifier import Simplifier
from .solver import Solver
from .splitting import Split, by_linearity, by_scan, by_small_value
from .testing import Tester

_FIRST_WORK = 400_000  # in z3's units: about a tenth of a second
_GROWTH = 5
_MAX_DEPTH = 3

_Plan = dict[str, Callable[[], Tactic | None]]  # None if the strategy turns out not to suit the goal


def search(claim: Claim, solver: Solver, use_lemmas: bool = True) -> list[str] | None:
    """The methods that proved the claim, or None if none can. Raises Refuted or OutOfTime."""
    graph = Simplifier(claim.input_sizes)
    ctx = ProofContext(graph, solver, Tester(claim), use_lemmas)
    given, goal = graph.inline(claim.circuit, graph.inputs)[:2]
    proof = _All(_Any(_plan(ctx, part, 0), []) for part in _parts(graph, given, goal))
    work = _FIRST_WORK * (_GROWTH**3 if _is_of_accuracy(claim.circuit.gates) else 1)  # with no rival to take turns with
    while (progress := proof.attempt(work)) is Progress.NEEDS_WORK:
        work *= _GROWTH
    return (proof.methods or ["simplification"]) if progress is Progress.PROVED else None


def _is_of_accuracy(gates: Iterable[Gate]) -> bool:
    return any(gate.op.startswith("exact_") for gate in gates)


def _parts(graph: Simplifier, given: int, goal: int) -> list[Goal]:
    facts, goal = propagated(graph, conjuncts(graph, given), goal)
    goals = [Goal((*facts, graph.negation(part))) for part in conjuncts(graph, goal)]
    return [goal for goal in goals if all(graph.value(fact) != 0 for fact in goal.facts)]


def _plan(ctx: ProofContext, goal: Goal, depth: int) -> _Plan:
    graph = ctx.graph
    gates = [graph.gates[node] for node in graph.cone(goal.facts)]
    floats, products = any(is_float(gate.op) for gate in gates), any(gate.op in PRODUCTS for gate in gates)
    if not floats and sum(gate.size for gate in gates if gate.op == "input") <= Exhaustive.MAX_BITS:
        return {"exhaustive": lambda: Exhaustive(ctx, goal)}
    int_encoding = cache(lambda: IntEncoding(graph, goal))

    def cases(split: Split | None) -> Tactic | None:
        return _cases(ctx, goal, split, depth + 1) if split and depth < _MAX_DEPTH else None

    def nonlinear(knowledge: Products) -> Tactic | None:
        return None if int_encoding().is_linear else Integers(ctx, int_encoding(), knowledge)

    tactics: _Plan = {
        "linearity": lambda: cases(by_linearity(graph, goal)),
        "cases": lambda: cases(by_scan(graph, goal.facts) or by_small_value(graph, goal)),
        "any bit": lambda: BitBlasting(ctx, one_bit) if (one_bit := at_any_bit(graph, goal)) else None,
        "reals": lambda: Reals(ctx, goal),
        "bits": lambda: BitBlasting(ctx, goal),
        "integers": lambda: Integers(ctx, int_encoding(), Products.BOUNDED),
        "multiplied": lambda: nonlinear(Products.MULTIPLIED),
        "nonlinear": lambda: nonlinear(Products.EXACT),
    }
    if floats and ctx.tester.claim.real:
        order = ["reals", "cases"]
    elif _is_of_accuracy(gates):  # cases would multiply, and lemmas only bring in more operations
        return {"bits": lambda: BitBlasting(evolve(ctx, use_lemmas=False), goal)}
    elif products:
        early = ["cases"] if by_scan(graph, goal.facts[:-1]) else []  # a guard that speaks of a scan is about its cases
        order = ["linearity", "integers", *early, "nonlinear", "multiplied", "bits", "cases"]
    else:
        order = ["bits", "cases"] if floats else ["any bit", "bits", "integers", "cases"]
    return {name: tactics[name] for name in order}


def _cases(ctx: ProofContext, goal: Goal, split: Split, depth: int) -> Tactic:
    graph = ctx.graph
    winners: list[str] = []

    def tactics() -> Iterator[Tactic]:
        for value in split.values:
            ctx.solver.check_time()
            *facts, failure = graph.substitute(goal.facts, {split.node: graph.const(value, graph.size(split.node))})
            given = graph.all_of([graph.equals(split.node, value), *facts])
            for part in _parts(graph, given, graph.negation(failure)):
                yield _Any(_plan(ctx, part, depth), winners)

    proof = _All(tactics())
    proof.methods.append("cases")
    return proof


class _All:
    """Goals that must all be proved. Each is set up only when its turn comes."""

    def __init__(self, waiting: Iterator[Tactic]) -> None:
        self._waiting = waiting
        self._started: list[Tactic] = []
        self.methods: list[str] = []

    def attempt(self, work: int) -> Progress:
        for tactic in chain(self._started, self._waiting):
            if (progress := tactic.attempt(work)) is not Progress.PROVED:
                self._started = [tactic]
                return progress
            self.methods = list(dict.fromkeys([*self.methods, *tactic.methods]))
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
            tactic = make()
            progress = tactic.attempt(work) if tactic else Progress.STUCK
            if tactic and progress is Progress.PROVED:
                self.methods = tactic.methods
                self._winners.append(name)
                return progress
            if progress is Progress.STUCK:
                del self._makers[name]
        return Progress.NEEDS_WORK if self._makers else Progress.STUCK
