"""Gives the bundles of one file their registers.

One attempt is first fit in some order. When the budget is tight, the search tries other orders, moves what failed to
the front, packs narrow values, splits short ranges, and gives up coalescing, until everything fits or it runs out.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from operator import xor

from attrs import define, field

from ...machine.locations import NULL, VCC, File, Reg, Temp
from ..liveness import parts_read, whole_registers
from .bundles import Bundle, by_benefit, coalesce
from .constraints import Constraints
from .occupancy import Occupancy, Shape, demand, lowest, multiples, shape_of
from .ranges import Affinity, Ranges, Segment, block_weight
from .splitting import Route, find_route

_REGISTER_STARTS = multiples(4, 1024)
_PAIR_STARTS = multiples(8, 1024)
_RETRIES = 4  # for each order


@define(eq=False)
class _Item:
    bundle: Bundle
    shape: Shape
    roomy: Shape  # with whole registers for narrow values, and for the unused part of a load until it has arrived
    hints: list[tuple[Temp, int]] = field(factory=list)  # it would like to start this far from that, best first
    aversions: list[tuple[Temp, int, int]] = field(factory=list)  # and not that far, give or take so many registers


@define(slots=False)
class Placement:
    file: File
    point_count: int
    shapes: list[tuple[Shape, int]] = field(factory=list)  # each with the byte at which it starts
    starts: dict[Temp, int] = field(factory=dict)  # in bytes
    routes: dict[Temp, Route] = field(factory=dict)  # of those that change register; `starts` has their first
    moves: dict[int, list[tuple[Reg, Reg]]] = field(factory=dict)  # target and source, by point
    cost: int = 0  # of those moves
    failed: list[_Item] = field(factory=list)

    @cached_property
    def live(self) -> list[int]:
        """At each point, the bytes of the file that hold something."""
        changes = [0] * (self.point_count + 1)
        for shape, first_byte in self.shapes:
            for mask, spans in shape.spans.items():
                for start, end in spans:
                    changes[start] ^= mask << first_byte
                    changes[end] ^= mask << first_byte
        return list(accumulate(changes, xor))


def _wide_first(item: _Item) -> tuple[int, int]:
    return -item.bundle.width + 3 & ~3 if item.bundle.width > 4 else 0, item.shape.start


def _large_first(item: _Item) -> tuple[int, int]:
    return -item.shape.area, item.shape.start


class Search:
    def __init__(self, constraints: Constraints, ranges: Ranges, file: File, limit: int) -> None:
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
            item.shape if item.bundle.allowed & ~_REGISTER_STARTS else item.shape.rounded() for item in self._eager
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
        if best is None and at_any_cost:
            best = self._improve(self._items([]), _wide_first, budget, None)
        return best

    @cached_property
    def _plain(self) -> list[_Item]:
        return self._items(self._copies) if self._accumulators else []

    def _improve(
        self, items: list[_Item], order: Callable[[_Item], tuple[int, int]], budget: int, best: Placement | None
    ) -> Placement | None:
        queue = sorted(items, key=order)
        for _ in range(_RETRIES if items else 0):
            placement = self._attempt(queue, budget, roomy=False)
            if not placement.failed:
                return placement if best is None or placement.cost < best.cost else best
            queue = list(dict.fromkeys(placement.failed + queue))
        return best

    def _relevant(self, affinities: Iterable[Affinity]) -> list[Affinity]:
        return by_benefit(each for each in affinities if each.first.file is self._file)

    def _items(self, affinities: Sequence[Affinity]) -> list[_Item]:
        items = [self._item(each) for each in coalesce(self._ranges, self._allowed, self._pins, affinities)]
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

    def _item(self, bundle: Bundle) -> _Item:
        shape = roomy = shape_of(bundle, self._ranges)
        if not self._in_flight.keys().isdisjoint(bundle.members.keys()):
            roomy = shape_of(bundle, self._ranges, self._in_flight)
        if bundle.allowed & _REGISTER_STARTS and any(whole_registers(mask) != mask for mask in roomy.spans):
            roomy = roomy.rounded()
        return _Item(bundle, shape, roomy)

    @cached_property
    def _in_flight(self) -> dict[Temp, Segment]:
        """Whatever took the unused part of a load would have to wait for the load. The first use waits anyway."""
        extra = {}
        for temp in self._constraints.loaded:
            written, *later = sorted(self._ranges.segments[temp])
            if later and written[1] == written[0] + 1 and temp not in self._ranges.rewritten:
                extra[temp] = later[0][0], later[0][1], written[2]
        return extra

    def _attempt(self, queue: list[_Item], budget: int, *, roomy: bool) -> Placement:
        attempt = _Attempt(self._ranges, self._file, budget, roomy)
        for item in queue:
            if item.bundle.pinned:
                attempt.pin(item)
        rest = [item for item in queue if not item.bundle.pinned]
        if self._file is File.SGPR:
            rest = self._offer_special(rest, attempt)
        for item in rest:
            attempt.place(item)
        return attempt.placement

    def _offer_special(self, items: list[_Item], attempt: "_Attempt") -> list[_Item]:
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

    def _is_read(self, item: _Item) -> bool:
        """For one that lives at a single point."""
        block = self._ranges.block_at(item.shape.start)
        index = item.shape.start - self._ranges.starts[block.index]
        return any(
            part.temp in item.bundle.members
            for each in block.instructions[index : index + 1]
            for part in parts_read(each)
        )


class _Attempt:
    def __init__(self, ranges: Ranges, file: File, budget: int, roomy: bool) -> None:
        self._ranges = ranges
        self._budget = budget
        self._roomy = roomy
        self._occupancy = Occupancy(ranges)
        self.placement = Placement(file, ranges.point_count)

    def pin(self, item: _Item) -> None:
        if self.placement.file is File.VGPR and item.bundle.width > 4 * self._budget:
            self.placement.failed.append(item)
        self._settle(item, item.roomy if self._roomy else item.shape, 0)

    def try_at(self, item: _Item, start: int) -> bool:
        if not (item.bundle.allowed & ~self._occupancy.blocked_starts(item.shape)) >> start & 1:
            return False
        self._settle(item, item.shape, start)
        return True

    def place(self, item: _Item) -> None:
        shape, allowed = item.shape, item.bundle.allowed
        if self._roomy and allowed & _REGISTER_STARTS:
            shape, allowed = item.roomy, allowed & _REGISTER_STARTS
        if self.placement.file is File.VGPR:
            allowed &= (1 << max(0, 4 * self._budget - item.bundle.width + 1)) - 1
        if free := allowed & ~self._occupancy.blocked_starts(shape):
            self._settle(item, shape, self._choose(item, free))
        elif route := find_route(item.bundle, item.shape, allowed, self._occupancy, self._ranges):
            self._follow(item, route)
        else:
            self.placement.failed.append(item)

    def _choose(self, item: _Item, free: int) -> int:
        starts = self.placement.starts
        for other, distance in item.hints:
            if other in starts and (start := starts[other] + distance) >= 0 and free >> start & 1:
                return start
        for other, distance, banks in item.aversions if self._roomy else ():
            if other in starts:
                free = free & ~(multiples(4 * banks, 1024) << (starts[other] + distance) % (4 * banks)) or free
        if self.placement.file is File.SGPR and item.bundle.width >= 8:  # so that one move can copy two
            free = free & _PAIR_STARTS or free
        return lowest(free)

    def _settle(self, item: _Item, shape: Shape, start: int) -> None:
        self._occupancy.take(shape, start)
        self.placement.shapes.append((item.shape, start))
        for temp, offset in item.bundle.members.items():
            self.placement.starts[temp] = start + offset

    def _follow(self, item: _Item, route: Route) -> None:
        placement, width = self.placement, item.bundle.width
        since = item.shape.start
        for index, start in enumerate(route.starts):
            until = route.points[index] if index < len(route.points) else item.shape.end - 1
            self._occupancy.take_span(since, until + 1, (1 << width) - 1 << start)
            since = until
        for point, old, new in zip(route.points, route.starts, route.starts[1:], strict=False):
            move = Reg(placement.file, new, width), Reg(placement.file, old, width)
            placement.moves.setdefault(point, []).append(move)
            placement.cost += block_weight(self._ranges.block_at(point)) * width // 4
        for temp, offset in item.bundle.members.items():
            placement.starts[temp] = route.starts[0] + offset
            placement.routes[temp] = Route(route.points, [start + offset for start in route.starts])
