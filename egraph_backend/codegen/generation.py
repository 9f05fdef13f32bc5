"""From chosen nodes to a program on registers."""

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


def generate(skeleton: Skeleton, chosen: Chosen, selector: Selector, options: Options) -> tuple[Allocation, Chosen]:
    """Spends registers on fewer instructions, unless holding back gains a wave or saves a spill."""
    machine, has_control_flow = selector.book.machine, len(skeleton.body) > 1

    def attempt(nodes: Chosen, reach: Reach) -> tuple[Allocation, Chosen]:
        return _attempt(skeleton, nodes, selector, options, reach), nodes

    def loss(outcome: tuple[Allocation, Chosen]) -> tuple[int, ...]:
        allocation = outcome[0]
        return allocation.spilled_vgprs, -machine.waves(allocation.vgprs), allocation.spilled_sgprs

    def lacks_vgprs() -> bool:
        return best[0].spilled_vgprs > 0 or machine.waves(best[0].vgprs) < machine.waves(1)

    best = attempt(chosen, Reach.ALL if options.level else Reach.NONE)
    if options.level and has_control_flow and lacks_vgprs():
        best = min(best, attempt(chosen, Reach.SCALARS), key=loss)
    if options.level > 1 and lacks_vgprs():
        best = min(best, attempt(selector.extract_sparingly(skeleton, chosen), Reach.SCALARS), key=loss)
    if options.level and has_control_flow and best[0].spilled_sgprs:
        best = min(best, attempt(best[1], Reach.NONE), key=loss)
    return best


def waves(allocation: Allocation, machine: Machine) -> int:
    program = allocation.program
    return machine.waves(allocation.vgprs, allocation.sgprs, program.lds_size, program.workgroup_size)


def _attempt(skeleton: Skeleton, chosen: Chosen, selector: Selector, options: Options, reach: Reach) -> Allocation:
    machine = selector.book.machine
    program = lay_out(skeleton, chosen, place(skeleton, chosen, reach), selector)
    fold_lane_moves(program, machine)
    if options.level:
        narrow_results(program, machine)
        schedule(program, machine, max_vgprs=options.max_vgprs)
    most_vgprs = min(usable_vgprs(program, machine), options.max_vgprs or machine.vgprs)
    return allocate(program, machine, most_vgprs, options.max_sgprs, options.verify)
