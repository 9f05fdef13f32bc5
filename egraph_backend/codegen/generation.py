"""From chosen nodes to a program on registers."""

from ..extract.chosen import Chosen
from ..machine.machine import Machine
from ..options import Options
from ..selection import Selector
from ..translate.skeleton import Skeleton
from .control_flow import lay_out
from .placement import Reach, place
from .regalloc.allocator import Allocation, allocate
from .schedule.scheduler import schedule
from .subgroup.folding import fold_lane_moves
from .subgroup.halves import usable_vgprs


def generate(skeleton: Skeleton, chosen: Chosen, selector: Selector, options: Options) -> Allocation:
    """Moves values out of loops and branches as far as that costs no wave and no spill."""
    machine = selector.book.machine
    has_control_flow = len(skeleton.body) > 1
    best = _attempt(skeleton, chosen, selector, options, Reach.ALL if options.level else Reach.NONE)
    if options.level and has_control_flow:
        for reach in (Reach.SCALARS, Reach.NONE):
            if best.spilled_sgprs or (reach is Reach.SCALARS and waves(best, machine) < _most_waves(best, machine)):
                other = _attempt(skeleton, chosen, selector, options, reach)
                best = min(best, other, key=lambda each: _loss(each, machine))
    return best


def waves(allocation: Allocation, machine: Machine) -> int:
    program = allocation.program
    return machine.waves(allocation.vgprs, allocation.sgprs, program.lds_size, program.workgroup_size)


def _most_waves(allocation: Allocation, machine: Machine) -> int:
    return machine.waves(1, 0, allocation.program.lds_size, allocation.program.workgroup_size)


def _loss(allocation: Allocation, machine: Machine) -> tuple[int, ...]:
    return allocation.spilled_vgprs, -waves(allocation, machine), allocation.spilled_sgprs


def _attempt(skeleton: Skeleton, chosen: Chosen, selector: Selector, options: Options, reach: Reach) -> Allocation:
    machine = selector.book.machine
    program = lay_out(skeleton, chosen, place(skeleton, chosen, reach), selector)
    fold_lane_moves(program, machine)
    if options.level:
        schedule(program, machine, max_vgprs=options.max_vgprs)
    most_vgprs = min(usable_vgprs(program, machine), options.max_vgprs or machine.vgprs)
    return allocate(program, machine, most_vgprs, options.max_sgprs, options.verify)
