"""Decides a claim: splits it into goals, and runs the tactics in turn, with growing limits, until one succeeds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain

import numpy as np
from attrs import define, evolve

from ..lang.lanes import compile_lanes
from ..lang.primitives import is_float
from ..lang.terms import Gate
from .any_bit import at_any_bit
from .bit_blasting import BitBlasting
from .claims import Claim
from .goals import Failure, Goal, Outcome, ProofContext, Tactic
from .graph import PRODUCTS
from .int_encoding import IntEncoding, integer_tactic
from .propagation import conjuncts, propagated
from .reals import over_reals
from .simplifier import Simplifier
from .solver import Solver
from .splitting import Split, by_linearity, by_scan, by_small_value
from .testing import Tester

_FIRST_WORK = 400_000  # z3's rlimit: about a tenth of a second
_GROWTH = 5
_MAX_DEPTH = 3
_MAX_EXHAUSTIVE_BITS = 18

_Plan = dict[str, Callable[[], Tactic | None]]  # None if the tactic turns out not to suit the goal


def search(claim: Claim, solver: Solver, use_lemmas: bool = True) -> list[str] | None:
    """The methods that proved the claim, or None if none can. Raises Refuted or OutOfTime."""
    graph = Simplifier(claim.circuit.input_sizes)
    ctx = ProofContext(graph, solver, Tester(claim), use_lemmas)
    given, goal = graph.inline(claim.circuit, graph.inputs)[:2]
    proof = _All((_Any(_plan(ctx, part, 0), []) for part in _parts(graph, given, goal)), [])
    work = _FIRST_WORK * (_GROWTH**3 if _is_of_accuracy(claim.circuit.gates) else 1)  # only one tactic suits those
    while (outcome := proof(work)) is Failure.NEEDS_WORK:
        work *= _GROWTH
    return None if isinstance(outcome, Failure) else outcome or ["simplification"]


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
    if not floats and sum(gate.size for gate in gates if gate.op == "input") <= _MAX_EXHAUSTIVE_BITS:
        return {"exhaustive": lambda: partial(_exhaustive, ctx, goal)}
    encoding = cache(lambda: IntEncoding(graph, goal))

    def cases(split: Split | None) -> Tactic | None:
        return _cases(ctx, goal, split, depth + 1) if split and depth < _MAX_DEPTH else None

    def nonlinear(linear: bool, multiplied: bool) -> Tactic | None:
        return None if encoding().is_linear else integer_tactic(ctx, encoding(), linear, multiplied)

    tactics: _Plan = {
        "linearity": lambda: cases(by_linearity(graph, goal)),
        "cases": lambda: cases(by_scan(graph, goal.facts) or by_small_value(graph, goal)),
        "any bit": lambda: BitBlasting(ctx, one_bit) if (one_bit := at_any_bit(graph, goal)) else None,
        "reals": lambda: partial(over_reals, ctx, goal),
        "bits": lambda: BitBlasting(ctx, goal),
        "integers": lambda: integer_tactic(ctx, encoding(), linear=True, multiplied=False),
        "multiplied": lambda: nonlinear(linear=True, multiplied=True),
        "nonlinear": lambda: nonlinear(linear=False, multiplied=False),
    }
    if floats and ctx.tester.claim.real:
        order = ["reals", "cases"]
    elif _is_of_accuracy(gates):  # cases would multiply, and lemmas only bring in more operations
        return {"bits": lambda: BitBlasting(evolve(ctx, use_lemmas=False), goal)}
    elif products:
        early = ["cases"] if by_scan(graph, goal.facts[:-1]) else []  # a guard on a bit scan usually needs a case split
        order = ["linearity", "integers", *early, "nonlinear", "multiplied", "bits", "cases"]
    else:
        order = ["bits", "cases"] if floats else ["any bit", "bits", "integers", "cases"]
    return {name: tactics[name] for name in order}


def _exhaustive(ctx: ProofContext, goal: Goal, work: int) -> Outcome:
    graph = ctx.graph
    read = [node for node in graph.cone(goal.facts) if graph.gates[node].op == "input"]
    grids = np.meshgrid(*(np.arange(1 << graph.size(node), dtype=np.uint64) for node in read))
    columns = {node: grid.ravel() for node, grid in zip(read, grids, strict=True)}
    evaluate = compile_lanes(graph.circuit([graph.all_of(goal.facts)]))
    (failures,) = evaluate(*(columns.get(node, np.zeros(1, np.uint64)) for node in graph.inputs))
    if not failures.any():
        return ["every input"]
    ctx.try_as_counterexample({node: int(column[failures.argmax()]) for node, column in columns.items()})
    return Failure.STUCK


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

    return _All(tactics(), ["cases"])


@define
class _All:
    """Goals that must all be proved. Each is set up only when its turn comes."""

    waiting: Iterator[Tactic]
    methods: list[str]
    started: Sequence[Tactic] = ()

    def __call__(self, work: int) -> Outcome:
        for tactic in chain(self.started, self.waiting):
            if isinstance(outcome := tactic(work), Failure):
                self.started = [tactic]
                return outcome
            self.methods += outcome
        return list(dict.fromkeys(self.methods))


class _Any:
    """One goal, and the tactics that may still prove it. Each is set up only when its turn comes."""

    def __init__(self, plan: _Plan, winners: list[str]) -> None:
        """`winners` names the tactics that proved the sibling cases. The latest is tried first."""
        self._winners = winners
        self._makers = {name: cache(plan[name]) for name in sorted(plan, key=lambda name: [name] != winners[-1:])}

    def __call__(self, work: int) -> Outcome:
        for name, make in list(self._makers.items()):
            outcome = tactic(work) if (tactic := make()) else Failure.STUCK
            if not isinstance(outcome, Failure):
                self._winners.append(name)
                return outcome
            if outcome is Failure.STUCK:
                del self._makers[name]
        return Failure.NEEDS_WORK if self._makers else Failure.STUCK
