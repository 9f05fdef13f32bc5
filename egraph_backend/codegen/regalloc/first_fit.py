"""Assigns bundles to a given number of registers: first fit, then eviction, then live-range splitting."""

from functools import cached_property
from itertools import accumulate
from operator import xor

from attrs import define, field

from ...machine.locations import VCC, File, Reg, Temp
from .bundles import Bundle
from .live_matrix import LiveMatrix, Shape, lowest, multiples
from .ranges import Ranges, bit_runs, block_weight
from .splitting import Split, find_split

REGISTER_STARTS = multiples(4, 1024)
_PAIR_STARTS = multiples(8, 1024)
_VCC_BYTES = 0xFF << 4 * VCC
_NEVER_EXPOSED = 4 * 24  # bytes
_MOST_EVICTED = 4  # for one interval
_EVICTION_DEPTH = 2


@define(eq=False)
class Interval:
    bundle: Bundle
    shape: Shape
    padded: Shape  # with whole registers for narrow values, and for as long as a load or an export is under way
    is_exposed: bool  # see `Constraints.exposed`
    hints: list[tuple[Temp, int]] = field(factory=list)  # preferred distances from other temporaries, best first
    bank_conflicts: list[tuple[Temp, int, int]] = field(factory=list)  # distances to avoid, modulo the banks


@define(slots=False)
class Assignment:
    file: File
    point_count: int
    assigned: dict[Interval, int] = field(factory=dict)  # the byte at which each starts, unless it has a split
    starts: dict[Temp, int] = field(factory=dict)  # in bytes
    splits: dict[Temp, Split] = field(factory=dict)  # of those that change register; `starts` has their first
    moves: dict[int, list[tuple[Reg, Reg]]] = field(factory=dict)  # target and source, by point
    cost: int = 0  # of those moves
    failed: list[Interval] = field(factory=list)

    @cached_property
    def live(self) -> list[int]:
        """At each point, the bytes of the file that hold something."""
        changes = [0] * (self.point_count + 1)
        for interval, first_byte in self.assigned.items():
            for mask, spans in interval.shape.spans.items():
                for start, end in spans:
                    changes[start] ^= mask << first_byte
                    changes[end] ^= mask << first_byte
        return list(accumulate(changes, xor))


