"""Finds inputs on which a lane keeps to its path and meets goals on it.

Random changes come first: hundreds are evaluated at once, floats included, and the best are changed again. z3 is asked
only where those fail, and its model is then moved back towards the old inputs in the same way.
"""

import re
import time
from collections.abc import Sequence

import numpy as np
from attrs import define, field

from ...lang.lane_floats import Floats
from ...prove.simplifier import Simplifier
from ...prove.smt import script
from ...prove.solver import Answer, Solver
from .mutator import CANDIDATES, Mutator
from .paths import Constraint, LanePath, Target
from .symbolic import Symbolic, Valuation, cone, cost_of, nearest_inputs

_FITTEST = 6
_PROGRESS = 0.02  # in nearness, that earns another generation
_MAX_FOCUSED, _MAX_CHANGED = 24, 64  # inputs
_QUERY_SIZE, _Z3_WORK = 60, 40_000  # operations, and z3's rlimit; a goal that is worth more gets up to 10 times that
_Z3_PATIENCE = 2500  # after wasting this many steps it is asked only about goals that are worth more
_APPROACHABLE = re.compile(r"[iuf](eq|neu?|lt|ge)")
_NEVER = 1 << 60

Changes = dict[Symbolic, int]


@define(eq=False)
class PathSolver:
    random: np.random.Generator
    effort: float
    has_exact_floats: bool
    work: float = 0  # so far, in steps of a run that take as long
    _wasted: float = 0  # by z3, since its last model
    _z3: Solver = field(factory=lambda: Solver(time.thread_time() + 1e6))

    def reach(self, path: LanePath, target: Target, constraints: Sequence[Constraint]) -> Changes | None:
        """Only the constraints before the target must hold."""
        earlier = [each for each in constraints if each.event.time < target.time]
        free = nearest_inputs(target.holds, _MAX_FOCUSED)
        if not free:
            return None
        if (changes := self._climb(path, [target], earlier, free, {}, 2)) is not None:
            return changes
        linked = [each.holds for each in earlier if each.holds.inputs & as_bits(free)]
        wider = list(dict.fromkeys(free + [one for each in linked[::-1] for one in path.graph.inputs_of([each])]))
        # With one input the query is tiny, and that is often enough for a checksum or a length.
        for inputs in [wider[:count] for count in sorted({1, len(free), min(len(wider), 2 * _MAX_FOCUSED)})]:
            if model := self._model(target, [each.holds for each in earlier], inputs):
                return self._climb(path, [target], earlier, inputs, model, 3)
        if len(wider) > len(free) and any(
            each.float_inputs for each in (target.holds, *(one.holds for one in earlier))
        ):
            return self._climb(path, [target], earlier, wider[:_MAX_CHANGED], {}, 2)
        return None

    def improve(self, path: LanePath, targets: Sequence[Target], start: Changes) -> Changes | None:
        """Meets as many as it can, for the price of one run."""
        others = [each for each in path.graph.inputs_of(each.holds for each in targets) if each not in start]
        free = [*start, *(others[at] for at in self.random.permutation(len(others))[:_MAX_CHANGED])]
        return self._climb(path, targets, path.constraints, free, start, 4) if free else None

    def _climb(
        self,
        path: LanePath,
        targets: Sequence[Target],
        constraints: Sequence[Constraint],
        free: list[Symbolic],
        start: Changes,
        generations: int,
    ) -> Changes | None:
        bits = as_bits(free)
        constraints = [each for each in constraints if each.holds.inputs & bits]
        targets = [each for each in targets if each.holds.inputs & bits]
        operations = cone([each.holds for each in targets] + [each.holds for each in constraints], bits)
        mutator = Mutator(path, free, operations, self.random, has_exact_floats=self.has_exact_floats)
        goals = {each.goal: each.worth for each in targets}
        rows = np.array([list(goals).index(each.goal) for each in targets])
        times = np.array([each.event.time for each in constraints]).reshape(-1, 1)
        due = np.array([each.time for each in targets]).reshape(-1, 1)
        is_valid = np.array([each.kind == "valid" for each in constraints], np.bool_)
        fittest = np.array([[start.get(each, each.value)] for each in free], np.uint64)
        parts, nearest = _conjuncts(targets[0].holds) if targets else [], 0.0
        for generation in range(3 * generations):
            candidates = mutator.offspring(fittest)
            if targets and not generation and not start and (gap := _gap(targets[0].holds)):
                candidates[:, -2 * len(free) :] = mutator.moved_by(gap)
            values = Valuation(dict(zip(free, candidates, strict=True)), operations)
            held, hit = (
                np.array([values[each.holds] for each in some], np.bool_).reshape(-1, CANDIDATES)
                for some in (constraints, targets)
            )
            leaves = np.where(held, _NEVER, times).min(axis=0, initial=_NEVER)
            faults = (~held[is_valid] & (times[is_valid] == leaves)).any(axis=0)
            met = np.zeros((len(goals), CANDIDATES), np.bool_)
            for row, hits in zip(rows, hit & (due <= leaves), strict=True):
                met[row] |= hits
            gain, distance = np.array([*goals.values()]) @ met / (1 + 9 * faults), mutator.distance(candidates)
            # Past a branch that goes another way nothing is known, and large numbers tend to make endless loops.
            discount = 0.7 + 0.1 * (leaves == _NEVER) - 0.3 * distance / (distance + 500)
            # Until one gets there, those breed that meet most of the target, keep to the path, and have changed least.
            nearness = sum(_nearness(each, values) for each in parts) + 0.9 / (1 + (~held).sum(axis=0))
            best = np.lexsort((distance, -nearness * (gain == 0), -gain * discount))[:_FITTEST]
            fittest = candidates[:, best]
            self.work += 30 + cost_of(operations) / 5
            if generation + 1 >= generations and (gain[best[0]] or nearness[best[0]] <= nearest):
                break
            nearest = nearness[best[0]] + _PROGRESS
        changes = {each: new for each, new in zip(free, fittest[:, 0].tolist(), strict=True) if new != each.value}
        return changes if gain[best[0]] else None

    def _model(self, target: Target, constraints: list[Symbolic], inputs: list[Symbolic]) -> Changes | None:
        """Inputs that reach a float operation keep their values."""
        wanted, scale = target.holds, min(target.worth, 10)
        if self._wasted > max(self.effort, 1) * _Z3_PATIENCE * target.worth:
            return None
        bits = as_bits(inputs) & ~wanted.float_inputs
        for each in constraints:
            bits &= ~each.float_inputs
        facts = [wanted, *(each for each in constraints if each.inputs & bits)]
        if not wanted.inputs & bits or len(operations := cone(facts, bits)) > scale * _QUERY_SIZE:
            return None
        self._spend(150 + 12 * len(operations))
        model = model_of(self._z3, facts, [each for each in inputs if each.inputs & bits], int(scale * _Z3_WORK))
        self._spend(scale * _Z3_WORK / 50 * (model is Answer.UNKNOWN))
        if not isinstance(model, dict):
            return None
        self._wasted = 0
        return model

    def _spend(self, work: float) -> None:
        self.work, self._wasted = self.work + work, self._wasted + work


