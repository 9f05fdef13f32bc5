"""The extractors that solve integer programs: for windows of the graph, or for all of it."""

import math
import time
from collections.abc import Callable, Iterator

from ..problem import Bounded, Option, Problem, Selection
from .area_flow import extract_shared
from .highs import solve
from .local_search import extract_local
from .reduction import Subproblem, neighbours, reduce

_WINDOW = 40  # classes
_WINDOW_BRANCHES = 50
_WHOLE_BRANCHES = 1_000_000


def extract_windowed(problem: Problem) -> Selection:
    """Local search, then the best answer for one window at a time while the rest stays as it is. It reads no clock."""
    start = extract_local(problem)
    if not problem.is_solved_by(start):
        return start
    return _by_parts(problem, start, _window_by_window)


def _window_by_window(problem: Problem, selection: Selection) -> Selection:
    for window in _windows(problem):
        selection = _improved(problem, selection, window)
    return selection


def _by_parts(problem: Problem, start: Selection, improve: Callable[[Problem, Selection], Selection]) -> Selection:
    reduced = reduce(problem)
    selection = list(reduced.decided)
    for part in reduced.parts:
        part.copy_back(improve(part.problem, _start_for(part, start)), selection)
    return min(start, selection, key=problem.cost)


def extract_exact(problem: Problem, seconds: float) -> Selection:
    """The optimum, if there is time to prove it; otherwise what windows make of the best so far, and a bound."""
    start, deadline = extract_local(problem), time.monotonic() + seconds
    if not problem.is_solved_by(start):
        return start
    reduced = reduce(problem)
    selection, bound = list(reduced.decided), reduced.cost
    parts = sorted(reduced.parts, key=lambda part: len(part.classes))
    for done, part in enumerate(parts):
        now = time.monotonic()
        share = (deadline - now) / min(len(parts) - done, 4)  # one hard part must leave the larger ones a bound
        solved = solve(part.problem, _start_for(part, start), _WHOLE_BRANCHES, now + share)
        is_optimal = math.isclose(part.problem.cost(solved), solved.bound, rel_tol=1e-6)
        part.copy_back(solved if is_optimal else _window_by_window(part.problem, solved), selection)
        bound += solved.bound
    best = min(start, selection, key=problem.cost)
    return Bounded(best, min(bound, problem.cost(best)))


def _start_for(part: Subproblem, whole: Selection) -> Selection:
    """The nodes of `whole`, or those for which reduction dropped them."""
    own = extract_shared(part.problem)
    inherited = [
        nodes.index(whole[each]) if whole[each] in nodes else fallback
        for each, nodes, fallback in zip(part.classes, part.nodes, own, strict=True)
    ]
    return min(inherited, own, key=part.problem.cost) if part.problem.is_solved_by(inherited) else own


def _windows(problem: Problem) -> Iterator[list[int]]:
    """Each grows outward from a class that is in the inner half of no earlier one."""
    near = neighbours(dict(enumerate(problem.classes)))
    covered: set[int] = set()
    for seed in (each for component in problem.components for each in component):
        if seed not in covered:
            window, inside = [seed], {seed}
            for current in window:
                new = [each for each in dict.fromkeys(near[current]) if each not in inside][: _WINDOW - len(window)]
                window += new
                inside.update(new)
            covered.update(window if len(window) == len(near) else window[: _WINDOW // 2])
            yield window


def _improved(problem: Problem, selection: Selection, window: list[int]) -> Selection:
    """A class outside the window is free if it is in use, and otherwise out of reach."""
    inside, used = set(window), set(problem.needed(selection))
    wanted = {child for each in used - inside for child in problem.classes[each][selection[each]].children}
    nodes = {
        current: {
            index: Option(cost, tuple([child for child in children if child in inside]))
            for index, (cost, children) in enumerate(problem.classes[current])
            if all(child in inside or child in used for child in children)
        }
        for current in window
    }
    part = Subproblem.of(nodes, sorted(inside & wanted.union(problem.roots)))
    if not part.problem.roots:
        return selection
    start = _start_for(part, selection)
    changed = list(selection)
    part.copy_back(_by_parts(part.problem, start, lambda inner, own: solve(inner, own, _WINDOW_BRANCHES)), changed)
    # The window cannot see a cycle that leaves it.
    if changed != selection and problem.is_solved_by(changed):
        return min(selection, changed, key=problem.cost)
    return selection