class FirstFit:
    """If `relaxed`, it follows hints even where they raise the register count. Otherwise it packs tightly."""

    def __init__(self, ranges: Ranges, file: File, budget: int, relaxed: bool, trials: int) -> None:
        self._ranges = ranges
        self._budget = budget
        self._relaxed = relaxed
        self._matrix = LiveMatrix(ranges)
        self._trials = 0 if relaxed else trials  # of evictions
        self._exposed = 0  # the bytes of the SGPR pairs that exposed intervals have taken
        self.assignment = Assignment(file, ranges.point_count)

    def pin(self, interval: Interval) -> None:
        if self.assignment.file is File.VGPR and interval.bundle.width > 4 * self._budget:
            self.assignment.failed.append(interval)
        self._assign(interval, interval.padded if self._relaxed else interval.shape, 0)

    def try_at(self, interval: Interval, start: int) -> bool:
        if not (interval.bundle.allowed & ~self._matrix.blocked_starts(interval.shape)) >> start & 1:
            return False
        self._assign(interval, interval.shape, start)
        return True

    def place(self, interval: Interval) -> None:
        if self._try_assign(interval, _EVICTION_DEPTH, []):
            return
        if split := find_split(interval.bundle, interval.shape, self._allowed(interval), self._matrix, self._ranges):
            self._assign_split(interval, split)
        else:
            self.assignment.failed.append(interval)

    def _allowed(self, interval: Interval) -> int:
        allowed = interval.bundle.allowed
        if self._relaxed:
            allowed = allowed & REGISTER_STARTS or allowed
        if self.assignment.file is File.VGPR:
            allowed &= (1 << max(0, 4 * self._budget - interval.bundle.width + 1)) - 1
        return allowed

    def _try_assign(self, interval: Interval, depth: int, log: list[tuple[Interval, int | None]]) -> bool:
        """It may evict others, recursively. `log` gets each interval that moves, and where it was."""
        shape, allowed = interval.padded if self._relaxed else interval.shape, self._allowed(interval)
        if free := allowed & ~self._matrix.blocked_starts(shape):
            log.append((interval, None))
            self._assign(interval, shape, self._choose(interval, free))
            return True
        if not depth or self._trials <= 0:
            return False
        self._trials -= 1
        for start, evicted in self._evictions(interval, allowed):
            if self._trials <= 0:
                break
            self._trials -= 1
            before = len(log)
            log += [(each, self._evict(each)) for each in evicted]
            if self.try_at(interval, start):
                log.append((interval, None))
                if all(self._try_assign(each, depth - 1, log) for each in evicted):
                    return True
            while len(log) > before:
                moved, old = log.pop()
                if old is None:
                    self._evict(moved)
                else:
                    self._assign(moved, moved.shape, old)
        return False

    def _evictions(self, interval: Interval, allowed: int) -> list[tuple[int, list[Interval]]]:
        """The starts at which only a few intervals interfere, with those; the cheapest to evict first."""
        interfering: dict[int, list[Interval]] = {}
        for other, first_byte in self.assignment.assigned.items():
            if other.shape.start < interval.shape.end and interval.shape.start < other.shape.end:
                for first, count in bit_runs(interval.shape.starts_meeting(other.shape, first_byte) & allowed):
                    for start in range(first, first + count):
                        interfering.setdefault(start, []).append(other)
        few = [
            (start, others)
            for start, others in interfering.items()
            if len(others) <= _MOST_EVICTED and not any(each.bundle.pinned for each in others)
        ]
        return sorted(few, key=lambda each: sum(other.shape.area for other in each[1]))

    def _evict(self, interval: Interval) -> int:
        start = self.assignment.assigned.pop(interval)
        self._matrix.release(interval.shape, start)
        return start

    def _choose(self, interval: Interval, free: int) -> int:
        starts = self.assignment.starts
        for other, distance in interval.hints:
            if other in starts and (start := starts[other] + distance) >= 0 and free >> start & 1:
                return start
        for other, distance, banks in interval.bank_conflicts if self._relaxed else ():
            if other in starts:
                free = free & ~(multiples(4 * banks, 1024) << (starts[other] + distance) % (4 * banks)) or free
        if self.assignment.file is File.SGPR and interval.bundle.width >= 8:  # so that one move can copy two
            free = free & _PAIR_STARTS or free
        if self._relaxed and (self._exposed or interval.is_exposed):
            return self._away_from_exposed(interval, free)
        if not self._relaxed:  # the tightest gap, which leaves the long ones to those that need them
            free = self._matrix.soonest_taken(free, interval.shape.end)
        return lowest(free)

    def _away_from_exposed(self, interval: Interval, free: int) -> int:
        """Exposed values each take a new pair while there are any, and leave the lowest SGPRs to the others."""
        if not interval.is_exposed:
            return lowest(free & ~self._exposed or free)
        upper = free >> _NEVER_EXPOSED << _NEVER_EXPOSED & ~_VCC_BYTES or free
        return lowest(upper & ~self._exposed or upper)

    def _assign(self, interval: Interval, shape: Shape, start: int) -> None:
        if interval.is_exposed:
            first, end = start & ~7, start + interval.bundle.width + 7 & ~7
            self._exposed |= (1 << end) - (1 << first)
        self._matrix.take(shape, start)
        self.assignment.assigned[interval] = start
        for temp, offset in interval.bundle.members.items():
            self.assignment.starts[temp] = start + offset

    def _assign_split(self, interval: Interval, split: Split) -> None:
        assignment, width = self.assignment, interval.bundle.width
        since = interval.shape.start
        for index, start in enumerate(split.starts):
            until = split.points[index] if index < len(split.points) else interval.shape.end - 1
            self._matrix.take_span(since, until + 1, (1 << width) - 1 << start)
            since = until
        for point, old, new in zip(split.points, split.starts, split.starts[1:], strict=False):
            move = Reg(assignment.file, new, width), Reg(assignment.file, old, width)
            assignment.moves.setdefault(point, []).append(move)
            assignment.cost += block_weight(self._ranges.block_at(point)) * width // 4
        for temp, offset in interval.bundle.members.items():
            assignment.starts[temp] = split.starts[0] + offset
            assignment.splits[temp] = Split(split.points, [start + offset for start in split.starts])
