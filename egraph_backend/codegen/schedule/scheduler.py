"""Scheduling a program: first find how few VGPRs it can do with, then spend what that occupancy leaves on latency."""

from collections.abc import Iterator

from ...machine.locations import Temp
from ...machine.machine import Machine
from ...machine.program import Block, Program
from ..liveness import Live, analyze_liveness, parts_read, parts_written
from .graph import SGPRS, VGPRS, Node, Slot, build_graph, phi_predecessors, reads_scc, writes_scc
from .latency import hide_latency
from .low_pressure import lowest_pressure_order
from .pressure import Pressure

# Registers that are left to the allocator, which loses some to tuples and alignment.
_SPARE_VGPRS = 2
_SPARE_SGPRS = 16


def schedule(program: Program, machine: Machine, *, max_vgprs: int | None = None, thorough: bool = True) -> None:
    """Reorders each block in place.

    Loads are moved up only as far as `max_vgprs` allows, by default the most that cost no wave. Without `thorough`,
    no order is looked for that needs fewer registers than the given one.
    """
    liveness = analyze_liveness(program)
    old_values = phi_predecessors(program)
    scc_live_out = any(map(_inherits_scc, program.blocks))
    graphs = [
        build_graph(block, machine, _live_slots(live), old_values, scc_live_out=scc_live_out)
        for block, live in zip(program.blocks, liveness.live_out, strict=True)
    ]
    sgpr_limit = 4 * (machine.sgprs - _SPARE_SGPRS)
    enough = 4 * (machine.vgpr_budget(machine.most_waves) - _SPARE_VGPRS)
    orders = [
        lowest_pressure_order(graph, enough, sgpr_limit) if thorough else Pressure(graph, graph.nodes)
        for graph in graphs
    ]
    needed = -(-max(order.peak(VGPRS) for order in orders) // 4)
    needed_sgprs = max(order.peak(SGPRS) for order in orders) // 4
    waves = machine.waves(min(needed, machine.vgprs), min(needed_sgprs, machine.sgprs))
    vgprs = min(max_vgprs or machine.vgprs, machine.vgpr_budget(waves))
    sgprs = machine.sgpr_budget(waves)
    limits = 4 * (vgprs - _SPARE_VGPRS), 4 * (sgprs - _SPARE_SGPRS)
    clock = _Clock()
    for block, order in zip(program.blocks, orders, strict=True):
        timeline = hide_latency(order, limits, clock.earliest(order.order))
        clock.advance(timeline)
        block.instructions = [instruction for node, _ in timeline for instruction in node.instructions]


class _Clock:
    """Remembers, from block to block in layout order, which loads are still under way."""

    def __init__(self) -> None:
        self._arrivals: dict[Temp, int] = {}

    def earliest(self, nodes: list[Node]) -> dict[Node, int]:
        return {
            node: self._arrivals[part.temp]
            for node in (nodes[1:] if self._arrivals else ())
            for instruction in node.instructions
            for part in parts_read(instruction)
            if part.temp in self._arrivals
        }

    def advance(self, timeline: list[tuple[Node, int]]) -> None:
        for node, time in timeline:
            for instruction in node.instructions if node.load else ():
                self._arrivals.update({part.temp: time + node.latency for part in parts_written(instruction)})
        end = timeline[-1][1]
        self._arrivals = {temp: time - end for temp, time in self._arrivals.items() if time > end}


def _live_slots(live: Live) -> Iterator[Slot]:
    for temp, mask in live.items():
        yield from ((temp, index) for index in range(-(-temp.size // 4)) if mask >> 4 * index & 15)


def _inherits_scc(block: Block) -> bool:
    first = next((each for each in block.instructions if reads_scc(each) or writes_scc(each)), None)
    return first is not None and reads_scc(first)
