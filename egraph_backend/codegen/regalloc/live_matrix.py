"""Interference: the bytes of a register file that are taken at each point, and those that a bundle needs."""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import accumulate, pairwise, product
from operator import or_
from typing import NamedTuple

from ...machine.locations import Temp
from ..ir.liveness import whole_registers
from .bundles import Bundle
from .ranges import Ranges, Segment, byte_runs

Span = tuple[int, int]  # the first point, and the one after the last
_LOOK_AHEAD = 256  # points


class Shape(NamedTuple):
    """For each set of bytes, counted from where a bundle starts, the points at which it needs just those.

    Each divergent region with whole-wave code has two more points: one for the registers that are written in all its
    lanes, one for those of its waiting lanes. A bundle takes its bytes at one, and needs them free at the other.
    """

    spans: dict[int, list[Span]]
    regional: list[tuple[int, int, int]]  # bytes, the point to take, the point to avoid
    start: int
    end: int
    area: int  # bytes times points

    def rounded(self) -> "Shape":
        """With whole registers, for a bundle that starts at the start of one."""
        spans: dict[int, list[Span]] = {}
        for mask, found in self.spans.items():
            spans.setdefault(whole_registers(mask), []).extend(found)
        return self._replace(spans=spans)

    def starts_meeting(self, other: "Shape", first_byte: int) -> int:
        """Bit n: if it started at n, it would need a byte that `other` has when that starts at `first_byte`."""
        starts = 0
        for (mask, spans), (other_mask, other_spans) in product(self.spans.items(), other.spans.items()):
            if any(ours[0] < theirs[1] and theirs[0] < ours[1] for ours, theirs in product(spans, other_spans)):
                starts |= overlapping_starts(other_mask << first_byte, mask)
        return starts


def shape_of(bundle: Bundle, ranges: Ranges, extra: Mapping[Temp, list[Segment]] | None = None) -> Shape:
    """`extra` has more segments for some temporaries."""
    segments = []
    for temp, offset in bundle.members.items():
        own = ranges.segments[temp] + extra[temp] if extra and temp in extra else ranges.segments[temp]
        segments += [(start, end, mask << offset) for start, end, mask in own] if offset else own
    segments.sort()
    if any(before[1] > after[0] for before, after in pairwise(segments)):
        segments = _flattened(segments)
    spans: dict[int, list[Span]] = {}
    area = 0
    for start, end, mask in segments:
        area += mask.bit_count() * (end - start)
        found = spans.setdefault(mask, [])
        if found and found[-1][1] == start:
            start = found.pop()[0]
        found.append((start, end))
    first, last = (segments[0][0], segments[-1][1]) if segments else (0, 0)
    return Shape(spans, _regional(bundle, ranges), first, last, area)


def _flattened(segments: list[Segment]) -> list[Segment]:
    """The same bytes at the same points, in segments that do not overlap."""
    events = sorted([(start, 1, mask) for start, _, mask in segments] + [(end, -1, mask) for _, end, mask in segments])
    counts: dict[int, int] = {}
    flat = []
    since = 0
    for point, change, mask in events:
        if counts and point > since:
            flat.append((since, point, reduce(or_, counts)))
        since = point
        if count := counts.pop(mask, 0) + change:
            counts[mask] = count
    return flat


def pressure(shapes: Iterable[Shape], point_count: int) -> list[int]:
    """The number of bytes that are needed at each point."""
    changes = [0] * (point_count + 1)
    for shape in shapes:
        for mask, spans in shape.spans.items():
            size = mask.bit_count()
            for start, end in spans:
                changes[start] += size
                changes[end] -= size
    return list(accumulate(changes[:-1]))


def _regional(bundle: Bundle, ranges: Ranges) -> list[tuple[int, int, int]]:
    first = ranges.point_count
    return [
        (mask << offset, first + 2 * region + side, first + 2 * region + 1 - side)
        for side, regions in enumerate((ranges.whole_wave_writes, ranges.inactive_live) if ranges.region_count else ())
        for temp, offset in bundle.members.items()
        for region, mask in regions.get(temp, {}).items()
    ]


def overlapping_starts(taken: int, mask: int) -> int:
    """Bit n: `mask`, moved up by n, meets `taken`."""
    starts = 0
    for offset, size in byte_runs(mask):
        smeared, covered = taken, 1
        while covered < size:
            step = min(covered, size - covered)
            smeared |= smeared >> step
            covered += step
        starts |= smeared >> offset
    return starts


class LiveMatrix:
    """One integer for each point, so that one pass over a live range finds all the registers that are free for it."""

    def __init__(self, ranges: Ranges) -> None:
        self.at = [0] * (ranges.point_count + 2 * ranges.region_count)

    def blocked_starts(self, shape: Shape) -> int:
        at = self.at
        blocked = 0
        for mask, spans in shape.spans.items():
            taken = 0
            for start, end in spans:
                taken = reduce(or_, at[start:end], taken)
            if mask == 15:
                taken |= taken >> 1
                blocked |= taken | taken >> 2
            else:
                blocked |= overlapping_starts(taken, mask)
        for mask, _, avoid in shape.regional:
            blocked |= overlapping_starts(at[avoid], mask)
        return blocked

    def soonest_taken(self, starts: int, point: int) -> int:
        """Those of the bytes in `starts` that are the first to be needed from `point` on; all, if none is soon."""
        return next((starts & taken for taken in self.at[point : point + _LOOK_AHEAD] if starts & taken), starts)

    def take(self, shape: Shape, first_byte: int) -> None:
        for mask, spans in shape.spans.items():
            for start, end in spans:
                self.take_span(start, end, mask << first_byte)
        for mask, point, _ in shape.regional:
            self.at[point] |= mask << first_byte

    def release(self, shape: Shape, first_byte: int) -> None:
        """What it took of the regions' points stays taken: others may have taken that too."""
        for mask, spans in shape.spans.items():
            kept = ~(mask << first_byte)
            for start, end in spans:
                self.at[start:end] = [taken & kept for taken in self.at[start:end]]

    def take_span(self, start: int, end: int, mask: int) -> None:
        self.at[start:end] = [taken | mask for taken in self.at[start:end]]


def lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def multiples(step: int, below: int) -> int:
    """The set of the multiples of `step` that are less than `below`."""
    count = max(0, -(-below // step))
    return ((1 << count * step) - 1) // ((1 << step) - 1)
