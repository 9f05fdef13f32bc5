"""What a wait counter may have outstanding."""

from itertools import zip_longest
from typing import NamedTuple, Self

from attrs import define, field


class _Access(NamedTuple):
    """`arrival` is an estimate. It decides which waits are merged, never whether the code is right."""

    effects: int  # the registers that it will write, and a bit for its kind
    arrival: int


_NOTHING = _Access(0, 0)


@define
class Counter:
    """An access that finishes in order is done once the count is down to the number of such accesses after it.

    That holds whatever else is outstanding. For one that may finish out of order, the count must reach zero.
    """

    largest: int  # a wait for this count is no wait
    _ordered: list[_Access] = field(factory=list)  # newest first; the last place stands for all older ones too
    _unordered: _Access = _NOTHING
    effects: int = 0

    def issue(self, effects: int, arrival: int, *, in_order: bool) -> None:
        access = _Access(effects, arrival)
        self.effects |= effects
        if not in_order:
            self._unordered = _merge(self._unordered, access)
            return
        self._ordered.insert(0, access)
        if len(self._ordered) > self.largest:
            self._ordered[-2:] = [_merge(*self._ordered[-2:])]

    def count_for(self, effects: int, overtaking: int = 0) -> int | None:
        """The largest count that covers `effects`, and `overtaking` where it finishes out of order."""
        if (effects | overtaking) & self._unordered.effects:
            return 0
        if not effects & self.effects:
            return None
        return next(count for count, access in enumerate(self._ordered) if access.effects & effects)

    def count_by(self, time: int, effects: int) -> int | None:
        """The lowest useful count that should be reached by `time`. Useful is what covers some of `effects`."""
        if self._unordered.effects:
            if self.arrival(0) <= time:
                return 0 if self.effects & effects else None
            if self._unordered.arrival > time:
                return None
        arrived = (count for count, access in enumerate(self._ordered) if access.arrival <= time)
        return next((count for count in arrived if self._ordered[count].effects & effects), None)

    def arrival(self, count: int) -> int:
        ordered = self._ordered[count].arrival if count < len(self._ordered) else 0
        return ordered if count else max(ordered, self._unordered.arrival)

    def wait(self, count: int) -> None:
        del self._ordered[count:]
        if not count:
            self._unordered = _NOTHING
        self.effects = self._unordered.effects
        for access in self._ordered:
            self.effects |= access.effects

    def restart_clock(self, now: int) -> None:
        self._ordered = [_Access(effects, max(0, arrival - now)) for effects, arrival in self._ordered]
        self._unordered = _Access(self._unordered.effects, max(0, self._unordered.arrival - now))

    def copy(self) -> Self:
        return type(self)(self.largest, list(self._ordered), self._unordered, self.effects)

    def join(self, other: Self) -> bool:
        """Each effect keeps only its youngest place, so that a loop of accesses soon brings nothing new."""
        grown = bool(other._unordered.effects & ~self._unordered.effects)
        self._unordered = _merge(self._unordered, other._unordered)
        ordered, seen = [], 0
        for ours, theirs in zip_longest(self._ordered, other._ordered, fillvalue=_NOTHING):
            grown |= bool(theirs.effects & ~ours.effects & ~seen)
            effects, arrival = _merge(ours, theirs)
            ordered.append(_Access(effects & ~seen, arrival))
            seen |= effects
        self._ordered = ordered
        self.effects |= other.effects
        return grown


def _merge(first: _Access, second: _Access) -> _Access:
    return _Access(first.effects | second.effects, max(first.arrival, second.arrival))
