"""Random changes to the inputs of a path, for many candidates at once."""

import numpy as np
from numpy.typing import NDArray

from ...interpret.state import Mask, ones
from ...lang.lane_integers import Lanes
from ...prove.graph import FRACTION_BITS
from .edges import float_edges, integer_edges, is_moderate, ordinary_floats, random_bits
from .paths import LanePath
from .roles import POINTER
from .symbolic import Symbolic

NUMBERS = (0, 0, 1, 1, 1, 2, 3, 4, 5, 8, 16, 32, 37, 64, 100, 128, 256, 512, 1024, 2048, 4096, 10_000, 65536)
CANDIDATES = 256
_MOST_CHANGED = 100  # inputs of one candidate


class Mutator:
    """Its arrays have a row for each input, and a column for each candidate."""

    def __init__(
        self,
        path: LanePath,
        inputs: list[Symbolic],
        operations: list[Symbolic],
        random: np.random.Generator,
        *,
        has_exact_floats: bool,
    ) -> None:
        roles, self._random, self._has_exact_floats = path.trace.roles, random, has_exact_floats
        self._original = np.array([each.value for each in inputs], np.uint64)
        self._sizes = np.array([each.size for each in inputs], np.uint64)
        self._ones = np.array([ones(each.size) for each in inputs], np.uint64)
        origins = [path.origins[each] for each in inputs]
        self._weights = np.array([0.3 if roles.inputs.get(each, 0) & POINTER else 1 for each in origins])[:, None]
        self._float_sizes = np.array([roles.float_size(each) or 0 for each in origins])
        tests = [each.operands for each in operations if each.size == 1 and each.operands[0].size > 1]
        self._compared = np.array([0, *{each.value for operands in tests for each in operands}], np.uint64)
        self._gaps = np.array([1, *{abs(each[0].value - each[-1].value) for each in tests}], np.uint64)

    def distance(self, candidates: Lanes) -> NDArray[np.float64]:
        """From the inputs of the run, in bits."""
        original = self._original[:, None]
        return np.asarray(np.log2(1.0 + (np.maximum(candidates, original) - np.minimum(candidates, original))).sum(0))

    def moved_by(self, gap: int) -> Lanes:
        """Each input by itself, up and down. That solves most equations."""
        steps, original = np.eye(len(self._original), dtype=np.uint64) * np.uint64(gap), self._original[:, None]
        moved: Lanes = np.concatenate([original + steps, original - steps], axis=1) & self._ones[:, None]
        return moved

    def offspring(self, parents: Lanes, wanted: int = CANDIDATES) -> Lanes:
        random, (count, kept) = self._random, parents.shape
        first, second = (parents[:, random.integers(0, kept, wanted)] for _ in range(2))
        candidates = np.where(random.random(first.shape) < 0.25, second, first)
        rates = random.choice(np.array([0, 0, 0, 0.1, 0.3, 0.9]), wanted) * min(_MOST_CHANGED / count, 1)
        rates = np.maximum(rates, 1.3 / count)
        rows, columns = (random.random(first.shape) < rates * self._weights).nonzero()
        candidates[rows, columns] = self._changed(candidates[rows, columns], rows, columns) & self._ones[rows]
        copies = (random.random(len(rows)) < 0.06) & (self._weights[rows, 0] == 1)  # for two that must be equal
        others = np.clip(rows + random.choice([-2, -1, -1, 1, 1, 2], len(rows)), 0, count - 1)
        others = np.where(columns % 2, others, random.integers(0, count, len(rows)))[copies]
        candidates[rows[copies], columns[copies]] = candidates[others, columns[copies]] & self._ones[rows[copies]]
        candidates[:, :kept] = parents
        return candidates

    def _changed(self, old: Lanes, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Lanes:
        random, count = self._random, len(old)
        noise, bit = random_bits(random, 64, count), random_bits(random, 6, count) % self._sizes[rows]
        step, sign = random.integers(-1, 2, count).view(np.uint64), (noise >> 63) * 2 - 1
        compared, byte = random.choice(self._compared, count) + step, np.uint64(0xFF) << (bit & 56)
        ways = [
            noise & 7,
            noise % 39 + 1,
            noise & (np.uint64(2) << bit % 13) - 1,
            noise & (np.uint64(2) << bit) - 1,
            old & ~byte | self._original[rows] & byte,
            self._original[rows],
            random.choice(np.array(NUMBERS, np.uint64), count),
            random.choice(integer_edges(32), count),
            compared,
            old + sign * random.choice(self._gaps, count) + step,
            old ^ np.uint64(1) << bit,
            old & ~byte | noise & byte,
            old & ~byte | compared << (bit & 56) & byte,
            old >> 1 + (bit & 7),
        ]
        # A candidate makes many of its changes in one way, as sizes and strides must often fit one another.
        way = np.where(random.random(count) < 0.5, columns % 6, random.integers(0, len(ways), count))
        new: Lanes = np.array(ways)[way, np.arange(count)]
        for size in set(self._float_sizes[self._float_sizes <= self._sizes].tolist()) - {0}:
            at = np.flatnonzero((self._float_sizes[rows] == size) & (self._sizes[rows] >= size))
            is_drawn, shifts = (way[at] < 4) | (way[at] == 6), range(0, int(self._sizes.max()), size)
            fields = ((new[at] >> np.uint64(each) & np.uint64(ones(size)), each) for each in shifts)
            parts = [self._floats(size, bits, is_drawn, columns[at]) << shift for bits, shift in fields]
            new[at] = np.bitwise_or.reduce(parts)
        return new

    def _floats(self, size: int, bits: Lanes, is_drawn: Mask, columns: NDArray[np.intp]) -> Lanes:
        """Every other candidate draws floats of few digits, which fusing changes less."""
        random, count = self._random, len(bits)
        ordinary = ordinary_floats(random, size, count)
        ordinary &= np.where(columns // 6 % 2, ~np.uint64(ones(FRACTION_BITS[size] - 3)), ~np.uint64(0))
        drawn = np.where(random.random(count) < 0.7, ordinary, random.choice(float_edges(size), count))
        floats: Lanes = np.where(is_drawn, drawn, bits)
        # Otherwise what comes of a NaN or a denormal is undefined, and so is a branch on it.
        return floats if self._has_exact_floats else np.where(is_moderate(size, floats), floats, ordinary)
