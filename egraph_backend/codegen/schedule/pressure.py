"""How many bytes of each register file an order of a block needs, and what moving nodes up would change."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from .graph import SGPRS, VGPRS, Dag, DagNode, RegisterDef

_Steps = dict[int, int]  # from each of these gaps on, so many more bytes are live


class Pressure:
    """Follows a base order while it is issued from the top, with some nodes taken ahead of their turn.

    Gap i lies before position i. The figures for the gaps to come assume that all the remaining nodes keep the base
    order, so a schedule that never lets them pass a limit can always be completed within it.
    """

    def __init__(self, graph: Dag, order: list[DagNode]) -> None:
        self.graph = graph
        self.order = order
        self.position = [0] * len(order)
        for position, node in enumerate(order):
            self.position[node.index] = position
        self.issued = [False] * len(order)  # by position
        self.frontier = 0  # the first position that is not issued
        self._end = len(order)
        self._uses: dict[RegisterDef, list[int]] = {}  # positions, ascending; issued ones are dropped lazily
        steps = [[live_through] + [0] * (self._end + 1) for live_through in graph.live_through]
        for value in graph.values:
            uses = [self._end] if value.live_out else sorted([self.position[user.index] for user in value.users])
            self._uses[value] = uses
            steps[value.file][self.position[value.producer.index] + 1 if value.producer else 0] += value.size
            steps[value.file][uses[-1] + 1] -= value.size
        self._live = [list(accumulate(each)) for each in steps]

    def peak(self, file: int) -> int:
        return max(self._live[file])

    def issue(self, node: DagNode) -> None:
        """It must be at the frontier, or have been accepted by `hoist`."""
        self.issued[self.position[node.index]] = True
        while self.frontier < self._end and self.issued[self.frontier]:
            self.frontier += 1

    def hoist(self, nodes: list[DagNode], limits: Sequence[int]) -> bool:
        """Accounts for issuing these nodes next, unless that would raise the pressure somewhere to above a limit."""
        moved = {self.position[node.index] for node in nodes}
        steps: tuple[_Steps, _Steps] = ({}, {})
        last_user: dict[RegisterDef, DagNode] = {}
        for node in nodes:
            for value in node.defines:
                _add(steps[value.file], self.frontier, self.position[node.index] + 1, value.size)
            for value in node.uses:
                last_user[value] = node
        dying: dict[RegisterDef, DagNode] = {}
        for value, user in last_user.items():
            old_end, new_end = self._life_ends(value, moved)
            if new_end < old_end:
                _add(steps[value.file], new_end, old_end, -value.size)
            if new_end == self.frontier:
                dying[value] = user
        if len(nodes) > 1 and not self._fits_meanwhile(nodes, dying, limits):
            return False
        changes = [(file, *span) for file in (VGPRS, SGPRS) for span in _spans(steps[file])]
        for file, start, end, change in changes:
            if change > 0 and max(self._live[file][start:end]) + change > limits[file]:
                return False
        for file, start, end, change in changes:
            self._live[file][start:end] = [size + change for size in self._live[file][start:end]]
        return True

    def _life_ends(self, value: RegisterDef, moved: set[int]) -> tuple[int, int]:
        """The first gap where it is dead, before and after the move."""
        uses = self._uses[value]
        while uses[-1] < self._end and self.issued[uses[-1]]:
            uses.pop()
        for use in reversed(uses):
            if use < self.frontier:
                break
            if use == self._end or not (use in moved or self.issued[use]):
                return uses[-1] + 1, use + 1
        return uses[-1] + 1, self.frontier

    def _fits_meanwhile(self, nodes: list[DagNode], dying: dict[RegisterDef, DagNode], limits: Sequence[int]) -> bool:
        room = [max(0, limit - live[self.frontier]) for limit, live in zip(limits, self._live, strict=True)]
        for node in nodes:
            for value in node.uses:
                if dying.get(value) is node:
                    room[value.file] += value.size
            for value in node.defines:
                room[value.file] -= value.size
            if room[VGPRS] < 0 or room[SGPRS] < 0:
                return False
        return True


def _add(steps: _Steps, start: int, end: int, size: int) -> None:
    steps[start] = steps.get(start, 0) + size
    steps[end] = steps.get(end, 0) - size


def _spans(steps: _Steps) -> list[tuple[int, int, int]]:
    """The stretches of gaps over which the change is constant, and not zero."""
    spans, change = [], 0
    for start, end in pairwise(sorted(steps)):
        change += steps[start]
        if change:
            spans.append((start, end, change))
    return spans
