"""Bottom-up extraction, in which the users of a class share its cost."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence

from ..problem import UNCHOSEN, Problem, Selection


def extract_tree(problem: Problem) -> Selection:
    """Every use pays in full, as if nothing were shared."""
    return extract_by_flow(problem, [1.0] * len(problem.classes))


def extract_shared(problem: Problem) -> Selection:
    """Guesses the number of users from the whole graph, and then again from the first answer."""
    users = [0.0] * len(problem.classes)
    for nodes in problem.classes:
        for child in {child for node in nodes for child in node[1]}:
            users[child] += 1
    first = extract_by_flow(problem, [max(1.0, count) for count in users])
    if any(first[root] == UNCHOSEN for root in problem.roots):
        return first
    actual = [0] * len(users)
    for root in problem.roots:
        actual[root] += 1
    for each in problem.needed(first):
        for child in problem.classes[each][first[each]][1]:
            actual[child] += 1
    second = extract_by_flow(problem, [max(1.0, count) for count in actual])
    return first if first == second else min(first, second, key=problem.cost)


def extract_by_flow(problem: Problem, users: Sequence[float]) -> Selection:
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
            share[current] = min(best / users[current], _HUGE)
    return selection


_HUGE = 1e300  # tree costs can grow exponentially, and must not turn into "impossible"


def _settle_cycle(
    problem: Problem, component: list[int], users: Sequence[float], selection: Selection, share: list[float]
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
            selection[current], share[current] = index, min(cost / users[current], _HUGE)
            for user in waiting[current]:
                if selection[user[0]] == UNCHOSEN:
                    offer(*user)
