"""Finds accesses of one workgroup whose outcome depends on an order that the shader does not establish.

Two accesses are ordered if one invocation makes both, if a workgroup barrier lies between them, if one wave makes them
with any barrier between, or if both are atomic or coherent. A store that changes nothing races with no earlier one.
What several lanes of a wave load at once, one of them may then overwrite.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from attrs import define, field
from numpy.typing import NDArray

from ...interpret.state import LaneAccess, Mask
from ...lang.lane_integers import Lanes
from ...launch.dispatch import WaveLaunch
from ...launch.memory import ADDRESS_MASK
from ...machine.memory_model import Space
from ...nir.intrinsics import Effect

_Numbers = NDArray[np.int64]
SHARED_START = ADDRESS_MASK + 1  # where the LDS is put, to share one address space
_READ = -1  # in place of a stored value
_PLAIN, _COHERENT, _READ_ONLY = range(3)


class Race(NamedTuple):
    lines: tuple[int, int]
    overwritten: Lanes  # the bytes of global memory for which stores race
    loads: Mapping[int, list[int]]  # the lanes that may load another value, by the index of the access in the log
    is_benign: bool  # a wave only overwrites LDS that it has loaded, and compilers seldom put a store before a load

    def __str__(self) -> str:
        first, second = self.lines
        where = f"line {first}" if first == second else f"lines {first} and {second}"
        return f"invocations race for memory at {where}"


class _Entry(NamedTuple):
    access: LaneAccess
    values: Lanes | None
    facts: tuple[int, ...]  # as the first columns of `_Events`


class _Events(NamedTuple):
    """A row for each unit of memory that a lane touches; by address, and then in the order of the run."""

    entry: _Numbers
    line: _Numbers
    kind: _Numbers
    wave: _Numbers
    barriers: _Numbers  # that the wave has passed
    workgroup_barriers: _Numbers
    lane: _Numbers
    address: _Numbers
    value: _Numbers

    def ordered(self, a: _Numbers, b: _Numbers) -> Mask:
        same_wave = self.wave[a] == self.wave[b]
        ordered: Mask = same_wave & ((self.lane[a] == self.lane[b]) | (self.barriers[a] != self.barriers[b]))
        ordered |= self.workgroup_barriers[a] != self.workgroup_barriers[b]
        ordered |= (self.kind[a] == _COHERENT) & (self.kind[b] == _COHERENT)
        ordered &= np.maximum(self.kind[a], self.kind[b]) != _READ_ONLY
        return ordered

    def is_shared_load(self, stores: _Numbers) -> Mask:
        """For each row, whether it loads together with the lane that makes its store. No compiler can swap those."""
        together = np.cumsum((np.diff(self.address, prepend=-1) != 0) | (np.diff(self.entry, prepend=-1) != 0)) << 6
        shared: Mask = np.isin(together + self.lane[stores], together + self.lane) & (self.wave == self.wave[stores])
        shared &= (self.value == _READ) & (self.kind != _READ_ONLY)
        return shared


@define
class AccessLog:
    _entries: list[_Entry] = field(factory=list)
    _barriers: Counter[int] = field(factory=Counter)  # by wave
    _workgroup_barriers: Counter[int] = field(factory=Counter)

    def __len__(self) -> int:
        return len(self._entries)

    def barrier(self, wave: WaveLaunch, *, of_workgroup: bool) -> None:
        self._barriers[wave.index] += 1
        self._workgroup_barriers[wave.index] += of_workgroup

    def add(self, wave: WaveLaunch, access: LaneAccess, values: Lanes | None) -> None:
        info, flags = access.intrinsic.info, access.intrinsic.flags("access")
        kind = (
            _COHERENT if info.effect in (Effect.ATOMIC, Effect.APPEND) or flags & {"coherent", "volatile"} else _PLAIN
        )
        if values is None and ("reorderable" in flags or info.read_only):
            kind = _READ_ONLY
        passed = self._barriers[wave.index], self._workgroup_barriers[wave.index]
        self._entries.append(_Entry(access, values, (len(self), access.intrinsic.line, kind, wave.index, *passed)))

    def first_race(self) -> Race | None:
        """Order is transitive, so each access need only be held against the changes next before and after it."""
        if all(each.values is None for each in self._entries):
            return None
        events, unit = self._events()
        address, rows = events.address, np.arange(len(events.address))
        stores = (events.value != _READ).nonzero()[0]
        changes = stores[(np.diff(address[stores], prepend=-1) != 0) | (np.diff(events.value[stores], prepend=-1) != 0)]
        period = np.searchsorted(changes, rows, side="right")  # between two changes
        after, before = changes[np.minimum(period, len(changes) - 1)], changes[period - 1]
        with_next = (after > rows) & (address[after] == address) & ~events.ordered(rows, after)
        if with_next.any():
            with_next &= ~events.is_shared_load(after)
        with_last = (before < rows) & (address[before] == address) & (events.value == _READ)
        with_last &= ~events.ordered(before, rows)
        # An invocation may read back what it stored itself, though another one stored the same first.
        who = (period << 16) + (events.wave << 6) + events.lane
        with_last[with_last] = ~np.isin(who[with_last], who[stores])
        is_own = (events.value == _READ) & (events.wave == events.wave[after]) & (address >= SHARED_START)
        is_benign = not (with_last | with_next & ~is_own).any()
        for racing, partners in ((with_next, after), (with_last, before)):
            for row in racing.nonzero()[0][:1]:
                first, second = sorted(events.line[[row, partners[row]]].tolist())
                return Race((first, second), *_left_open(events, with_next | with_last, unit), is_benign)
        return None

    def _events(self) -> tuple[_Events, int]:
        starts = [flat_addresses(each.access) for each in self._entries]
        lengths = [each.access.size * each.access.elements for each in self._entries]
        combined = int(np.bitwise_or.reduce(np.concatenate([*starts, lengths, [4]])))
        unit = combined & -combined
        addresses = [
            (each[:, None] + np.arange(0, size, unit)).ravel() for each, size in zip(starts, lengths, strict=True)
        ]
        pairs = zip(addresses, self._entries, strict=True)
        stored = np.unique(np.concatenate([each for each, entry in pairs if entry.values is not None]))
        parts = []
        for entry, address, length in zip(self._entries, addresses, lengths, strict=True):
            kept = stored[np.searchsorted(stored, address) % len(stored)] == address
            if np.count_nonzero(kept):
                part = np.empty((len(_Events._fields), len(address)), np.int64)
                part[:-3], part[-3] = np.array(entry.facts)[:, None], entry.access.lanes.repeat(length // unit)
                part[-2], part[-1] = address, _units(entry, unit)
                parts.append(part[:, kept])
        table = np.concatenate(parts, axis=1)
        return _Events(*table[:, np.argsort(table[-2], kind="stable")]), unit


def _left_open(events: _Events, racing: Mask, unit: int) -> tuple[Lanes, dict[int, list[int]]]:
    """Where stores race, every load is taken to, as it may find the value of either."""
    is_load, loads = events.value == _READ, defaultdict(list)
    contested = np.unique(events.address[racing & ~is_load])
    rows = is_load & (racing | np.isin(events.address, contested))
    for entry, lane in zip(events.entry[rows].tolist(), events.lane[rows].tolist(), strict=True):
        loads[entry].append(lane)
    return (contested[contested < SHARED_START][:, None] + np.arange(unit)).ravel().astype(np.uint64), dict(loads)


def flat_addresses(access: LaneAccess) -> _Numbers:
    return (access.addresses.astype(np.int64) & ADDRESS_MASK) + SHARED_START * (
        access.intrinsic.info.space is Space.LDS
    )


def _units(entry: _Entry, unit: int) -> NDArray[np.unsignedinteger] | int:
    if entry.values is None:
        return _READ
    return entry.values.T.astype(f"<u{entry.access.size}", order="C").view(f"<u{unit}").ravel()
