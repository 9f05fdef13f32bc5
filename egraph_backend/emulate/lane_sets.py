"""Lane masks, as integers and as arrays."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..lang.lane_integers import Lanes
from ..launch.memory import Indices

Flags = NDArray[np.bool_]


class LaneSet(NamedTuple):
    """Some lanes of a wave, in each of the forms that instructions need."""

    mask: int
    byte_mask: int  # four bits for each lane
    flags: Flags
    indices: Indices
    is_full: bool


@lru_cache(maxsize=4096)
def lane_set(mask: int, wave_size: int) -> LaneSet:
    flags = unpack(mask, wave_size).view(np.bool_)
    return LaneSet(mask, int(f"{mask:b}", 16) * 15, flags, np.flatnonzero(flags), mask.bit_count() == wave_size)


def unpack(mask: int, length: int) -> NDArray[np.uint8]:
    return np.unpackbits(np.frombuffer(mask.to_bytes(length // 8, "little"), np.uint8), bitorder="little")


def pack(flags: Flags | Lanes | NDArray[np.uint8]) -> int:
    """A bit for each element that is not zero. A single element stands for all lanes."""
    if len(flags) == 1:
        return -1 if flags[0] else 0
    return int.from_bytes(np.packbits(flags.astype(np.bool_), bitorder="little").tobytes(), "little")
