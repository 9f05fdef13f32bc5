"""Bottom-up extraction by area flow, as in technology mapping: the users of a class share its cost."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping

from ..problem import UNCHOSEN, Problem, Selection

_HUGE = 1e300  # tree costs can grow exponentially, and must not turn into "impossible"


def extract_tree(problem: Problem) -> Selection:
    """Every use pays in full, as if nothing were shared."""
    return _by_area_flow(problem, {})


def extract_shared(problem: Problem) -> Selection:
    """Estimates the number of users from the whole graph, and then again from the first selection."""
    users = Counter(child for nodes in problem.classes for child in {child for node in nodes for child in node[1]})
    first = _by_area_flow(problem, users)
    if any(first[root] == UNCHOSEN for root in problem.roots):
        return first
    actual = Counter(child for each in problem.needed(first) for child in problem.classes[each][first[each]][1])
    second = _by_area_flow(problem, actual + Counter(problem.roots))
    return first if first == second else min(first, second, key=problem.cost)


def _by_area_flow(problem: Problem, users: Mapping[int, int]) -> Selection:
    classes = problem.classes
    selection = [UNCHOSEN] * len(classes)
    share = [math.inf] * len(classes)  # what one user pays
    for component in problem.components:
        if len(component) > 1:
            _settle_cycle(problem, component, users, selection, share)
            continue
        current, best = component[0], math.inf
        for index, (cost, children) in enumerate(classes[current]):
            for child in children:
                cost += share[child]
            if cost < best:
                best, selection[current] = cost, index
        if best < math.inf:
            share[current] = min(best / users.get(current, 1), _HUGE)
    return selection


def _settle_cycle(
    problem: Problem, component: list[int], users: Mapping[int, int], selection: Selection, share: list[float]
) -> None:
    """Cheapest first, so that a class is settled only from classes that were settled before it."""
    members = set(component)
    waiting = defaultdict(list)
    ready: list[tuple[float, int, int]] = []

    def offer(current: int, index: int) -> None:
        cost, children = problem.classes[current][index]
        for child in children:
            cost += share[child]
        if cost < math.inf:
            heapq.heappush(ready, (cost, current, index))

    for current in component:
        for index, node in enumerate(problem.classes[current]):
            if inside := members.intersection(node[1]):
                for child in inside:
                    waiting[child].append((current, index))
            else:
                offer(current, index)
    while ready:
        cost, current, index = heapq.heappop(ready)
        if selection[current] == UNCHOSEN:
            selection[current], share[current] = index, min(cost / users.get(current, 1), _HUGE)
            for user in waiting[current]:
                if selection[user[0]] == UNCHOSEN:
                    offer(*user)
