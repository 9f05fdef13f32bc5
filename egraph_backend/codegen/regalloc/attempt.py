"""One attempt to pack bundles into a number of registers: first fit, with some ways out when nothing is free."""

from functools import cached_property
from itertools import accumulate
from operator import xor

from attrs import define, field

from ...machine.locations import File, Reg, Temp
from .bundles import Bundle
from .live_matrix import Occupancy, Shape, lowest, multiples
from .ranges import Ranges, bit_runs, block_weight
from .splitting import Route, find_route

REGISTER_STARTS = multiples(4, 1024)
_PAIR_STARTS = multiples(8, 1024)
_MOST_EVICTED = 4  # for one item
_EVICTION_DEPTH = 2


@define(eq=False)
class Item:
    bundle: Bundle
    shape: Shape
    roomy: Shape  # with whole registers for narrow values, and for the unused part of a load until it has arrived
    hints: list[tuple[Temp, int]] = field(factory=list)  # it would like to start this far from that, best first
    aversions: list[tuple[Temp, int, int]] = field(factory=list)  # and not that far, give or take so many registers


@define(slots=False)
class Placement:
    file: File
    point_count: int
    settled: dict[Item, int] = field(factory=dict)  # the byte at which each starts, unless it has a route
    starts: dict[Temp, int] = field(factory=dict)  # in bytes
    routes: dict[Temp, Route] = field(factory=dict)  # of those that change register; `starts` has their first
    moves: dict[int, list[tuple[Reg, Reg]]] = field(factory=dict)  # target and source, by point
    cost: int = 0  # of those moves
    failed: list[Item] = field(factory=list)

    @cached_property
    def live(self) -> list[int]:
        """At each point, the bytes of the file that hold something."""
        changes = [0] * (self.point_count + 1)
        for item, first_byte in self.settled.items():
            for mask, spans in item.shape.spans.items():
                for start, end in spans:
                    changes[start] ^= mask << first_byte
                    changes[end] ^= mask << first_byte
        return list(accumulate(changes, xor))


class Attempt:
    """A roomy one grants wishes that cost registers. The others pack tightly."""

    def __init__(self, ranges: Ranges, file: File, budget: int, roomy: bool, trials: int) -> None:
        self._ranges = ranges
        self._budget = budget
        self._roomy = roomy
        self._occupancy = Occupancy(ranges)
        self._trials = 0 if roomy else trials  # of evictions
        self.placement = Placement(file, ranges.point_count)

    def pin(self, item: Item) -> None:
        if self.placement.file is File.VGPR and item.bundle.width > 4 * self._budget:
            self.placement.failed.append(item)
        self._settle(item, item.roomy if self._roomy else item.shape, 0)

    def try_at(self, item: Item, start: int) -> bool:
        if not (item.bundle.allowed & ~self._occupancy.blocked_starts(item.shape)) >> start & 1:
            return False
        self._settle(item, item.shape, start)
        return True

    def place(self, item: Item) -> None:
        if self._find_room(item, _EVICTION_DEPTH, []):
            return
        if route := find_route(item.bundle, item.shape, self._allowed(item), self._occupancy, self._ranges):
            self._follow(item, route)
        else:
            self.placement.failed.append(item)

    def _allowed(self, item: Item) -> int:
        allowed = item.bundle.allowed
        if self._roomy:
            allowed = allowed & REGISTER_STARTS or allowed
        if self.placement.file is File.VGPR:
            allowed &= (1 << max(0, 4 * self._budget - item.bundle.width + 1)) - 1
        return allowed

    def _find_room(self, item: Item, depth: int, log: list[tuple[Item, int | None]]) -> bool:
        """It may move others aside, and they in turn others. `log` gets each item that moves, and where it was."""
        shape, allowed = item.roomy if self._roomy else item.shape, self._allowed(item)
        if free := allowed & ~self._occupancy.blocked_starts(shape):
            log.append((item, None))
            self._settle(item, shape, self._choose(item, free))
            return True
        if not depth or self._trials <= 0:
            return False
        self._trials -= 1
        for start, evicted in self._evictions(item, allowed):
            if self._trials <= 0:
                break
            self._trials -= 1
            before = len(log)
            log += [(each, self._lift(each)) for each in evicted]
            if self.try_at(item, start):
                log.append((item, None))
                if all(self._find_room(each, depth - 1, log) for each in evicted):
                    return True
            while len(log) > before:
                moved, old = log.pop()
                if old is None:
                    self._lift(moved)
                else:
                    self._settle(moved, moved.shape, old)
        return False

    def _evictions(self, item: Item, allowed: int) -> list[tuple[int, list[Item]]]:
        """The starts that only a few items stand in the way of, with those; the smallest obstacles first."""
        obstacles: dict[int, list[Item]] = {}
        for other, first_byte in self.placement.settled.items():
            if other.shape.start < item.shape.end and item.shape.start < other.shape.end:
                for first, count in bit_runs(item.shape.starts_meeting(other.shape, first_byte) & allowed):
                    for start in range(first, first + count):
                        obstacles.setdefault(start, []).append(other)
        few = [
            (start, others)
            for start, others in obstacles.items()
            if len(others) <= _MOST_EVICTED and not any(each.bundle.pinned for each in others)
        ]
        return sorted(few, key=lambda each: sum(other.shape.area for other in each[1]))

    def _lift(self, item: Item) -> int:
        start = self.placement.settled.pop(item)
        self._occupancy.release(item.shape, start)
        return start

    def _choose(self, item: Item, free: int) -> int:
        starts = self.placement.starts
        for other, distance in item.hints:
            if other in starts and (start := starts[other] + distance) >= 0 and free >> start & 1:
                return start
        for other, distance, banks in item.aversions if self._roomy else ():
            if other in starts:
                free = free & ~(multiples(4 * banks, 1024) << (starts[other] + distance) % (4 * banks)) or free
        if self.placement.file is File.SGPR and item.bundle.width >= 8:  # so that one move can copy two
            free = free & _PAIR_STARTS or free
        if not self._roomy:  # the tightest gap, which leaves the long ones to those that need them
            free = self._occupancy.soonest_taken(free, item.shape.end)
        return lowest(free)

    def _settle(self, item: Item, shape: Shape, start: int) -> None:
        self._occupancy.take(shape, start)
        self.placement.settled[item] = start
        for temp, offset in item.bundle.members.items():
            self.placement.starts[temp] = start + offset

    def _follow(self, item: Item, route: Route) -> None:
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
