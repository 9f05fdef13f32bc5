"""From chosen nodes to a program on registers."""

import math
from typing import NamedTuple

from ..extract.chosen import Chosen
from ..machine.machine import Machine
from ..options import Options
from ..selection import Selector
from ..translate.skeleton import Skeleton
from .control_flow import lay_out
from .narrowing import narrow_results
from .placement import Reach, place
from .regalloc.allocator import Allocation, allocate
from .schedule.scheduler import schedule
from .subgroup.folding import fold_lane_moves
from .subgroup.halves import usable_vgprs


class _Attempt(NamedTuple):
    allocation: Allocation
    chosen: Chosen
    pressure: int  # in VGPRs, by the scheduler's estimate


def generate(skeleton: Skeleton, chosen: Chosen, selector: Selector, options: Options) -> tuple[Allocation, Chosen]:
    """Spends registers on fewer instructions, unless holding back gains a wave or saves a spill."""
    machine, has_control_flow = selector.book.machine, len(skeleton.body) > 1

    def loss(attempt: _Attempt) -> tuple[int, ...]:
        allocation = attempt.allocation
        return allocation.spilled_vgprs, -machine.waves(allocation.vgprs), allocation.spilled_sgprs

    def lacks_vgprs(attempt: _Attempt) -> bool:
        return attempt.allocation.spilled_vgprs > 0 or machine.waves(attempt.allocation.vgprs) < machine.waves(1)

    def retried(attempt: _Attempt, nodes: Chosen, reach: Reach, ceiling: float = math.inf) -> _Attempt:
        return min(attempt, _attempt(skeleton, nodes, selector, options, reach, ceiling) or attempt, key=loss)

    best = _attempt(skeleton, chosen, selector, options, Reach.ALL if options.level else Reach.NONE)
    assert best
    if options.level and has_control_flow and lacks_vgprs(best):
        best = retried(best, chosen, Reach.SCALARS, _promising_pressure(best, machine))
    if options.level > 1 and lacks_vgprs(best):
        sparing = selector.extract_sparingly(skeleton, chosen)
        best = retried(best, sparing, Reach.SCALARS, _promising_pressure(best, machine))
    if options.level and has_control_flow and best.allocation.spilled_sgprs:
        best = retried(best, best.chosen, Reach.NONE)
    return best.allocation, best.chosen


def waves(allocation: Allocation, machine: Machine) -> int:
    program = allocation.program
    return machine.waves(allocation.vgprs, allocation.sgprs, program.lds_size, program.workgroup_size)


def _promising_pressure(rival: _Attempt, machine: Machine) -> float:
    """The most with which another attempt is worth finishing. As it is an estimate, half the way will do."""
    if rival.allocation.spilled_vgprs:
        return math.inf
    vgprs = rival.allocation.vgprs
    excess = vgprs - machine.vgpr_budget(machine.waves(vgprs) + 1)
    return rival.pressure - excess // 2


def _attempt(
    skeleton: Skeleton, chosen: Chosen, selector: Selector, options: Options, reach: Reach, ceiling: float = math.inf
) -> _Attempt | None:
    """None if the pressure is above `ceiling`."""
    machine, pressure = selector.book.machine, 0
    program = lay_out(skeleton, chosen, place(skeleton, chosen, reach), selector)
    fold_lane_moves(program, machine)
    if options.level:
        narrow_results(program, machine)
        pressure = schedule(program, machine, max_vgprs=options.max_vgprs, ceiling=ceiling)
        if pressure > ceiling:
            return None
    most_vgprs = min(usable_vgprs(program, machine), options.max_vgprs or machine.vgprs)
    return _Attempt(allocate(program, machine, most_vgprs, options.max_sgprs, options.verify), chosen, pressure)
