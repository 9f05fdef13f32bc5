"""Greedy DAG extraction: each class takes the node for which everything below it, counted once, costs least.

It sees sharing inside one expression, but not between two. Its time is quadratic in the depth of the graph.
"""

import heapq
from collections import defaultdict

from ..problem import UNCHOSEN, Problem, Selection


def extract_greedy(problem: Problem) -> Selection:
    """Settles the cheapest class first, and so only from classes that were settled before it."""
    classes = problem.classes
    selection = [UNCHOSEN] * len(classes)
    below: dict[int, set[int]] = {}  # the classes with a cost that a settled one needs, itself included
    total = [0.0] * len(classes)
    users: dict[int, list[tuple[int, int]]] = defaultdict(list)
    ready: list[tuple[float, int, int]] = []
    for current in (each for component in problem.components for each in component):
        for index, (cost, children) in enumerate(classes[current]):
            for child in children:
                users[child].append((current, index))
            if not children:
                heapq.heappush(ready, (cost, current, index))
    unsettled_users = {child: len(nodes) for child, nodes in users.items()}

    def price(cost: float, children: tuple[int, ...]) -> float:
        largest = max(children, key=lambda child: len(below[child]))
        others = set[int]().union(*(below[child] - below[largest] for child in children if child != largest))
        return cost + total[largest] + sum(classes[each][selection[each]].cost for each in others)

    while ready:
        cost, current, index = heapq.heappop(ready)
        if selection[current] != UNCHOSEN:
            continue
        selection[current], total[current] = index, cost
        own, children = classes[current][index]
        below[current] = set([current] if own else []).union(*(below[child] for child in children))
        for user, at in users.get(current, ()):
            if selection[user] == UNCHOSEN and all(selection[each] != UNCHOSEN for each in classes[user][at].children):
                heapq.heappush(ready, (price(*classes[user][at]), user, at))
        for child in (child for node in classes[current] for child in node.children):
            unsettled_users[child] -= 1
            if not unsettled_users[child]:
                below.pop(child, None)
    return selection
