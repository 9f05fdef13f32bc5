"""Decides a claim: takes its goal apart, and gives each strategy in turn more work until one succeeds."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ..lang.lanes import compile_lanes
from ..lang.primitives import is_float
from .bits import PRODUCTS, Bits
from .claims import Claim
from .goals import Goal, Progress, Strategy, Workspace
from .integers import Integers
from .reals import Reals
from .simplifier import Simplifier
from .solver import Solver
from .testing import Tester

_FIRST_WORK = 400_000  # in z3's units: about a tenth of a second
_GROWTH = 5
_MAX_CASE_BITS = 7
_MAX_DEPTH = 3


def search(claim: Claim, solver: Solver, use_lemmas: bool = True) -> list[str] | None:
    """The methods that proved the claim, or None if none can. Raises Refuted or OutOfTime."""
    graph = Simplifier(claim.input_sizes)
    workspace = Workspace(graph, solver, Tester(claim), use_lemmas)
    given, goal = graph.inline(claim.circuit, graph.inputs)[:2]
    proof = _for_each_part(workspace, _conjuncts(graph, given), goal, 0)
    work = _FIRST_WORK
    while (progress := proof.attempt(work)) is Progress.NEEDS_WORK:
        work *= _GROWTH
    return (proof.methods or ["simplification"]) if progress is Progress.PROVED else None


def _conjuncts(graph: Simplifier, node: int) -> list[int]:
    op, _, args, _ = graph.steps[node]
    if op == "~" and graph.steps[args[0]].op == "|":
        op, args = "&", tuple(map(graph.negation, graph.steps[args[0]].args))
    if op == "&":
        return list(dict.fromkeys(part for arg in args for part in _conjuncts(graph, arg)))
    return [] if graph.value(node) == 1 else [node]


def _for_each_part(workspace: Workspace, given: list[int], goal: int, depth: int) -> "_All":
    graph = workspace.graph
    given, goal = _propagated(graph, given, goal)
    goals = [Goal((*given, graph.negation(part))) for part in _conjuncts(graph, goal)]
    possible = [goal for goal in goals if all(graph.value(fact) != 0 for fact in goal.facts)]
    return _All([partial(_Any, workspace, goal, depth) for goal in possible])


def _propagated(graph: Simplifier, given: list[int], goal: int) -> tuple[list[int], int]:
    """Uses each fact to simplify the other facts and the goal. The fact itself stays, so nothing is lost."""
    for at in range(len(given)):
        fact = given[at]
        *given, goal = graph.substitute([*given, goal], _consequences(graph, fact))
        given[at] = fact
    return [part for fact in given for part in _conjuncts(graph, fact)], goal


def _consequences(graph: Simplifier, fact: int) -> dict[int, int]:
    """Nodes, and what the fact says that they equal."""
    negated = graph.steps[fact].op == "~"
    test = graph.steps[fact].args[0] if negated else fact
    op, _, args, _ = graph.steps[test]
    found = {test: graph.const(not negated, 1)} if op != "const" else {}
    if op == "==" and not negated:
        for part, other in (args, args[::-1]):
            if graph.value(other) is not None or _is_extension(graph, other, part):
                return found | _overwritten(graph, part, other)
    if op == "<" and (bound := graph.value(args[not negated])) is not None:
        node, used = args[negated], max(bound - (not negated), 0).bit_length()
        if used < graph.size(node):
            zeros = graph.const(0, graph.size(node) - used)
            return found | {node: graph.joined([graph.bits(node, 0, used), zeros]) if used else zeros}
    return found


def _is_extension(graph: Simplifier, fill: int, part: int) -> bool:
    """Whether `part` is the upper bits of a value, and `fill` copies the bit below them."""
    step, upper = graph.steps[fill], graph.steps[part]
    return (
        step.op == "select"
        and upper.op == "slice"
        and upper.data > 0
        and step.args[0] == graph.bits(upper.args[0], upper.data - 1, 1)
    )


def _overwritten(graph: Simplifier, part: int, value: int) -> dict[int, int]:
    op, size, args, low = graph.steps[part]
    if op != "slice":
        return {part: value}
    spans = ((0, low), (low + size, graph.size(args[0]) - low - size))
    below, above = ([graph.bits(args[0], *span)] if span[1] else [] for span in spans)
    return {args[0]: graph.joined([*below, value, *above])}


class _All:
    """Goals that must all be proved. Each is set up only when its turn comes."""

    def __init__(self, pending: Sequence[Callable[[], Strategy]]) -> None:
        self._pending = list(reversed(pending))
        self._open: list[Strategy] = []
        self.methods: list[str] = []

    def attempt(self, work: int) -> Progress:
        while self._open or self._pending:
            if not self._open:
                self._open.append(self._pending.pop()())
            if (progress := self._open[0].attempt(work)) is not Progress.PROVED:
                return progress
            self.methods = list(dict.fromkeys([*self.methods, *self._open.pop().methods]))
        return Progress.PROVED


class _Any:
    """One goal, and the strategies that may still prove it."""

    def __init__(self, workspace: Workspace, goal: Goal, depth: int) -> None:
        self._waiting = list(_strategies(workspace, goal, depth))
        self._started: list[Strategy] = []
        self.methods: list[str] = []

    def attempt(self, work: int) -> Progress:
        for strategy in self._each():
            progress = strategy.attempt(work)
            if progress is Progress.PROVED:
                self.methods = strategy.methods
                return progress
            if progress is Progress.STUCK:
                self._started.remove(strategy)
        return Progress.NEEDS_WORK if self._started else Progress.STUCK

    def _each(self) -> Iterator[Strategy]:
        yield from list(self._started)
        while self._waiting:
            self._started.append(self._waiting.pop(0)())
            yield self._started[-1]


def _strategies(workspace: Workspace, goal: Goal, depth: int) -> Iterator[Callable[[], Strategy]]:
    graph = workspace.graph
    steps = [graph.steps[node] for node in graph.cone(goal.facts)]
    ops = {step.op for step in steps}
    floats = any(map(is_float, ops))
    if workspace.tester.claim.real and floats:
        yield partial(Reals, workspace, goal)
        return
    if not floats and sum(step.size for step in steps if step.op == "input") <= _Exhaustive.MAX_BITS:
        yield partial(_Exhaustive, workspace, goal)
        return
    bits, integers = partial(Bits, workspace, goal), partial(Integers, workspace, goal)
    yield from (bits,) if floats else (integers, bits) if not ops.isdisjoint(PRODUCTS) else (bits, integers)
    if depth < _MAX_DEPTH and (node := _node_to_split(graph, goal)) is not None:
        yield partial(_cases, workspace, goal, node, depth + 1)


def _node_to_split(graph: Simplifier, goal: Goal) -> int | None:
    """A node with few values, each of which makes the goal much simpler."""
    nodes = graph.cone(goal.facts[-1:])
    counts = [graph.steps[node].args[1] for node in nodes if graph.steps[node].op in ("<<", ">>", "signed_shr")]
    costly = [node for node in nodes if graph.steps[node].op in PRODUCTS or is_float(graph.steps[node].op)]
    scans = [node for node in graph.cone([*counts, *costly]) if graph.steps[node].op in ("clz", "ctz")]
    small = [
        node for node in graph.cone(counts) if 2 <= graph.size(node) <= _MAX_CASE_BITS and graph.value(node) is None
    ]
    flags = [node for node in graph.cone(costly) if graph.steps[node].op == "input" and graph.size(node) == 1]
    return next(iter([*scans, *small, *flags]), None)


def _cases(workspace: Workspace, goal: Goal, node: int, depth: int) -> Strategy:
    graph, size = workspace.graph, workspace.graph.size(node)

    def case(value: int) -> Strategy:
        workspace.solver.check_time()
        *given, failure = graph.substitute(goal.facts, {node: graph.const(value, size)})
        given = _conjuncts(graph, graph.all_of([graph.equals(node, value), *given]))
        return _for_each_part(workspace, given, graph.negation(failure), depth)

    count = size + 1 if graph.steps[node].op in ("clz", "ctz") else 1 << size
    proof = _All([partial(case, value) for value in range(count)])
    proof.methods.append("cases")
    return proof


class _Exhaustive:
    MAX_BITS = 18

    def __init__(self, workspace: Workspace, goal: Goal) -> None:
        self._workspace, self._goal = workspace, goal
        self.methods = ["every input"]

    def attempt(self, work: int) -> Progress:
        graph = self._workspace.graph
        read = [node for node in graph.cone(self._goal.facts) if graph.steps[node].op == "input"]
        grids = np.meshgrid(*(np.arange(1 << graph.size(node), dtype=np.uint64) for node in read))
        columns = {node: grid.ravel() for node, grid in zip(read, grids, strict=True)}
        evaluate = compile_lanes(graph.circuit([graph.all_of(self._goal.facts)]))
        (failures,) = evaluate(*(columns.get(node, np.zeros(1, np.uint64)) for node in graph.inputs))
        if not failures.any():
            return Progress.PROVED
        self._workspace.try_as_counterexample(
            {node: int(column[failures.argmax()]) for node, column in columns.items()}
        )
        return Progress.STUCK
