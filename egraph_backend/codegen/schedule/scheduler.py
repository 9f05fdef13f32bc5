"""Scheduling a program: first find how few VGPRs it can do with, then spend what that occupancy leaves on latency."""

from collections.abc import Iterator
from itertools import accumulate, chain
from typing import NamedTuple

from ...machine.locations import Temp
from ...machine.machine import Machine, RegisterCounts
from ...machine.specs import Unit
from ..ir.half_swaps import shared_vgprs
from ..ir.liveness import Live, Liveness, analyze_liveness, parts_read, parts_written, scc_liveness
from ..ir.program import Program
from ..ir.register_sets import register_limits
from ..ir.timing import issue_cycles, loop_trips
from .graph import SGPRS, VGPRS, Dag, DagNode, Slot, build_dag, phi_predecessors
from .latency import ListScheduler
from .low_pressure import lowest_pressure_order
from .occupancy import FEW_WAVES, Estimate
from .pairing import pair_up
from .pressure import Pressure
from .rematerialization import Rematerializer, Step
from .speculation import speculate_loads

# Registers that are left to the allocator, which loses some to tuples and alignment.
_SPARE_VGPRS = 2
_SPARE_SGPRS = 16
# Fewer waves are tried at these shares of the most, and taken if they get through the work this much faster.
_FEWER_WAVES = (0.75, FEW_WAVES, 0.5)
_WORTHWHILE = 0.9
# A cramped shader also takes one step if each wave then ends this much sooner: a dispatch may not fill the GPU.
_MUCH_QUICKER = 0.8
_WIDEST_LOAD = 4  # registers


class _Plan(NamedTuple):
    timelines: list[list[tuple[DagNode, int]]]  # by block
    cycles: int  # for one wave
    is_vgpr_limited: bool  # more VGPRs might let more loads rise


class Rival(NamedTuple):
    """An earlier attempt at the same shader, which this one is to have more waves than."""

    estimate: Estimate
    ceiling: float  # the most pressure with which that is likely


def schedule(
    program: Program,
    machine: Machine,
    max_vgprs: int | None = None,
    max_sgprs: int | None = None,
    rival: Rival | None = None,
) -> Estimate | None:
    """In place. It gives up waves only if the rest then stall so much less that it pays.

    Returns None, with nothing reordered, if it cannot beat the rival.
    """
    limit = register_limits(program, machine).at_most(max_vgprs, max_sgprs)
    speculate_loads(program, min(limit.sgprs, machine.sgpr_budget(machine.most_waves)) - _SPARE_SGPRS)
    orders = _low_pressure_orders(program, machine, limit, liveness := analyze_liveness(program))
    if _rematerialize(program, machine, limit, liveness, orders, rival and rival.estimate):
        _free(orders)
        orders = _low_pressure_orders(program, machine, limit, analyze_liveness(program))
    is_hopeless = rival and _peak(orders, VGPRS) > rival.ceiling
    estimate = None if is_hopeless else _reorder(program, machine, orders, limit)
    _free(orders)
    return estimate


def _low_pressure_orders(
    program: Program, machine: Machine, limit: RegisterCounts, liveness: Liveness
) -> list[Pressure]:
    enough = 4 * (min(limit.vgprs, machine.vgpr_budget(machine.most_waves)) - _SPARE_VGPRS)
    old_values = phi_predecessors(program)
    scc_live_out = any(scc_liveness(block.instructions)[0] for block in program.blocks)
    graphs = (
        build_dag(block, machine, _live_slots(live_out), old_values, scc_live_out=scc_live_out)
        for block, live_out in zip(program.blocks, liveness.live_out, strict=True)
    )
    return [lowest_pressure_order(graph, enough, 4 * (limit.sgprs - _SPARE_SGPRS)) for graph in graphs]


def _free(orders: list[Pressure]) -> None:
    for order in orders:
        order.graph.unlink()


def _peak(orders: list[Pressure], file: int) -> int:
    return max(order.peak(file) for order in orders) + 3 >> 2


