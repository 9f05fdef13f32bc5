"""Puts instructions that can be issued as one VOPD pair side by side, so that the allocator can give them the banks."""

from collections.abc import Sequence

from ...machine.locations import Part
from ...machine.machine import Machine
from ...machine.vopd import Half
from ..ir.dual_issue import possible_halves
from ..ir.liveness import parts_read
from ..ir.timing import is_access
from .graph import Dag, DagNode
from .pressure import Pressure

_WINDOW = 48  # nodes
_MOST_ANCESTORS = 8


def pair_up(graph: Dag, timeline: list[tuple[DagNode, int]], limits: Sequence[int], machine: Machine) -> list[DagNode]:
    """A partner rises with what it needs, but not to where it would wait for a load."""
    return _Pairing(graph, timeline, limits, machine).run()


class _Pairing:
    def __init__(
        self, graph: Dag, timeline: list[tuple[DagNode, int]], limits: Sequence[int], machine: Machine
    ) -> None:
        self._times = dict(timeline)
        self._order = list(self._times)
        self._pressure = Pressure(graph, self._order)
        self._limits = limits
        self._halves = {node: half for node in self._order[1:-1] if (half := _half_of(node, machine))}
        self._result: dict[DagNode, None] = {}

    def run(self) -> list[DagNode]:
        while self._pressure.frontier < len(self._order):
            node = self._order[self._pressure.frontier]
            if not (node in self._halves and self._pair(node, _MOST_ANCESTORS)):
                self._issue(node)
        return list(self._result)

    def _issue(self, node: DagNode) -> None:
        self._result[node] = None
        self._pressure.issue(node)

    def _pair(self, node: DagNode, most_ancestors: int) -> bool:
        for partner in self._candidates(node):
            ancestors = self._ancestors(partner, node, most_ancestors)
            if ancestors is None:
                continue
            del self._halves[node], self._halves[partner]
            for each in ancestors:
                if each in self._result or (each in self._halves and self._pair(each, 0)):
                    continue
                if not self._take([each]):
                    return False
            return self._take([node, partner] if len(partner.instructions) == 1 else [partner, node])
        return False

    def _take(self, nodes: list[DagNode]) -> bool:
        if not self._pressure.hoist(nodes, self._limits):
            return False
        for node in nodes:
            self._issue(node)
        return True

    def _candidates(self, node: DagNode) -> list[DagNode]:
        """Those that can only be a second half come first: they have fewer chances."""
        half, start = self._halves[node], self._pressure.frontier
        result = half.instruction.results[0].target
        assert isinstance(result, Part)
        found = [
            each
            for each in self._order[start : start + _WINDOW]
            if each in self._halves and each is not node and each not in self._result
            if half.goes_with(self._halves[each])
            if len(each.instructions) == 1 or (len(node.instructions) == 1 and node not in each.before)
            if all(part.temp is not result.temp for part in parts_read(each.instructions[-1]))
        ]
        return sorted(found, key=lambda each: self._halves[each].can_lead)

    def _ancestors(self, partner: DagNode, node: DagNode, most: int) -> list[DagNode] | None:
        """What is yet to be issued before the two, or None if that cannot be done now."""
        now = self._times[self._order[self._pressure.frontier]]
        found: set[DagNode] = set()
        stack = [partner]
        while stack:
            later = stack.pop()
            if any(each.load and self._times[each] + each.latency > now for each in later.awaits):
                return None
            for each in later.before:
                if each in self._result or each in found or (each is node and later is partner):
                    continue
                if each is node or len(found) == most or any(map(is_access, each.instructions)) or not each.defines:
                    return None
                found.add(each)
                stack.append(each)
        return sorted(found, key=lambda each: self._pressure.position[each.index])


def _half_of(node: DagNode, machine: Machine) -> Half | None:
    """Of its last instruction. One that accumulates needs an addend that nothing else reads."""
    for half in possible_halves(node.instructions[-1], machine) if node.instructions else ():
        form = half.instruction.form
        if form and (form.results[0].tied is None or any(len(each.users) + each.live_out == 1 for each in node.uses)):
            return half
    return None
