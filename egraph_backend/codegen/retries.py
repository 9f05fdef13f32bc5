"""When to generate code again. The first attempt spends registers on fewer instructions; a later one hoists less, and
is kept if that gains a wave or saves a spill."""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ..extract.chosen import Chosen
from ..extract.selector import Selector
from ..translate.skeleton import Skeleton
from .ir.program import Program
from .lower.placement import Reach
from .regalloc.allocator import Allocation


class Attempt(NamedTuple):
    chosen: Chosen
    reach: Reach
    ceiling: float = math.inf  # it is given up if the scheduler finds the pressure higher


class Outcome(NamedTuple):
    allocation: Allocation
    chosen: Chosen
    pressure: int  # in VGPRs, by the scheduler's estimate
    outline: Hashable


class Retries:
    def __init__(self, skeleton: Skeleton, selector: Selector, level: int) -> None:
        self._skeleton, self._selector, self._level = skeleton, selector, level
        self._machine = selector.book.machine
        self.outcomes: list[Outcome] = []

    def attempts(self, chosen: Chosen) -> Iterator[Attempt]:
        """Each depends on the outcomes so far."""
        yield Attempt(chosen, Reach.ALL if self._level else Reach.NONE)
        reach = Reach.SCALARS
        if self._level and len(self._skeleton.body) > 1:  # in straight-line code, nothing has anywhere to move
            if self._lack_vgprs() and not self.best.allocation.spilled_sgprs:
                yield Attempt(chosen, reach, self._promising_pressure())
            if self.best.allocation.spilled_sgprs:
                reach = Reach.NONE
                yield Attempt(chosen, reach)
        if self._level > 1 and self._lack_vgprs():
            leaner = self._selector.extract_low_pressure(self._skeleton, chosen)
            yield Attempt(leaner, reach, self._promising_pressure())

    def has_spilled(self, outline: Hashable) -> bool:
        """Spilling is slow, and hoisting less often changes nothing."""
        return any(each.allocation.spilled_vgprs and each.outline == outline for each in self.outcomes)

    @property
    def best(self) -> Outcome:
        """Of equals the first, which hoisted most."""
        return min(self.outcomes, key=self._loss)

    def _lack_vgprs(self) -> bool:
        allocation, machine = self.best.allocation, self._machine
        return allocation.spilled_vgprs > 0 or machine.waves(allocation.vgprs) < machine.waves(1)

    def _promising_pressure(self) -> float:
        """The most with which another attempt is worth finishing.

        As it is an estimate, half the way to one more wave will do, unless an attempt has already failed with that.
        """
        best, machine = self.best, self._machine
        if best.allocation.spilled_vgprs:
            return math.inf
        excess = best.allocation.vgprs - machine.vgpr_budget(machine.waves(best.allocation.vgprs) + 1)
        return min([best.pressure - excess // 2, *(each.pressure - 1 for each in self.outcomes if each is not best)])

    def _loss(self, outcome: Outcome) -> tuple[int, ...]:
        allocation = outcome.allocation
        return allocation.spilled_vgprs, -self._machine.waves(allocation.vgprs), allocation.spilled_sgprs


def outline_of(program: Program, pressure: int) -> Hashable:
    return pressure, *(tuple(each.spec for each in block.instructions) for block in program.blocks)
