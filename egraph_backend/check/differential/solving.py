"""Finds inputs on which a lane keeps to its path and meets goals on it.

Random changes come first: hundreds are evaluated at once, floats included, and the best are changed again. z3 is asked
only where those fail, and its model is then moved back towards the old inputs in the same way.
"""

import time
from collections.abc import Sequence

import numpy as np
from attrs import define, field
from numpy.typing import NDArray

from ...interpret.state import ones
from ...lang.lane_integers import Lanes
from ...prove.simplifier import Simplifier
from ...prove.smt import script
from ...prove.solver import Answer, Solver
from .edges import float_edges, integer_edges, ordinary_floats, random_bits
from .paths import Constraint, LanePath, Target
from .roles import POINTER
from .symbolic import Symbolic, Valuation, cone, nearest_inputs

NUMBERS = (0, 0, 1, 1, 1, 2, 3, 4, 5, 8, 16, 32, 37, 64, 100, 128, 256, 512, 1024, 2048, 4096, 10_000, 65536)
_CANDIDATES, _FITTEST = 256, 6
_MAX_FOCUSED, _MAX_CHANGED = 24, 64  # inputs
_QUERY_SIZE, _Z3_WORK = 60, 40_000  # operations, and z3's rlimit; a goal that is worth more gets up to 10 times that
_NEVER = 1 << 60

Changes = dict[Symbolic, int]


@define(eq=False)
class PathSolver:
    random: np.random.Generator
    work: float = 0  # so far, in steps of a run that take as long
    _z3: Solver = field(factory=lambda: Solver(time.thread_time() + 1e6))

    def reach(self, path: LanePath, target: Target, constraints: Sequence[Constraint]) -> Changes | None:
        """Only the constraints before the target must hold."""
        earlier = [each for each in constraints if each.event.time < target.time]
        free = nearest_inputs(target.holds, _MAX_FOCUSED)
        if not free:
            return None
        if (changes := self._climb(path, [target], earlier, free, {}, 2)) is not None:
            return changes
        linked = [each.holds.inputs for each in earlier if each.holds.inputs & _as_bits(free)]
        wider = list(dict.fromkeys(free + [one for each in linked[::-1] for one in _members(path, each)]))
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
        wanted = 0
        for each in targets:
            wanted |= each.holds.inputs
        others = [each for each in _members(path, wanted) if each not in start]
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
        bits = _as_bits(free)
        constraints = [each for each in constraints if each.holds.inputs & bits]
        targets = [each for each in targets if each.holds.inputs & bits]
        operations = cone([each.holds for each in targets] + [each.holds for each in constraints], bits)
        self.work += generations * (30 + len(operations) / 4)
        mutator, goals = _Mutator(path, free, operations, self.random), {each.goal: each.worth for each in targets}
        rows = np.array([list(goals).index(each.goal) for each in targets])
        times = np.array([each.event.time for each in constraints]).reshape(-1, 1)
        due = np.array([each.time for each in targets]).reshape(-1, 1)
        is_valid = np.array([each.kind == "valid" for each in constraints], np.bool_)
        fittest = np.array([[start.get(each, each.value)] for each in free], np.uint64)
        for _ in range(generations):
            candidates = mutator.offspring(fittest)
            values = Valuation(dict(zip(free, candidates, strict=True)), operations)
            held, hit = (
                np.array([values[each.holds] for each in some], np.bool_).reshape(-1, _CANDIDATES)
                for some in (constraints, targets)
            )
            leaves = np.where(held, _NEVER, times).min(axis=0, initial=_NEVER)
            faults = (~held[is_valid] & (times[is_valid] == leaves)).any(axis=0)
            met = np.zeros((len(goals), _CANDIDATES), np.bool_)
            for row, hits in zip(rows, hit & (due <= leaves), strict=True):
                met[row] |= hits
            gain, distance = np.array([*goals.values()]) @ met / (1 + 9 * faults), mutator.distance(candidates)
            # Past a branch that goes another way nothing is known, and large numbers tend to make endless loops.
            is_known = (leaves == _NEVER) & (len(targets) > 1)
            discount = 0.7 + 0.1 * (leaves == _NEVER) - 0.3 * distance / (distance + 500)
            scores = np.where(is_known, gain + 1e-4 * distance, gain * discount)
            best = (-scores).argsort(kind="stable")[:_FITTEST]
            fittest = candidates[:, best]
        changes = {each: new for each, new in zip(free, fittest[:, 0].tolist(), strict=True) if new != each.value}
        return changes if gain[best[0]] else None

    def _model(self, target: Target, constraints: list[Symbolic], inputs: list[Symbolic]) -> Changes | None:
        """Inputs that reach a float operation keep their values."""
        wanted, scale = target.holds, min(target.worth, 10)
        bits = _as_bits(inputs) & ~wanted.float_inputs
        for each in constraints:
            bits &= ~each.float_inputs
        facts = [wanted, *(each for each in constraints if each.inputs & bits)]
        if not wanted.inputs & bits or len(operations := cone(facts, bits)) > scale * _QUERY_SIZE:
            return None
        self.work += 150 + 12 * len(operations)
        graph = Simplifier()
        nodes = {each: graph.input(each.size) for each in inputs if each.inputs & bits}
        free = dict(nodes)
        for node in operations:
            assert node.function
            operands = [nodes[each] if each in nodes else graph.const(each.value, each.size) for each in node.operands]
            nodes[node] = graph.inline(node.function.circuit, operands)[0]
        if graph.value(nodes[wanted]) == 0:
            return None
        model = self._z3.solve(script(graph, [nodes[each] for each in facts]), "QF_BV", int(scale * _Z3_WORK))
        self.work += scale * _Z3_WORK / 100 * (model is Answer.UNKNOWN)
        if not isinstance(model, dict):
            return None
        return {each: model.get(f"v{node}", each.value) for each, node in free.items()}


