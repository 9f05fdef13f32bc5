"""One extraction problem as an integer program, for HiGHS.

There is a 0-1 variable for each node. A class has at most one node, a root has one, and a node needs one in each of
its children. Cycles are ruled out as they turn up, since most never do; each round's optimum is a lower bound.
"""

import math
import time
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate

import highspy
import numpy as np

from ..problem import UNCHOSEN, Bounded, Option, Problem, Selection
from .needs import shared_needs

_MOST_ROUNDS = 40
_TOLERANCE = 1e-9
# Local search gives a start that is nearly optimal, so HiGHS's own heuristics only cost time.
_SETTINGS: dict[str, bool | int | float] = {
    "output_flag": False,
    "threads": 1,
    "mip_rel_gap": 0.0,
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    **{f"mip_heuristic_run_{each}": False for each in ("feasibility_jump", "rins", "rens", "root_reduced_cost")},
}


def solve(problem: Problem, start: Selection, most_branches: int, deadline: float = math.inf) -> Bounded:
    """No worse than `start`. The problem must be a part of a reduced one."""
    program = _Program(problem, most_branches)
    for component in problem.components:
        if len(component) > 1:
            program.forbid_cycle(component)
    for pair in _mutual_pairs(problem):
        program.forbid_cycle(pair)
    bound, cost = 0.0, problem.cost(start)
    for _ in range(_MOST_ROUNDS):
        if bound >= cost * (1 - _TOLERANCE) or time.monotonic() >= deadline:
            break
        found, relaxed = program.run(start, deadline)
        bound = max(bound, relaxed)
        if not found:
            break
        if not (cycles := _cycles(problem, found)):
            if problem.cost(found) < cost * (1 - _TOLERANCE):
                start, cost = found, problem.cost(found)
            break
        for cycle in cycles:
            program.forbid_cycle(cycle)
    return Bounded(start, min(bound, cost))


def _mutual_pairs(problem: Problem) -> Iterable[tuple[int, int]]:
    """Mostly one value in two places, each a copy of the other."""
    edges = {(each, child) for each, nodes in enumerate(problem.classes) for node in nodes for child in node.children}
    return sorted((first, second) for first, second in edges if first < second and (second, first) in edges)


def _cycles(problem: Problem, selection: Selection) -> list[list[int]]:
    chosen: list[list[Option]] = [
        [] if index == UNCHOSEN else [nodes[index]] for nodes, index in zip(problem.classes, selection, strict=True)
    ]
    return [component for component in Problem(chosen, problem.roots).components if len(component) > 1]


class _Program:
    def __init__(self, problem: Problem, most_branches: int) -> None:
        self._problem = problem
        self._first = list(accumulate(map(len, problem.classes), initial=0))
        self._highs = highs = highspy.Highs()  # type: ignore[no-untyped-call]
        for name, value in {**_SETTINGS, "mip_max_nodes": most_branches}.items():
            highs.setOptionValue(name, value)
        costs = [node.cost for nodes in problem.classes for node in nodes]
        self._unit = min((cost for cost in costs if cost), default=1.0)  # HiGHS's tolerances are absolute
        self._unit = max(self._unit, max(costs) * 1e-6)
        count = len(costs)
        highs.addVars(count, [0.0] * count, [1.0] * count)
        columns = list(range(count))
        highs.changeColsCost(count, columns, [cost / self._unit for cost in costs])
        highs.changeColsIntegrality(count, columns, np.full(count, highspy.HighsVarType.kInteger.value, np.uint8))
        roots = set(problem.roots)
        for current, nodes in enumerate(problem.classes):
            self._add_row(dict.fromkeys(self._variables(current), 1), current in roots, 1)
            users: dict[int, list[int]] = {}
            for variable, node in enumerate(nodes, self._first[current]):
                for child in node.children:
                    users.setdefault(child, []).append(variable)
            for child, variables in users.items():
                if child not in roots:
                    self._imply(variables, self._variables(child))
        for current, indices, needed in shared_needs(problem):
            self._imply([self._first[current] + index for index in indices], self._variables(needed))

    def forbid_cycle(self, members: Collection[int]) -> None:
        """If any of these classes is used, the one that is computed first needs none of the others."""
        inside = set(members)
        exits = [
            variable
            for each in members
            for variable, node in enumerate(self._problem.classes[each], self._first[each])
            if inside.isdisjoint(node.children)
        ]
        for each in members:
            self._imply(self._variables(each), exits)

    def run(self, start: Selection, deadline: float) -> tuple[Selection | None, float]:
        """A lower bound, and the best that it finds, which may have cycles. Most relaxations need no branching."""
        highs = self._highs
        if self._solve(deadline, relaxed=True) != highspy.HighsModelStatus.kOptimal:
            return None, 0.0
        bound = highs.getInfo().objective_function_value * self._unit
        if bound >= self._problem.cost(start) * (1 - _TOLERANCE):
            return None, bound
        if all(abs(value - round(value)) < _TOLERANCE for value in highs.getSolution().col_value):
            return self._selection(), bound
        values = [0.0] * self._first[-1]
        for each in self._problem.needed(start):
            values[self._first[each] + start[each]] = 1.0
        highs.setSolution(len(values), list(range(len(values))), values)
        self._solve(deadline, relaxed=False)
        info = highs.getInfo()
        if info.primal_solution_status != highspy.kSolutionStatusFeasible:
            return None, bound
        return self._selection(), max(bound, info.mip_dual_bound * self._unit)

    def _solve(self, deadline: float, *, relaxed: bool) -> highspy.HighsModelStatus:
        self._highs.setOptionValue("solve_relaxation", relaxed)
        # A relaxation counts its time from the first run, and branching from the start of its own.
        spent = self._highs.getRunTime() if relaxed else 0.0
        self._highs.setOptionValue("time_limit", spent + max(deadline - time.monotonic(), 0.0))
        self._highs.run()
        return self._highs.getModelStatus()

    def _selection(self) -> Selection:
        values = self._highs.getSolution().col_value
        return [
            next((index for index, variable in enumerate(self._variables(each)) if values[variable] > 0.5), UNCHOSEN)
            for each in range(len(self._problem.classes))
        ]

    def _variables(self, current: int) -> range:
        return range(self._first[current], self._first[current + 1])

    def _imply(self, any_of: Iterable[int], one_of: Iterable[int]) -> None:
        """`any_of` are nodes of one class."""
        row = dict.fromkeys(one_of, 1)
        for variable in any_of:
            row[variable] = row.get(variable, 0) - 1
        self._add_row({variable: factor for variable, factor in row.items() if factor}, 0, math.inf)

    def _add_row(self, factors: Mapping[int, int], low: float, high: float) -> None:
        self._highs.addRow(low, high, len(factors), list(factors), list(factors.values()))
