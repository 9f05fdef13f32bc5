"""Gives the bundles of one file their registers.

The first attempt is a roomy one. When the budget is too tight for it, the search tries other orders, moves what failed
to the front, and gives up coalescing, until everything fits or it runs out.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from ...machine.locations import NULL, VCC, File, Temp
from ..ir.liveness import parts_read, whole_registers
from .attempt import REGISTER_STARTS, Attempt, Item, Placement
from .bundles import Bundle, by_benefit, coalesce
from .constraints import Constraints
from .live_matrix import demand, shape_of
from .ranges import Affinity, Ranges, Segment, block_weight

_RETRIES = 3  # for each order
_HOPELESS = 16  # so many items without a register end an attempt, and the retries of its order
_EVICTION_TRIALS = 300  # in one attempt
_HASTY_POINTS = 20_000  # the trials times the points of the program, as a trial may touch them all
_MOVE_SHARE = 32  # a wave is worth one more move for so many instructions


def _wide_first(item: Item) -> tuple[int, int]:
    return -item.bundle.width + 3 & ~3 if item.bundle.width > 4 else 0, item.shape.start


def _large_first(item: Item) -> tuple[int, int]:
    return -item.shape.area, item.shape.start


class Search:
    def __init__(self, constraints: Constraints, ranges: Ranges, file: File, limit: int, *, hasty: bool) -> None:
        """`hasty` is for a program that spills anyway, where one more spill is a cheap way out."""
        self._trials = min(_EVICTION_TRIALS, 4 + _HASTY_POINTS // ranges.point_count) if hasty else _EVICTION_TRIALS
        self._constraints = constraints
        self._ranges = ranges
        self._file = file
        self._allowed = {temp: constraints.starts(temp, limit) for temp in ranges.segments if temp.file is file}
        self._pins = {temp: start for temp, start in constraints.pins.items() if temp.file is file}
        self._copies = self._relevant(ranges.affinities)
        self._accumulators = self._relevant(constraints.accumulators)
        self._eager = self._items(self._copies + self._accumulators)

    @cached_property
    def least(self) -> int:
        """No placement has fewer registers, short of coalescing in another way."""
        shapes = (
            item.shape if item.bundle.allowed & ~REGISTER_STARTS else item.shape.rounded() for item in self._eager
        )
        return max(demand(shapes, self._ranges.point_count)) + 3 >> 2

    def fit(self, budget: int, *, at_any_cost: bool) -> Placement | None:
        """A placement in `budget` registers. Unless it is `at_any_cost`, few moves are spent on it."""
        if budget < self.least:
            return None
        placement = self._attempt(sorted(self._eager, key=_wide_first), budget, roomy=True)
        if not placement.failed and not placement.cost:
            return placement
        best = None if placement.failed else placement
        for items in (self._eager, self._plain):
            for order in (_wide_first, _large_first):
                best = self._improve(items, order, budget, best)
                if best and not best.cost:
                    return best
        if at_any_cost:
            best = best or self._improve(self._items(self._copies, compact=True), _wide_first, budget, None)
            return best or self._improve(self._items([]), _wide_first, budget, None)
        length = sum(block_weight(block) * len(block.instructions) for block in self._ranges.program.blocks)
        return best if best and best.cost * _MOVE_SHARE <= length else None

    @cached_property
    def _plain(self) -> list[Item]:
        """Empty if that is no different."""
        items = self._items(self._copies) if self._accumulators else []
        return items if len(items) > len(self._eager) else []

    def _improve(
        self, items: list[Item], order: Callable[[Item], tuple[int, int]], budget: int, best: Placement | None
    ) -> Placement | None:
        queue = sorted(items, key=order)
        for _ in range(_RETRIES if items else 0):
            placement = self._attempt(queue, budget, roomy=False)
            if not placement.failed:
                return placement if best is None or placement.cost < best.cost else best
            if len(placement.failed) >= _HOPELESS:
                break
            queue = list(dict.fromkeys(placement.failed + queue))
        return best

    def _relevant(self, affinities: Iterable[Affinity]) -> list[Affinity]:
        return by_benefit(each for each in affinities if each.first.file is self._file)

    def _items(self, affinities: Sequence[Affinity], *, compact: bool = False) -> list[Item]:
        bundles = coalesce(self._ranges, self._allowed, self._pins, affinities, compact=compact)
        items = [self._item(each) for each in bundles]
        item_of = {temp: item for item in items for temp in item.bundle.members}
        for first, second, _ in self._copies + self._accumulators:
            if item_of[first.temp] is not item_of[second.temp]:
                for own, other in ((first, second), (second, first)):
                    item = item_of[own.temp]
                    item.hints.append((other.temp, other.offset - own.offset - item.bundle.members[own.temp]))
        for first, second, banks in self._constraints.aversions if self._file is File.VGPR else ():
            for own, other in ((first, second), (second, first)):
                item = item_of[own.temp]
                item.aversions.append((other.temp, other.offset - own.offset - item.bundle.members[own.temp], banks))
        return items

    def _item(self, bundle: Bundle) -> Item:
        shape = roomy = shape_of(bundle, self._ranges)
        if not self._in_flight.keys().isdisjoint(bundle.members.keys()):
            roomy = shape_of(bundle, self._ranges, self._in_flight)
        if bundle.allowed & REGISTER_STARTS and any(whole_registers(mask) != mask for mask in roomy.spans):
            roomy = roomy.rounded()
        return Item(bundle, shape, roomy)

    @cached_property
    def _in_flight(self) -> dict[Temp, Segment]:
        """Whatever took the unused part of a load would have to wait for the load. The first use waits anyway."""
        extra = {}
        for temp in self._constraints.loaded:
            written, *later = sorted(self._ranges.segments[temp])
            if later and written[1] == written[0] + 1 and temp not in self._ranges.rewritten:
                extra[temp] = later[0][0], later[0][1], written[2]
        return extra

    def _attempt(self, queue: list[Item], budget: int, *, roomy: bool) -> Placement:
        attempt = Attempt(self._ranges, self._file, budget, roomy, self._trials)
        for item in queue:
            if item.bundle.pinned:
                attempt.pin(item)
        rest = [item for item in queue if not item.bundle.pinned]
        if self._file is File.SGPR:
            rest = self._offer_special(rest, attempt)
        for item in rest:
            attempt.place(item)
            if len(attempt.placement.failed) >= (1 if roomy else _HOPELESS):
                break
        return attempt.placement

    def _offer_special(self, items: list[Item], attempt: Attempt) -> list[Item]:
        """Gives VCC to those that gain most from it for the time they hold it, and null to unread carries."""
        gains, nullable = self._constraints.vcc_gains, self._constraints.nullable
        wishes = [(gain, item) for item in items if (gain := sum(gains.get(temp, 0) for temp in item.bundle.members))]
        wishes.sort(key=lambda wish: -wish[0] / max(wish[1].shape.area, 1))
        done = {item for _, item in wishes if attempt.try_at(item, 4 * VCC)}
        rest = []
        for item in items:
            if item in done:
                continue
            if (
                item.shape.end == item.shape.start + 1
                and nullable.issuperset(item.bundle.members)
                and not self._is_read(item)
            ):
                attempt.placement.starts |= dict.fromkeys(item.bundle.members, 4 * NULL)
            else:
                rest.append(item)
        return rest

    def _is_read(self, item: Item) -> bool:
        """For one that lives at a single point."""
        block = self._ranges.block_at(item.shape.start)
        index = item.shape.start - self._ranges.starts[block.index]
        return any(
            part.temp in item.bundle.members
            for each in block.instructions[index : index + 1]
            for part in parts_read(each)
        )