def _conjuncts(holds: Symbolic) -> list[Symbolic]:
    seen, waiting = dict[Symbolic, bool](), [holds]
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen[node] = not node.function or node.function.opcode != "iand"
            waiting += () if seen[node] else node.operands
    return [each for each, is_leaf in seen.items() if is_leaf]


def _nearness(holds: Symbolic, values: Valuation) -> Floats:
    """1 where it holds. Elsewhere a comparison gets up to half of that, the closer its sides are."""
    test = holds.operands[0] if holds.function and holds.function.opcode == "inot" else holds
    if not test.function or not _APPROACHABLE.fullmatch(test.function.opcode):
        return values[holds].astype(np.float64)
    a, b = (values[each] for each in test.operands)
    bits = np.frexp((np.maximum(a, b) - np.minimum(a, b)).astype(np.float64))[1]
    return np.where(values[holds], 1, 0.5 - bits / 130)


def _gap(holds: Symbolic) -> int:
    """Between the sides of the equation that it starts with, if any."""
    while holds.function and holds.function.opcode == "iand":
        holds = holds.operands[0]
    is_equation = holds.function and holds.function.opcode == "ieq"
    return abs(holds.operands[0].value - holds.operands[1].value) if is_equation else 0


def model_of(z3: Solver, facts: Sequence[Symbolic], inputs: Sequence[Symbolic], work: int) -> Changes | Answer:
    """Values of these inputs for which all the facts hold. Each fact depends on some of them."""
    graph = Simplifier()
    free = {each: graph.input(each.size) for each in inputs}
    nodes = dict(free)
    for node in cone(facts, as_bits(inputs)):
        assert node.function
        operands = [nodes[each] if each in nodes else graph.const(each.value, each.size) for each in node.operands]
        nodes[node] = graph.inline(node.function.circuit, operands)[0]
    if graph.value(graph.all_of(nodes[each] for each in facts)) == 0:
        return Answer.UNSAT
    model = z3.solve(script(graph, [nodes[each] for each in facts]), "QF_BV", work)
    return model if isinstance(model, Answer) else {each: model.get(f"v{at}", each.value) for each, at in free.items()}


def as_bits(inputs: Sequence[Symbolic]) -> int:
    return sum(each.inputs for each in inputs)
