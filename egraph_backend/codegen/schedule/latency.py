"""Hiding latency in a block, within a budget of registers.

The base order is issued against a clock, and is left for two reasons. A load whose result will soon be needed is
taken early, with whatever computes its address and with the loads that can share its clause. And when the next node
would stall, later ones that would not are taken to fill the time.
"""

from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from itertools import accumulate

from attrs import define, field

from ...machine.specs import Unit
from .graph import SGPRS, VGPRS, DagNode
from .pressure import Pressure

_LONGEST_CLAUSE = 8
# Bounds on the work for each step.
_MOST_ANCESTORS = 48
_FARTHEST_MOVE = 1024
_MOST_REFUSED_FILLERS = 12
_RETRY_AFTER = 4  # nodes


@define
class _LoadQueue:
    """The loads of one unit that depend on no unissued load. Entries end in the position of the node."""

    blocked: list[tuple[int, int]] = field(factory=list)  # by the time when their inputs are there
    possible: list[tuple[int, int]] = field(factory=list)  # by deadline
    retry_at: int = 0


class ListScheduler:
    def __init__(self, pressure: Pressure, limits: Sequence[int], earliest: Mapping[DagNode, int]) -> None:
        """`earliest` is for the users of results of earlier blocks."""
        self._pressure = pressure
        self._limits = limits
        self._order = order = pressure.order
        self._result: list[tuple[DagNode, int]] = []
        self._now = 0
        self._work = 0  # the time so far, without stalls
        self._deadline = _deadlines(order)
        self._missing = {node: len(node.before) for node in order}
        self._ready_at = {node: earliest.get(node, 0) for node in order}
        # The same two, but as if all that is no load took no time and had been issued.
        self._locks = dict(self._missing)
        self._unlocked_at = dict(self._ready_at)
        self._queues = {unit: _LoadQueue() for unit in (Unit.SMEM, Unit.VMEM, Unit.LDS)}
        self._stalling: list[tuple[int, int]] = []  # fillers, by the time when they are ready
        self._fillers: list[int] = []
        self._refused: list[int] = []
        # Fillers leave room for the vector loads to come, which have far more to gain from it.
        self._reserved = sum(_vector_load_size(node) for node in order)

    def run(self) -> list[tuple[DagNode, int]]:
        """The new order, with the time when each node has been issued."""
        order, pressure = self._order, self._pressure
        self._issue(order[0])
        if not order[0].load:
            self._unlock_successors(order[0], 0)
        while pressure.frontier < len(order):
            node = order[pressure.frontier]
            stalls = self._ready_at[node] > self._now
            if self._hoist_loads(urgently=stalls or node.load is not None):
                continue
            if not stalls:
                self._issue(node)
            elif not self._fill():
                self._stall(self._ready_at[node])
        return self._result

    def _issue(self, node: DagNode) -> None:
        self._now = max(self._now, self._ready_at[node]) + node.cycles
        self._work += node.cycles
        self._result.append((node, self._now))
        self._pressure.issue(node)
        arrival = self._now + node.latency
        for successor in node.after:
            if node.latency and node in successor.awaits:
                self._ready_at[successor] = max(self._ready_at[successor], arrival)
            self._missing[successor] -= 1
            if not (self._missing[successor] or successor.load or successor.writes_mask) and successor.cycles:
                heappush(self._stalling, (self._ready_at[successor], self._pressure.position[successor.index]))
        if node.load:
            self._reserved -= _vector_load_size(node)
            self._unlock_successors(node, arrival)

    def _unlock_successors(self, source: DagNode, arrival: int) -> None:
        for successor in source.after:
            if source in successor.awaits:
                self._unlocked_at[successor] = max(self._unlocked_at[successor], arrival)
        unlocked = [source]
        while unlocked:
            node = unlocked.pop()
            time = self._unlocked_at[node]
            for successor in node.after:
                self._unlocked_at[successor] = max(self._unlocked_at[successor], time)
                self._locks[successor] -= 1
                if self._locks[successor]:
                    continue
                if successor.load:
                    entry = self._unlocked_at[successor], self._pressure.position[successor.index]
                    heappush(self._queues[successor.load].blocked, entry)
                else:
                    unlocked.append(successor)

    def _hoist_loads(self, *, urgently: bool) -> bool:
        for queue in self._queues.values():
            while queue.blocked and queue.blocked[0][0] <= self._now:
                position = heappop(queue.blocked)[1]
                heappush(queue.possible, (self._deadline[self._order[position]], position))
            if queue.possible and (urgently or len(self._result) >= queue.retry_at):
                if self._hoist_clause(queue):
                    return True
                queue.retry_at = len(self._result) + _RETRY_AFTER
        return False

    def _hoist_clause(self, queue: _LoadQueue) -> bool:
        clause = self._next_clause(queue)
        while clause:
            loads = [load for load, _ in clause]
            ancestors = [node for _, nodes in clause for node in nodes]
            if self._pressure.hoist(nodes := ancestors + _grouped_by_base(loads), self._limits):
                for node in nodes:
                    self._issue(node)
                return True
            clause = clause[: len(clause) // 2]
        return False

    def _next_clause(self, queue: _LoadQueue) -> list[tuple[DagNode, list[DagNode]]]:
        """The most pressing loads, each with the further nodes that it needs first."""
        clause: list[tuple[DagNode, list[DagNode]]] = []
        taken: list[tuple[int, int]] = []
        seen: set[DagNode] = set()
        while queue.possible and len(taken) < _LONGEST_CLAUSE:
            deadline, position = queue.possible[0]
            load = self._order[position]
            if self._pressure.issued[position]:
                heappop(queue.possible)
                continue
            if deadline > self._work + load.latency * (2 if clause else 1):
                break
            taken.append(heappop(queue.possible))
            if position - self._pressure.frontier <= _FARTHEST_MOVE:
                ancestors = self._unissued_ancestors(load, seen)
                if ancestors is not None:
                    seen.update(ancestors)
                    clause.append((load, ancestors))
        for entry in taken:
            heappush(queue.possible, entry)
        return clause

    def _unissued_ancestors(self, load: DagNode, seen: set[DagNode]) -> list[DagNode] | None:
        """None if there are too many."""
        position, issued = self._pressure.position, self._pressure.issued
        found: set[int] = set()
        stack = [load]
        while stack:
            node = stack.pop()
            if not self._missing[node]:
                continue
            for each in node.before:
                at = position[each.index]
                if not (issued[at] or at in found or each in seen):
                    found.add(at)
                    stack.append(each)
                    if len(found) + len(seen) > _MOST_ANCESTORS:
                        return None
        return [self._order[at] for at in sorted(found)]

    def _fill(self) -> bool:
        pressure = self._pressure
        while self._stalling and self._stalling[0][0] <= self._now:
            heappush(self._fillers, heappop(self._stalling)[1])
        limits = self._limits[VGPRS] - self._reserved, self._limits[SGPRS]
        refusals = 0
        while self._fillers and refusals < _MOST_REFUSED_FILLERS:
            if self._fillers[0] - pressure.frontier > _FARTHEST_MOVE:
                break
            position = heappop(self._fillers)
            if pressure.issued[position]:
                continue
            if pressure.hoist([self._order[position]], limits):
                self._issue(self._order[position])
                return True
            self._refused.append(position)
            refusals += 1
        return False

    def _stall(self, until: int) -> None:
        """Lets time pass, up to the next moment when something new can be issued."""
        heaps = [self._stalling, *(queue.blocked for queue in self._queues.values())]
        self._now = min([until, *(heap[0][0] for heap in heaps if heap)])
        if self._now == until:
            for position in self._refused:
                heappush(self._fillers, position)
            self._refused.clear()


def _deadlines(order: list[DagNode]) -> dict[DagNode, int]:
    """How much work may precede each node, if the base order is to run without a stall."""
    deadline = dict(zip(order, accumulate((node.cycles for node in order), initial=0), strict=False))
    end = deadline[order[-1]]
    for node in reversed(order):
        if node.load and any(value.live_out for value in node.defines):
            deadline[node] = min(deadline[node], end - node.latency)
        for earlier in node.before:
            deadline[earlier] = min(deadline[earlier], deadline[node])
        for earlier in node.awaits:
            deadline[earlier] = min(deadline[earlier], deadline[node] - earlier.latency)
    return deadline


def _vector_load_size(node: DagNode) -> int:
    return sum(value.size for value in node.defines) if node.load is Unit.VMEM else 0


def _grouped_by_base(loads: list[DagNode]) -> list[DagNode]:
    """Buffer loads share a clause if they share a descriptor."""
    groups: dict[object, list[DagNode]] = {}
    for load in loads:
        first = load.instructions[0]
        groups.setdefault(first.operands[0].source if "buffer" in first.spec.name else None, []).append(load)
    return [load for group in groups.values() for load in group]