def _members(path: LanePath, inputs: int) -> list[Symbolic]:
    return [each for each in path.graph.inputs[: inputs.bit_length()] if each.inputs & inputs]


def _as_bits(inputs: Sequence[Symbolic]) -> int:
    return sum(each.inputs for each in inputs)


class _Mutator:
    """Its arrays have a row for each input, and a column for each candidate."""

    def __init__(
        self, path: LanePath, inputs: list[Symbolic], operations: list[Symbolic], random: np.random.Generator
    ) -> None:
        roles, self._random = path.trace.roles, random
        self._original = np.array([each.value for each in inputs], np.uint64)
        self._sizes = np.array([each.size for each in inputs], np.uint64)
        self._ones = np.array([ones(each.size) for each in inputs], np.uint64)
        origins = [path.origins[each] for each in inputs]
        self._weights = np.array([0.3 if roles.inputs.get(each, 0) & POINTER else 1 for each in origins])[:, None]
        self._float_sizes = np.array([roles.float_size(each) or 0 for each in origins])
        tests = [each.operands for each in operations if each.size == 1 and each.operands[0].size > 1]
        self._compared = np.array([0, *{each.value for operands in tests for each in operands}], np.uint64)
        self._gaps = np.array([1, *{abs(each[0].value - each[-1].value) for each in tests}], np.uint64)

    def distance(self, candidates: Lanes) -> NDArray[np.float64]:
        """From the inputs of the run, in bits."""
        original = self._original[:, None]
        return np.asarray(np.log2(1.0 + (np.maximum(candidates, original) - np.minimum(candidates, original))).sum(0))

    def offspring(self, parents: Lanes) -> Lanes:
        random, (count, kept) = self._random, parents.shape
        first, second = (parents[:, random.integers(0, kept, _CANDIDATES)] for _ in range(2))
        candidates = np.where(random.random(first.shape) < 0.25, second, first)
        rates = np.maximum(random.choice(np.array([0, 0, 0, 0.1, 0.3, 0.9]), _CANDIDATES), 1.3 / count)
        rows, columns = (random.random(first.shape) < rates * self._weights).nonzero()
        candidates[rows, columns] = self._changed(candidates[rows, columns], rows, columns) & self._ones[rows]
        candidates[:, :kept] = parents
        return candidates

    def _changed(self, old: Lanes, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Lanes:
        random, count = self._random, len(old)
        noise, bit = random_bits(random, 64, count), random_bits(random, 6, count) % self._sizes[rows]
        step, sign = random.integers(-1, 2, count).view(np.uint64), (noise >> 63) * 2 - 1
        compared, byte = random.choice(self._compared, count) + step, np.uint64(0xFF) << (bit & 56)
        ways = [
            noise & 7,
            noise % 39 + 1,
            noise & (np.uint64(2) << bit % 13) - 1,
            noise & (np.uint64(2) << bit) - 1,
            old & ~byte | self._original[rows] & byte,
            self._original[rows],
            random.choice(np.array(NUMBERS, np.uint64), count),
            random.choice(integer_edges(32), count),
            compared,
            old + sign * random.choice(self._gaps, count) + step,
            old ^ np.uint64(1) << bit,
            old & ~byte | noise & byte,
            old & ~byte | compared << (bit & 56) & byte,
            old >> 1 + (bit & 7),
        ]
        # A candidate makes many of its changes in one way, as sizes and strides must often fit one another.
        way = np.where(random.random(count) < 0.5, columns % 6, random.integers(0, len(ways), count))
        new: Lanes = np.array(ways)[way, np.arange(count)]
        for size in set(self._float_sizes[self._float_sizes == self._sizes].tolist()):
            floats = np.where(noise & 1, ordinary_floats(random, size, count), random.choice(float_edges(size), count))
            new = np.where((self._float_sizes[rows] == size) & ((way < 4) | (way == 6)), floats, new)
        return new
