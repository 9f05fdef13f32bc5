"""Gives the bundles of one file their registers.

The first attempt follows every hint. If that exceeds the budget, the search tries other orders, moves what failed to
the front, and finally gives up coalescing.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from ...machine.locations import NULL, VCC, File, Part
from ..ir.liveness import parts_read, whole_registers
from .bundles import Bundle, by_benefit, coalesce
from .constraints import Constraints
from .first_fit import REGISTER_STARTS, Assignment, FirstFit, Interval
from .in_flight import in_flight
from .live_matrix import pressure, shape_of
from .ranges import Affinity, Ranges, block_weight

_RETRIES = 3  # for each order
_MOST_FAILURES = 16  # so many intervals without a register end an attempt, and the retries of its order
_EVICTION_TRIALS = 300  # in one attempt
_SPILLING_EVICTION_WORK = 20_000  # the trials times the points of the program, as a trial may touch them all
_MOVE_SHARE = 32  # a wave is worth one more move for so many instructions

_Order = Callable[[Interval], tuple[int, int]]


def _wide_first(interval: Interval) -> tuple[int, int]:
    return -interval.bundle.width + 3 & ~3 if interval.bundle.width > 4 else 0, interval.shape.start


def _large_first(interval: Interval) -> tuple[int, int]:
    return -interval.shape.area, interval.shape.start


class AssignmentSearch:
    def __init__(self, constraints: Constraints, ranges: Ranges, file: File, limit: int, *, spilling: bool) -> None:
        """If the program is `spilling` anyway, one more spill is cheaper than a long search for evictions."""
        affordable = 4 + _SPILLING_EVICTION_WORK // ranges.point_count
        self._trials = min(_EVICTION_TRIALS, affordable) if spilling else _EVICTION_TRIALS
        self._constraints = constraints
        self._ranges = ranges
        self._file = file
        self._allowed = {temp: constraints.starts(temp, limit) for temp in ranges.segments if temp.file is file}
        self._pins = {temp: start for temp, start in constraints.pins.items() if temp.file is file}
        self._in_flight = in_flight(ranges, file)
        self._copies = self._relevant(ranges.affinities)
        self._accumulators = self._relevant(constraints.accumulators)
        self._fully_coalesced = self._intervals(self._copies + self._accumulators)

    @cached_property
    def least(self) -> int:
        """No assignment has fewer registers, short of coalescing in another way."""
        shapes = (
            interval.shape if interval.bundle.allowed & ~REGISTER_STARTS else interval.shape.rounded()
            for interval in self._fully_coalesced
        )
        return max(pressure(shapes, self._ranges.point_count)) + 3 >> 2

    def fit(self, budget: int, *, at_any_cost: bool) -> Assignment | None:
        """An assignment in `budget` registers. Unless it is `at_any_cost`, few moves are spent on it."""
        if budget < self.least:
            return None
        assignment = self._attempt(sorted(self._fully_coalesced, key=_wide_first), budget, relaxed=True)
        if not assignment.failed and not assignment.cost:
            return assignment
        best = None if assignment.failed else assignment
        for intervals in (self._fully_coalesced, self._copies_coalesced):
            for order in (_wide_first, _large_first):
                best = self._improve(intervals, order, budget, best)
                if best and not best.cost:
                    return best
        if at_any_cost:
            best = best or self._improve(self._intervals(self._copies, compact=True), _wide_first, budget, None)
            return best or self._improve(self._intervals([]), _wide_first, budget, None)
        length = sum(block_weight(block) * len(block.instructions) for block in self._ranges.program.blocks)
        return best if best and best.cost * _MOVE_SHARE <= length else None

    @cached_property
    def _copies_coalesced(self) -> list[Interval]:
        """Empty if that is no different."""
        intervals = self._intervals(self._copies) if self._accumulators else []
        return intervals if len(intervals) > len(self._fully_coalesced) else []

    def _improve(self, queue: list[Interval], order: _Order, budget: int, best: Assignment | None) -> Assignment | None:
        queue = sorted(queue, key=order)
        for _ in range(_RETRIES if queue else 0):
            assignment = self._attempt(queue, budget, relaxed=False)
            if not assignment.failed:
                return assignment if best is None or assignment.cost < best.cost else best
            if len(assignment.failed) >= _MOST_FAILURES:
                break
            queue = list(dict.fromkeys(assignment.failed + queue))
        return best

    def _relevant(self, affinities: Iterable[Affinity]) -> list[Affinity]:
        return by_benefit(each for each in affinities if each.first.file is self._file)

    def _intervals(self, affinities: Sequence[Affinity], *, compact: bool = False) -> list[Interval]:
        bundles = coalesce(self._ranges, self._allowed, self._pins, affinities, compact=compact)
        intervals = [self._interval(each) for each in bundles]
        interval_of = {temp: interval for interval in intervals for temp in interval.bundle.members}

        def distance(own: Part, other: Part) -> int:
            return other.offset - own.offset - interval_of[own.temp].bundle.members[own.temp]

        for first, second, _ in self._copies + self._accumulators:
            if interval_of[first.temp] is not interval_of[second.temp]:
                for own, other in ((first, second), (second, first)):
                    interval_of[own.temp].hints.append((other.temp, distance(own, other)))
        for first, second, banks in self._constraints.bank_conflicts if self._file is File.VGPR else ():
            for own, other in ((first, second), (second, first)):
                interval_of[own.temp].bank_conflicts.append((other.temp, distance(own, other), banks))
        return intervals

    def _interval(self, bundle: Bundle) -> Interval:
        shape = padded = shape_of(bundle, self._ranges)
        if not self._in_flight.keys().isdisjoint(bundle.members.keys()):
            padded = shape_of(bundle, self._ranges, self._in_flight)
        if bundle.allowed & REGISTER_STARTS and any(whole_registers(mask) != mask for mask in padded.spans):
            padded = padded.rounded()
        return Interval(bundle, shape, padded, not self._constraints.exposed.isdisjoint(bundle.members))

    def _attempt(self, queue: list[Interval], budget: int, *, relaxed: bool) -> Assignment:
        attempt = FirstFit(self._ranges, self._file, budget, relaxed, self._trials)
        for interval in queue:
            if interval.bundle.pinned:
                attempt.pin(interval)
        rest = [interval for interval in queue if not interval.bundle.pinned]
        if self._file is File.SGPR:
            rest = self._assign_special(rest, attempt)
        for interval in rest:
            attempt.place(interval)
            if len(attempt.assignment.failed) >= (1 if relaxed else _MOST_FAILURES):
                break
        return attempt.assignment

    def _assign_special(self, intervals: list[Interval], attempt: FirstFit) -> list[Interval]:
        """Gives VCC to those that gain most from it for the time they hold it, and null to unread carries."""
        vcc_gains = self._constraints.vcc_gains
        gains = {each: sum(vcc_gains.get(temp, 0) for temp in each.bundle.members) for each in intervals}
        hinted = sorted(filter(gains.get, intervals), key=lambda each: -gains[each] / max(each.shape.area, 1))
        done = {each for each in hinted if attempt.try_at(each, 4 * VCC)}
        for each in intervals:
            if each not in done and self._is_unread_carry(each):
                attempt.assignment.starts |= dict.fromkeys(each.bundle.members, 4 * NULL)
                done.add(each)
        return [each for each in intervals if each not in done]

    def _is_unread_carry(self, interval: Interval) -> bool:
        members, point = interval.bundle.members, interval.shape.start
        if interval.shape.end != point + 1 or not self._constraints.nullable.issuperset(members):
            return False
        block = self._ranges.block_at(point)
        index = point - self._ranges.starts[block.index]
        return not any(
            part.temp in members for each in block.instructions[index : index + 1] for part in parts_read(each)
        )
