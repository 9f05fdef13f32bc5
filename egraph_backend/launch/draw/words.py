"""Arrays of 32-bit words with their undefined bits, as they pass between shaders and fixed-function units."""

from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ...lang.lane_integers import Lanes

Flags = NDArray[np.bool_]


@frozen(eq=False)
class Words:
    """Indexing works as in NumPy, on both arrays."""

    values: Lanes
    poison: Lanes

    @staticmethod
    def undefined(*shape: int) -> "Words":
        return Words(np.zeros(shape, np.uint64), np.full(shape, 0xFFFFFFFF, np.uint64))

    @staticmethod
    def of(values: Any, poison: int = 0) -> "Words":
        array = np.asarray(values).astype(np.uint64)
        return Words(array, np.full_like(array, poison))

    def __getitem__(self, index: Any) -> "Words":
        return Words(self.values[index], self.poison[index])

    def __setitem__(self, index: Any, words: "Words") -> None:
        self.values[index], self.poison[index] = words.values, words.poison

    def half(self, high: int) -> "Words":
        shift, ones = np.uint64(16 * high), np.uint64(0xFFFF)
        return Words(self.values >> shift & ones, self.poison >> shift & ones)
