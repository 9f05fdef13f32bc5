"""Local search on the true cost, in which what is shared is paid for once. Reference counts price each move."""

import math
from collections.abc import Sequence

from ..problem import UNCHOSEN, Problem, Selection
from .area_flow import extract_shared

_MOST_SWEEPS = 3
_MOST_EVICTED_USERS = 8
_MOST_CYCLE_STEPS = 200
_GAIN = 1e-9


def extract_local(problem: Problem) -> Selection:
    selection = extract_shared(problem)
    if all(selection[root] != UNCHOSEN for root in problem.roots):
        search = _LocalSearch(problem, selection)
        for _ in range(_MOST_SWEEPS):
            if not search.switch_each() | search.evict_each():
                break
    return selection


class _LocalSearch:
    """Changes `selection` in place. Unused classes must have a node too, if they can, and none may be on a cycle."""

    def __init__(self, problem: Problem, selection: Selection) -> None:
        self.classes, self.selection = problem.classes, selection
        self.order = [each for component in problem.components for each in component if selection[each] != UNCHOSEN]
        self.cycle = [0] * len(selection)  # the number of its component, if that has a cycle
        for number, component in enumerate(problem.components, start=1):
            if len(component) > 1:
                for each in component:
                    self.cycle[each] = number
        self.extra = [math.inf] * len(selection)  # about what it would cost to start using a class
        self.users = [0] * len(selection)
        self._reference(problem.roots, 1)

    def switch_each(self) -> bool:
        """Gives each class in use its best node, all else being as it is."""
        classes, selection, users, extra = self.classes, self.selection, self.users, self.extra
        improved = False
        for current in self.order:
            nodes = classes[current]
            if not users[current]:
                self._prepare(current)
                continue
            extra[current] = nodes[selection[current]][0]
            if len(nodes) == 1:
                continue
            freed = self._freed_at_most(current)
            for index, (cost, children) in enumerate(nodes):
                for child in children:
                    if not users[child]:
                        cost += self._least_extra(child)
                before = selection[current]
                if index != before and cost < freed - _GAIN and self._can_choose(current, index):
                    change = self._switch(current, index)
                    if change < -_GAIN or self._follow_up(children, change):
                        improved, freed = True, self._freed_at_most(current)
                    else:
                        self._switch(current, before)
        return improved

    def _follow_up(self, children: tuple[int, ...], loss: float) -> bool:
        """Switches a child too, if that makes up for the loss: its node may rest on what only its user kept in use."""
        for child in children:
            if self.users[child] == 1 and len(nodes := self.classes[child]) > 1:
                before, freed = self.selection[child], self._freed_at_most(child)
                for index, node in enumerate(nodes):
                    if index != before and self._estimate(*node) + loss < freed and self._is_acyclic(child, index):
                        if self._switch(child, index) + loss < -_GAIN:
                            return True
                        self._switch(child, before)
        return False

    def evict_each(self) -> bool:
        """Switches all the users of a shared class at once: no single switch would free it."""
        parents: dict[int, list[int]] = {}
        for current in self.order:
            if self.users[current]:
                for child in self._node(current)[1]:
                    parents.setdefault(child, []).append(current)
        improved = False
        for evicted, users in parents.items():
            if 1 < len(users) == self.users[evicted] <= _MOST_EVICTED_USERS and self._node(evicted)[0] > 0:
                improved |= self._evict(evicted, users)
        return improved

    def _evict(self, evicted: int, users: list[int]) -> bool:
        plan = []
        for user in users:
            nodes = enumerate(self.classes[user])
            others = [(self._estimate(*node), index) for index, node in nodes if evicted not in node[1]]
            if not others or min(others)[0] == math.inf:
                return False
            plan.append((user, min(others)[1]))
        change, undo = 0.0, []
        for user, index in plan:
            if self.users[user] and self._is_acyclic(user, index):
                undo.append((user, self.selection[user]))
                change += self._switch(user, index)
        if change < -_GAIN:
            return True
        for user, index in reversed(undo):
            self._switch(user, index)
        return False

    def _prepare(self, current: int) -> None:
        """Gives a class that is not in use the node that would add least."""
        best = self._estimate(*self._node(current))
        for index, node in enumerate(self.classes[current]):
            if (cost := self._estimate(*node)) < best and self._is_acyclic(current, index):
                best, self.selection[current] = cost, index
        self.extra[current] = best

    def _estimate(self, cost: float, children: tuple[int, ...]) -> float:
        for child in children:
            if not self.users[child]:
                cost += self.extra[child] if self.extra[child] < math.inf else self._least_extra(child)
        return cost

    def _least_extra(self, current: int) -> float:
        return math.inf if self.selection[current] == UNCHOSEN else self._node(current)[0]

    def _freed_at_most(self, current: int) -> float:
        """What dropping the node would free; without bound, where finding out would take long."""
        cost, children = self._node(current)
        pending, dropped = list(children), dict[int, int]()
        for _ in range(12):
            if not pending:
                return cost
            child = pending.pop()
            dropped[child] = dropped.get(child, 0) + 1
            if dropped[child] == self.users[child]:
                own, below = self._node(child)
                cost += own
                pending += below
        return math.inf

    def _can_choose(self, current: int, index: int) -> bool:
        """Whether the node makes no cycle, once unused children that depend on this class have switched nodes."""
        if self._is_acyclic(current, index):
            return True
        for child in self.classes[current][index][1]:
            if not self.users[child] and self._reaches((child,), current):
                ranked = sorted((self._estimate(*node), at) for at, node in enumerate(self.classes[child]))
                for cost, at in ranked:
                    below = self.classes[child][at][1]
                    if cost < math.inf and not self._reaches(below, current) and not self._reaches(below, child):
                        self.selection[child] = at
                        break
        return self._is_acyclic(current, index)

    def _is_acyclic(self, current: int, index: int) -> bool:
        return not self._reaches(self.classes[current][index][1], current)

    def _reaches(self, starts: tuple[int, ...], goal: int) -> bool:
        """Conservative: true if the walk gets too long."""
        cycle, number = self.cycle, self.cycle[goal]
        if not number:
            return goal in starts
        pending, seen = list(starts), set[int]()
        while pending:
            current = pending.pop()
            if cycle[current] == number and current not in seen:
                if current == goal or self.selection[current] == UNCHOSEN or len(seen) > _MOST_CYCLE_STEPS:
                    return True
                seen.add(current)
                pending += self._node(current)[1]
        return False

    def _switch(self, current: int, index: int) -> float:
        """Returns the change in cost. Using before dropping keeps what both nodes need out of the walk."""
        old, new = self._node(current), self.classes[current][index]
        self.selection[current] = index
        if not self.users[current]:
            return 0.0
        return new[0] + self._reference(new[1], 1) - old[0] - self._reference(old[1], -1)

    def _reference(self, children: Sequence[int], change: int) -> float:
        """Adds 1 or -1 to their reference counts. Returns the cost of all that comes into use or goes out of it."""
        users, total, pending, threshold = self.users, 0.0, list(children), max(change, 0)
        while pending:
            current = pending.pop()
            users[current] += change
            if users[current] == threshold:
                cost, below = self.classes[current][self.selection[current]]
                total += cost
                pending += below
        return total

    def _node(self, current: int) -> tuple[float, tuple[int, ...]]:
        return self.classes[current][self.selection[current]]
