"""What must hold of the code for as long as the lane keeps to the NIR's path."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from attrs import define, field

from ..differential.symbolic import Symbolic
from ..differential.trace import Event

_EXECUTIONS = 3  # of one instruction, that make claims


class Site(NamedTuple):
    offset: int
    kind: str  # "branch", "address" or "data"
    side: int = 0


class Claim(NamedTuple):
    site: Site
    code: Symbolic
    nir: Sequence[Symbolic]  # it equals one of these
    due: int  # the time in the NIR's run up to which the lane must keep to its path


@define(eq=False)
class Claims:
    made: list[Claim] = field(factory=list)
    _branches: list[Claim] = field(factory=list)  # that are yet to get their time
    _counts: Counter[tuple[Site, int]] = field(factory=Counter)
    _seen: set[tuple[Symbolic, ...]] = field(factory=set)
    _now: int = 0  # the latest time of an effect so far

    def add(self, site: Site, part: int, code: Symbolic, nir: Sequence[Symbolic], event: Event) -> None:
        self.reach(event.time)
        if self._is_new(site, part, code, nir):
            self.made.append(Claim(site, code, nir, event.time))

    def add_branch(self, offset: int, holds: Symbolic, true: Symbolic, side: int) -> None:
        if self._is_new(site := Site(offset, "branch", side), 0, holds, [true]):
            self._branches.append(Claim(site, holds, [true], 0))

    def reach(self, time: int) -> None:
        """A branch of the code has no time in the NIR's run. It is due with the next effect that has one."""
        if time > self._now:
            self.made += [each._replace(due=time) for each in self._branches]
            self._now, self._branches = time, []

    def _is_new(self, site: Site, part: int, code: Symbolic, nir: Sequence[Symbolic]) -> bool:
        if code in nir or (code, *nir) in self._seen or not any(each.inputs for each in (code, *nir)):
            return False
        if all(each.value != code.value for each in nir) and not code.float_inputs:  # the pairing is wrong
            return False
        self._seen.add((code, *nir))
        self._counts[site, part] += 1
        return self._counts[site, part] <= _EXECUTIONS
