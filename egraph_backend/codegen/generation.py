"""From chosen nodes to a program on registers."""

import math
from collections.abc import Hashable
from typing import NamedTuple

from ..extract.chosen import Chosen
from ..options import Options
from ..selection import Selector
from ..translate.skeleton import Skeleton
from .control_flow import lay_out
from .narrowing import narrow_results
from .placement import Reach, place
from .regalloc.allocator import Allocation, allocate
from .schedule.scheduler import schedule
from .subgroup.folding import fold_lane_moves


class _Attempt(NamedTuple):
    allocation: Allocation
    chosen: Chosen
    pressure: int  # in VGPRs, by the scheduler's estimate


def generate(skeleton: Skeleton, chosen: Chosen, selector: Selector, options: Options) -> tuple[Allocation, Chosen]:
    """Spends registers on fewer instructions, unless holding back gains a wave or saves a spill."""
    attempts, reach = _Attempts(skeleton, selector, options), Reach.SCALARS
    attempts.make(chosen, Reach.ALL if options.level else Reach.NONE)
    if options.level and len(skeleton.body) > 1:  # in straight-line code, nothing has anywhere to move
        if attempts.lack_vgprs and not attempts.best.allocation.spilled_sgprs:
            attempts.make(chosen, reach, attempts.promising_pressure())
        if attempts.best.allocation.spilled_sgprs:
            reach = Reach.NONE
            attempts.make(chosen, reach)
    if options.level > 1 and attempts.lack_vgprs:
        attempts.make(selector.extract_sparingly(skeleton, chosen), reach, attempts.promising_pressure())
    return attempts.best.allocation, attempts.best.chosen


class _Attempts:
    def __init__(self, skeleton: Skeleton, selector: Selector, options: Options) -> None:
        self._skeleton, self._selector, self._options = skeleton, selector, options
        self._machine = selector.book.machine
        self._finished: list[_Attempt] = []
        self._spilling: set[Hashable] = set()  # spilling is slow, and holding back often changes nothing

    @property
    def best(self) -> _Attempt:
        """Of equals the first, which held back least."""
        return min(self._finished, key=self._loss)

    @property
    def lack_vgprs(self) -> bool:
        allocation, machine = self.best.allocation, self._machine
        return allocation.spilled_vgprs > 0 or machine.waves(allocation.vgprs) < machine.waves(1)

    def make(self, chosen: Chosen, reach: Reach, ceiling: float = math.inf) -> None:
        """Gives up if the pressure is above `ceiling`."""
        skeleton, machine, options, pressure = self._skeleton, self._machine, self._options, 0
        program = lay_out(skeleton, chosen, place(skeleton, chosen, reach), self._selector)
        fold_lane_moves(program, machine)
        if options.level:
            narrow_results(program, machine)
            pressure = schedule(program, machine, options.max_vgprs, options.max_sgprs, ceiling)
        outline = pressure, *(tuple(each.spec for each in block.instructions) for block in program.blocks)
        if pressure <= ceiling and outline not in self._spilling:
            allocation = allocate(program, machine, options.max_vgprs, options.max_sgprs, options.verify)
            self._finished.append(_Attempt(allocation, chosen, pressure))
            if allocation.spilled_vgprs:
                self._spilling.add(outline)

    def promising_pressure(self) -> float:
        """The most with which another attempt is worth finishing.

        As it is an estimate, half the way to one more wave will do, unless an attempt has already failed with that.
        """
        best, machine = self.best, self._machine
        if best.allocation.spilled_vgprs:
            return math.inf
        excess = best.allocation.vgprs - machine.vgpr_budget(machine.waves(best.allocation.vgprs) + 1)
        return min([best.pressure - excess // 2, *(each.pressure - 1 for each in self._finished if each is not best)])

    def _loss(self, attempt: _Attempt) -> tuple[int, ...]:
        allocation = attempt.allocation
        return allocation.spilled_vgprs, -self._machine.waves(allocation.vgprs), allocation.spilled_sgprs
