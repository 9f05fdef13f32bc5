"""Scheduling a program: first find how few VGPRs it can do with, then spend what that occupancy leaves on latency."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ...machine.locations import Temp
from ...machine.machine import Machine, RegisterCounts
from ..ir.dual_issue import has_dual_issue
from ..ir.liveness import Live, analyze_liveness, parts_read, parts_written, scc_liveness
from ..ir.program import Block, Program
from ..ir.register_sets import register_limits
from ..ir.timing import loop_trips
from .graph import SGPRS, VGPRS, Dag, DagNode, Slot, build_dag, phi_predecessors
from .latency import ListScheduler
from .low_pressure import lowest_pressure_order
from .pairing import pair_up
from .pressure import Pressure

# Registers that are left to the allocator, which loses some to tuples and alignment.
_SPARE_VGPRS = 2
_SPARE_SGPRS = 16
# Fewer waves are tried at these shares of the most, and taken if they get through the work this much faster.
_FEWER_WAVES = (0.75, 0.5)
_WORTHWHILE = 0.9
_WIDEST_LOAD = 4  # registers


class _Plan(NamedTuple):
    timelines: list[list[tuple[DagNode, int]]]  # by block
    cycles: int  # for one wave
    is_vgpr_limited: bool  # more VGPRs might let more loads rise


def schedule(
    program: Program,
    machine: Machine,
    max_vgprs: int | None = None,
    max_sgprs: int | None = None,
    ceiling: float = math.inf,
) -> int:
    """Reorders each block in place. It gives up waves only if the rest then stall so much less that it pays.

    Returns an estimate of the fewest VGPRs that will do. Once that passes `ceiling`, it stops with nothing reordered.
    """
    limit = register_limits(program, machine).at_most(max_vgprs, max_sgprs)
    enough = 4 * (min(limit.vgprs, machine.vgpr_budget(machine.most_waves)) - _SPARE_VGPRS)
    orders: dict[int, Pressure] = {}
    vgprs = 0
    for block, graph in _graphs(program, machine):
        order = orders[block.index] = lowest_pressure_order(graph, enough, 4 * (limit.sgprs - _SPARE_SGPRS))
        vgprs = max(vgprs, order.peak(VGPRS) + 3 >> 2)
        if vgprs > ceiling:
            break
    else:
        _reorder(program, machine, [orders[block.index] for block in program.blocks], limit)
    for order in orders.values():
        order.graph.unlink()
    return vgprs


def _reorder(program: Program, machine: Machine, orders: list[Pressure], limit: RegisterCounts) -> None:
    vgprs, sgprs = (max(order.peak(file) for order in orders) + 3 >> 2 for file in (VGPRS, SGPRS))
    most = machine.waves(min(vgprs, limit.vgprs), min(sgprs, limit.sgprs))
    lds_waves = machine.waves(1, 0, program.lds_size, program.workgroup_size)

    def limits(waves: int) -> tuple[int, int]:
        budget = limit.at_most(machine.vgpr_budget(waves), machine.sgpr_budget(waves))
        return 4 * (budget.vgprs - _SPARE_VGPRS), 4 * (budget.sgprs - _SPARE_SGPRS)

    best = latest = _plan(program, orders, limits(most))
    best_waves = most
    for waves in (max(round(most * share), 1) for share in _FEWER_WAVES):
        if not latest.is_vgpr_limited or limits(waves)[VGPRS] == limits(most)[VGPRS]:
            break
        fresh = [Pressure(order.graph, order.order) for order in orders]
        latest = _plan(program, fresh, limits(waves))
        if latest.cycles * min(best_waves, lds_waves) < _WORTHWHILE * best.cycles * min(waves, lds_waves):
            best, best_waves = latest, waves
    for block, order, timeline in zip(program.blocks, orders, best.timelines, strict=True):
        nodes = [node for node, _ in timeline]
        if has_dual_issue(machine):
            nodes = pair_up(order.graph, timeline, limits(best_waves), machine)
        block.instructions = [instruction for node in nodes for instruction in node.instructions]


def _graphs(program: Program, machine: Machine) -> Iterator[tuple[Block, Dag]]:
    """The blocks with the most live values come first: they are the likeliest to pass a ceiling."""
    old_values = phi_predecessors(program)
    scc_live_out = any(scc_liveness(block.instructions)[0] for block in program.blocks)
    live_out = analyze_liveness(program).live_out
    for block in sorted(program.blocks, key=lambda block: -len(live_out[block.index])):
        live = _live_slots(live_out[block.index])
        yield block, build_dag(block, machine, live, old_values, scc_live_out=scc_live_out)


def _plan(program: Program, orders: list[Pressure], limits: tuple[int, int]) -> _Plan:
    pending, timelines, cycles, is_vgpr_limited = _PendingLoads(), [], 0, False
    for block, order in zip(program.blocks, orders, strict=True):
        timeline = ListScheduler(order, limits, pending.earliest(order.order)).run()
        pending.advance(timeline)
        timelines.append(timeline)
        cycles += loop_trips(block.loop_depth) * timeline[-1][1]
        has_loads = any(node.load for node in order.order)
        is_vgpr_limited |= has_loads and order.peak(VGPRS) + 4 * _WIDEST_LOAD > limits[VGPRS]
    return _Plan(timelines, cycles, is_vgpr_limited)


class _PendingLoads:
    """Remembers, from block to block in layout order, which loads are still under way."""

    def __init__(self) -> None:
        self._arrivals: dict[Temp, int] = {}

    def earliest(self, nodes: list[DagNode]) -> dict[DagNode, int]:
        return {
            node: self._arrivals[part.temp]
            for node in (nodes[1:] if self._arrivals else ())
            for instruction in node.instructions
            for part in parts_read(instruction)
            if part.temp in self._arrivals
        }

    def advance(self, timeline: list[tuple[DagNode, int]]) -> None:
        for node, time in timeline:
            for instruction in node.instructions if node.load else ():
                self._arrivals.update({part.temp: time + node.latency for part in parts_written(instruction)})
        end = timeline[-1][1]
        self._arrivals = {temp: time - end for temp, time in self._arrivals.items() if time > end}


def _live_slots(live: Live) -> Iterator[Slot]:
    for temp, mask in live.items():
        for index in range(temp.size + 3 >> 2):
            if mask >> 4 * index & 15:
                yield temp, index
