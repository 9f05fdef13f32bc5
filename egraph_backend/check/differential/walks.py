"""Random walks over the inputs of a path that keep to its condition. Hundreds are made at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...interpret.state import Mask, ones
from ...lang.lane_floats import Floats, to_bits
from ...lang.lane_integers import Lanes
from .edges import spread_integers
from .paths import LanePath
from .symbolic import Symbolic, Valuation, cone, cost_of
from .value_profile import Probe, ValueProfile

WALKERS = 128
WIDTHS = np.resize([3, 6, 10, 16, 32, 32, 32, 32], WALKERS)  # of each walker's numbers, in bits of 32
_FITTEST = 12
_WANDERING, _CLIMBING = 8000, 1500  # the operations that are evaluated, over all steps


class Walk:
    """Its arrays have a row for each input, and a column for each walker."""

    def __init__(
        self, path: LanePath, facts: Sequence[Symbolic], free: Sequence[Symbolic], random: np.random.Generator
    ) -> None:
        self.facts, self.free, self.work, self._random = facts, free, 0.0, random
        self.start = np.array([each.value for each in free], np.uint64)[:, None]
        self._sizes = np.array([each.size for each in free])
        self._ones = np.array([ones(each.size) for each in free], np.uint64)
        self._float_sizes = np.array([path.trace.roles.float_size(path.origins[each]) or 0 for each in free])

    def wandered(self) -> Lanes:
        """A walker that breaks a fact takes back some changes to the inputs of that fact, and tries again."""
        random, operations = self._random, cone(self.facts, sum(each.inputs for each in self.free))
        bears_on = np.array([[bool(each.inputs & fact.inputs) for fact in self.facts] for each in self.free], "f4")
        good = self.start.repeat(WALKERS, axis=1)
        tried = self._moved(good, np.ones(WALKERS), WIDTHS)
        for _ in range(min(max(_WANDERING // (cost_of(operations) + 1), 4), 16)):
            broken = self._broken(self._evaluated(tried, operations))
            good = np.where(broken.any(axis=0), good, tried)
            tried = np.where((bears_on @ broken > 0) & (random.random(good.shape) < 0.7), good, tried)
            rates = np.maximum(random.choice([0, 0.2, 0.5], WALKERS), 1.5 / len(self.free))
            tried = self._moved(tried, rates * (tried == good).all(axis=0), WIDTHS)
        return good

    def climbed(self, walkers: Lanes, probe: Probe, profile: ValueProfile) -> Lanes:
        """The one that the profile rates best, after a few generations. It is added to the profile."""
        random, best = self._random, None
        for _ in range(min(max(_CLIMBING // cost_of(probe.operations), 2), 5)):
            if best is not None:
                walkers = np.tile(walkers[:, best], -(-WALKERS // _FITTEST))[:, :WALKERS]
                rates = random.choice([1, 2, 4], WALKERS) / len(self.free) * (np.arange(WALKERS) >= _FITTEST)
                walkers = self._moved(walkers, rates, random.permutation(WIDTHS))
            values = self._evaluated(walkers, probe.operations)
            features, self.work = probe.features(values, WALKERS), self.work + 20 + len(probe.operations) / 3
            best = (-(1 + profile.scores(features)) * ~self._broken(values).any(axis=0)).argsort()[:_FITTEST]
        assert best is not None
        profile.add(features[:, best[0]])
        return walkers[:, best[0]]

    def _evaluated(self, walkers: Lanes, operations: Sequence[Symbolic]) -> Valuation:
        self.work += 15 + cost_of(operations) / 8 + len(self.free) / 4
        return Valuation(dict(zip(self.free, walkers, strict=True)), operations)

    def _broken(self, values: Valuation) -> Mask:
        held = np.empty((len(self.facts), WALKERS), np.bool_)
        for at, each in enumerate(self.facts):
            held[at] = values[each]
        return ~held

    def _moved(self, walkers: Lanes, rates: Floats, widths: NDArray[np.int64]) -> Lanes:
        """Adding one number to several inputs keeps them equal, or a start as far from its end."""
        random, moved = self._random, walkers.copy()
        rows, columns = (random.random(walkers.shape) < rates).nonzero()
        old, fresh = walkers[rows, columns], spread_integers(random, self._sizes[rows], widths[columns])
        shifted = old + spread_integers(random, np.full(WALKERS, 32), widths)[columns]
        near = walkers[random.integers(0, len(walkers), len(rows)), columns] + fresh % 3 - 1
        way = random.random(WALKERS)[columns]
        new = np.where(way < 0.2, shifted, np.where((way < 0.35) & (rates[columns] < 1), near, fresh))
        for size in set(self._float_sizes.tolist()) - {0}:
            new = np.where(self._float_sizes[rows] == size, self._floats(size, len(rows)), new)
        moved[rows, columns] = new & self._ones[rows]
        return moved

    def _floats(self, size: int, count: int) -> Lanes:
        """With few digits, so that fusing changes little. Halves come in pairs."""
        numbers = self._random.integers(-15, 32, 2 * count) * 2.0 ** self._random.integers(-6, 3, 2 * count)
        low, high = to_bits(size, numbers).reshape(2, count)
        packed: Lanes = low | high << np.uint64(16) if size == 16 else low
        return packed
