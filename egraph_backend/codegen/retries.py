"""When to generate code again. The first attempt spends registers on fewer instructions; a later one hoists less, and
is kept if that saves a spill, or gains a wave that is worth what it costs."""

from collections.abc import Hashable, Iterator
from functools import reduce
from typing import NamedTuple

from ..extract.chosen import Chosen
from ..extract.selector import Selector
from ..translate.skeleton import Skeleton
from .ir.program import Program
from .lower.placement import Reach
from .regalloc.allocator import Allocation
from .schedule.occupancy import Estimate
from .schedule.scheduler import Rival


class Attempt(NamedTuple):
    chosen: Chosen
    reach: Reach
    rival: Rival | None = None


class Outcome(NamedTuple):
    allocation: Allocation
    chosen: Chosen
    estimate: Estimate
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
                yield Attempt(chosen, reach, self._rival())
            if self.best.allocation.spilled_sgprs:
                reach = Reach.NONE
                yield Attempt(chosen, reach)
        if self._level > 1 and self._lack_vgprs() and self._may_extract_again():
            leaner = self._selector.extract_low_pressure(self._skeleton, chosen)
            yield Attempt(leaner, reach, self._rival())

    def has_spilled(self, outline: Hashable) -> bool:
        """Spilling is slow, and hoisting less often changes nothing."""
        return any(each.allocation.spilled_vgprs and each.outline == outline for each in self.outcomes)

    @property
    def best(self) -> Outcome:
        """Of equals the first, which hoisted most."""
        return reduce(lambda old, new: new if self._is_better(new, old) else old, self.outcomes)

    def _lack_vgprs(self) -> bool:
        allocation, machine = self.best.allocation, self._machine
        return allocation.spilled_vgprs > 0 or machine.waves(allocation.vgprs) < machine.waves(1)

    def _may_extract_again(self) -> bool:
        """Extracting again is slow, and seldom frees more than an eighth of the registers."""
        estimate = self._estimate(best := self.best)
        if best.allocation.spilled_vgprs or estimate.has_few_waves(self._machine):
            return True
        return estimate.waits_for_waves and 8 * self._excess() <= best.allocation.vgprs

    def _excess(self) -> int:
        """The VGPRs that stand in the way of one more wave."""
        vgprs = self.best.allocation.vgprs
        return vgprs - self._machine.vgpr_budget(self._machine.waves(vgprs) + 1)

    def _rival(self) -> Rival | None:
        """As the pressure is an estimate, half the way to one more wave will do, unless that has already failed."""
        if (best := self.best).allocation.spilled_vgprs:
            return None
        estimate = self._estimate(best)
        failed = (each.estimate.pressure - 1 for each in self.outcomes if each is not best)
        return Rival(estimate, min([estimate.pressure - self._excess() // 2, *failed]))

    def _estimate(self, outcome: Outcome) -> Estimate:
        return outcome.estimate._replace(waves=self._machine.waves(outcome.allocation.vgprs))

    def _is_better(self, new: Outcome, old: Outcome) -> bool:
        ours, theirs = new.allocation, old.allocation
        if ours.spilled_vgprs != theirs.spilled_vgprs:
            return ours.spilled_vgprs < theirs.spilled_vgprs
        if self._estimate(new).waves == self._estimate(old).waves:
            return ours.spilled_sgprs < theirs.spilled_sgprs
        return self._estimate(new).gains_waves_on(self._estimate(old), self._machine)


def outline_of(program: Program, estimate: Estimate) -> Hashable:
    return estimate.pressure, *(tuple(each.spec for each in block.instructions) for block in program.blocks)