def _rematerialize(
    program: Program,
    machine: Machine,
    limit: RegisterCounts,
    liveness: Liveness,
    orders: list[Pressure],
    rival: Estimate | None,
) -> bool:
    """Takes the steps up to the last that gains a wave. Returns whether there are any."""
    pressure = _peak(orders, VGPRS)
    if machine.waves(pressure) == machine.waves(1):
        return False
    busy = _busy(program, machine)
    best = rival = rival or Estimate(pressure, machine.waves(pressure), busy=busy)
    sgprs = min(limit.sgprs, machine.sgpr_budget(rival.waves + 1)) - _SPARE_SGPRS - _peak(orders, SGPRS)
    rematerializer = Rematerializer(program, machine, liveness)
    steps: list[Step] = []
    taken = 0
    peaks = [_peak([order], VGPRS) for order in orders]
    for step in chain([Step({}, pressure, 0)], rematerializer.steps(peaks, max(sgprs, 0))):
        steps.append(step)
        added = busy + step.cycles - rival.busy
        waves = machine.waves(step.pressure + 1)
        estimate = rival._replace(waves=waves, cycles=rival.cycles + added, busy=rival.busy + added)
        if estimate.gains_waves_on(best, machine):
            best, taken = estimate, len(steps)
        if waves == machine.waves(1):
            break
    if taken > 1:
        rematerializer.apply(steps[:taken])
    return taken > 1


def _reorder(program: Program, machine: Machine, orders: list[Pressure], limit: RegisterCounts) -> Estimate:
    vgprs, busy = _peak(orders, VGPRS), _busy(program, machine)
    shared = shared_vgprs(program, machine)
    most = machine.waves(min(vgprs, limit.vgprs), min(_peak(orders, SGPRS), limit.sgprs), shared_vgprs=shared)
    lds_waves = machine.waves(1, 0, program.lds_size, program.workgroup_size)

    def limits(waves: int) -> tuple[int, int]:
        budget = limit.at_most(machine.vgpr_budget(waves, shared), machine.sgpr_budget(waves))
        return 4 * (budget.vgprs - _SPARE_VGPRS), 4 * (budget.sgprs - _SPARE_SGPRS)

    best = latest = _plan(program, orders, limits(most))
    estimate = first = Estimate(vgprs, most, best.cycles, busy, lds_waves)
    for share in _FEWER_WAVES:
        waves = max(round(most * share), 1)
        if not latest.is_vgpr_limited or limits(waves)[VGPRS] == limits(most)[VGPRS]:
            break
        latest = _plan(program, [Pressure(order.graph, order.order) for order in orders], limits(waves))
        other = first._replace(waves=waves, cycles=latest.cycles)
        is_quicker = estimate is first and share >= FEW_WAVES and other.cycles < _MUCH_QUICKER * first.cycles
        is_quicker = is_quicker and any(_is_cramped(order.graph, limits(most)[VGPRS]) for order in orders)
        if is_quicker or other.time_per_wave < _WORTHWHILE * estimate.time_per_wave:
            best, estimate = latest, other
        if other.cycles > _WORTHWHILE * first.cycles:
            break
    for block, order, timeline in zip(program.blocks, orders, best.timelines, strict=True):
        nodes = [node for node, _ in timeline]
        if machine.has_dual_issue:
            nodes = pair_up(order.graph, timeline, limits(estimate.waves), machine)
        block.instructions = [instruction for node in nodes for instruction in node.instructions]
    return estimate


def _is_cramped(graph: Dag, limit: int) -> bool:
    """In the order as written, there is room for no more than one load to rise."""
    return Pressure(graph, graph.nodes).peak(VGPRS) + 8 * _WIDEST_LOAD > limit


def _busy(program: Program, machine: Machine) -> int:
    return sum(
        loop_trips(block.loop_depth) * issue_cycles(instruction, machine)
        for block in program.blocks
        for instruction in block.instructions
        if instruction.spec.unit is Unit.VALU
    )


def _plan(program: Program, orders: list[Pressure], limits: tuple[int, int]) -> _Plan:
    pending, timelines, cycles, is_vgpr_limited = _PendingLoads(), [], 0, False
    for block, order in zip(program.blocks, orders, strict=True):
        earliest = pending.earliest(order.order)
        if earliest or any(node.latency for node in order.order):
            timeline = ListScheduler(order, limits, earliest).run()
        else:  # nothing can stall
            timeline = list(zip(order.order, accumulate(node.cycles for node in order.order), strict=True))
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
