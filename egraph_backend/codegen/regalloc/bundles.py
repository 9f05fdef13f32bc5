"""Coalescing: temporaries that are copied to each other join a bundle, which takes registers as one.

Two members may share a byte while both are live if they hold the same value there.
"""

from collections.abc import Iterable, Mapping

from attrs import define, field

from ...machine.locations import Temp
from .ranges import Affinity, Ranges, byte_runs

# Chains of overlapping vectors would otherwise grow without end. In bytes; a single temporary may be wider.
_WIDEST = 24
_BUCKET = 32  # points
SHORT_RANGE = 12  # points


@define(eq=False)
class Bundle:
    members: dict[Temp, int]  # the offset of each, in bytes
    width: int
    allowed: int  # bit n: it may start at byte n of the file
    pinned: bool = False  # it is the file itself: offsets are registers


def coalesce(
    ranges: Ranges,
    allowed: Mapping[Temp, int],
    pins: Mapping[Temp, int],
    affinities: Iterable[Affinity],
    *,
    compact: bool = False,
) -> list[Bundle]:
    """Bundles for all the temporaries in `allowed`. Those in `pins` start out in one, at the bytes given.

    If `compact`, no long range gets wider. One that is part of a pair for a moment needs its neighbour free just then,
    and many such ranges leave half of the registers unusable.
    """
    coalescer = _Coalescer(ranges, allowed, pins, compact)
    if compact:  # a phi joins its sources before any of them joins a vector
        affinities = sorted(affinities, key=lambda each: each.first.temp.size != each.second.temp.size)
    for affinity in affinities:
        coalescer.join(affinity)
    return coalescer.bundles()


def by_benefit(affinities: Iterable[Affinity]) -> list[Affinity]:
    """Those that one assignment satisfies are added up. The heaviest come first."""
    total: dict[tuple[Temp, Temp, int], Affinity] = {}
    for each in affinities:
        first, second = sorted(each[:2], key=lambda part: part.temp.number)
        key = first.temp, second.temp, first.offset - second.offset
        total[key] = Affinity(first, second, each.weight + (total[key].weight if key in total else 0))
    return sorted(total.values(), key=lambda each: -each.weight)


@define(eq=False)
class _Group:
    """A growing bundle. It starts at offset `low`, so that it can grow downwards without moving its members."""

    bundle: Bundle
    low: int = 0
    length: int = 0  # in points, over all its members
    index: dict[int, list[tuple[int, int, int, Temp]]] = field(factory=dict)  # its segments, by bucket of points
    whole_wave_regions: int = 0  # a bit for each region in which it is written in all lanes
    inactive_regions: int = 0  # and for each in which it may hold a waiting lane's value


class _Coalescer:
    def __init__(self, ranges: Ranges, allowed: Mapping[Temp, int], pins: Mapping[Temp, int], compact: bool) -> None:
        self._compact = compact
        self._ranges = ranges
        self._allowed = allowed
        self._groups: dict[Temp, _Group] = {}
        if pins:
            width = max(start + temp.size for temp, start in pins.items())
            self._groups = dict.fromkeys(pins, self._new_group(Bundle(dict(pins), width, 1, pinned=True)))

    def bundles(self) -> list[Bundle]:
        groups = dict.fromkeys(self._groups.values())
        for group in groups:
            group.bundle.members = {temp: offset - group.low for temp, offset in group.bundle.members.items()}
        return [group.bundle for group in groups] + [self._alone(t) for t in self._allowed if t not in self._groups]

    def join(self, affinity: Affinity) -> None:
        first, second, _ = affinity
        kept, merged = self._group(first.temp), self._group(second.temp)
        if kept is merged:
            return
        if (kept.bundle.pinned, len(kept.bundle.members)) < (merged.bundle.pinned, len(merged.bundle.members)):
            kept, merged, first, second = merged, kept, second, first
        ours, theirs = kept.bundle, merged.bundle
        shift = ours.members[first.temp] + first.offset - theirs.members[second.temp] - second.offset
        low = min(kept.low, merged.low + shift)
        width = max(kept.low + ours.width, merged.low + shift + theirs.width) - low
        allowed = ours.allowed >> kept.low - low & theirs.allowed >> merged.low + shift - low
        too_wide = not ours.pinned and width > max(ours.width, theirs.width, _WIDEST)
        if self._compact and not ours.pinned:
            too_wide |= any(each.length > SHORT_RANGE and width > each.bundle.width + 3 & ~3 for each in (kept, merged))
        if not allowed or too_wide or self._interfere(kept, merged, shift):
            return
        kept.low, ours.width, ours.allowed = low, width, allowed
        kept.length += merged.length
        kept.whole_wave_regions |= merged.whole_wave_regions
        kept.inactive_regions |= merged.inactive_regions
        for bucket, segments in merged.index.items():
            kept.index.setdefault(bucket, []).extend(segments)
        for temp, offset in theirs.members.items():
            ours.members[temp] = offset + shift
            self._groups[temp] = kept

    def _interfere(self, kept: _Group, merged: _Group, shift: int) -> bool:
        if kept.whole_wave_regions & merged.inactive_regions or merged.whole_wave_regions & kept.inactive_regions:
            return True
        ours, theirs, values = kept.bundle.members, merged.bundle.members, self._ranges.values
        for bucket, segments in merged.index.items():
            for other_start, other_end, other_mask, other in kept.index.get(bucket, ()):
                for start, end, mask, temp in segments:
                    if start < other_end and other_start < end:
                        apart = theirs[temp] + shift - ours[other]
                        for at, size in byte_runs(mask & (other_mask >> apart if apart > 0 else other_mask << -apart)):
                            held = values.of(other, other_start)[at + apart : at + apart + size]
                            if values.of(temp, start)[at : at + size] != held:
                                return True
        return False

    def _alone(self, temp: Temp) -> Bundle:
        return Bundle({temp: 0}, temp.size, self._allowed[temp])

    def _group(self, temp: Temp) -> _Group:
        if temp not in self._groups:
            self._groups[temp] = self._new_group(self._alone(temp))
        return self._groups[temp]

    def _new_group(self, bundle: Bundle) -> _Group:
        group, ranges = _Group(bundle), self._ranges
        for temp in bundle.members:
            for start, end, mask in ranges.segments[temp]:
                group.length += end - start
                for bucket in range(start // _BUCKET, (end - 1) // _BUCKET + 1):
                    group.index.setdefault(bucket, []).append((start, end, mask, temp))
            group.whole_wave_regions |= sum(1 << region for region in ranges.whole_wave_writes.get(temp, ()))
            group.inactive_regions |= sum(1 << region for region in ranges.inactive_live.get(temp, ()))
        return group
