"""Loads and stores of whole texels, wherever an image's or a buffer's descriptor has put them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...lang.lane_integers import Lanes
from ..errors import Fault
from ..memory import Bytes, Indices, to_elements
from .formats import ZERO, Format

NULL_FORMAT = Format((32,), "UINT", (ZERO,) * 4)
_HALF = np.uint64(0xFFFF)


class Texels(NamedTuple):
    """A row for each component, and a column for each lane."""

    values: Lanes
    poison: Lanes

    def narrowed(self, texel: Format) -> "Texels":
        return Texels(texel.narrowed(self.values), (self.poison != 0) * _HALF)

    def widened(self, texel: Format) -> "Texels":
        return Texels(texel.widened(self.values), (self.poison != 0) * np.uint64(0xFFFFFFFF))


class TexelAddresses(NamedTuple):
    format: Format
    lanes: int  # how many asked
    inside: Indices  # those of them whose texel is within bounds
    addresses: Lanes  # of those texels

    @staticmethod
    def nowhere(lanes: int) -> "TexelAddresses":
        """Behind a null descriptor."""
        return TexelAddresses(NULL_FORMAT, lanes, np.zeros(0, np.intp), np.zeros(0, np.uint64))

    @property
    def unit(self) -> int:
        """The size of the elements that a texel is moved in."""
        return min(self.format.size & -self.format.size, 4)

    def load(self, read: Callable[[Lanes, int], tuple[Bytes, Bytes]]) -> Texels:
        """Out of bounds a texel's bits are zero, and so a format without alpha still gives it as one."""
        data, poison = np.zeros((2, self.lanes, self.format.size), np.uint8)
        if len(self.inside):
            data[self.inside], poison[self.inside] = read(self.addresses, self.format.size)
        return unpacked(self.format, data, poison)

    def stored(self, texels: Texels) -> tuple[Lanes, Lanes]:
        """What to write at `addresses`: values and poison, with a row for each element."""
        values, poison = self.format.pack(texels.values), self.format.pack_poison(texels.poison)
        return to_elements(values[self.inside], self.unit), to_elements(poison[self.inside], self.unit)

    def require_atomic(self, size: int) -> None:
        if self.format is not NULL_FORMAT and self.format.widths != (32,) * (size // 4):
            raise Fault(f"an atomic of {8 * size} bits cannot work on the format {self.format}")


def unpacked(texel: Format, data: Bytes, poison: Bytes) -> Texels:
    values = texel.unpack(data)
    return Texels(values, texel.unpack_poison(poison) if np.count_nonzero(poison) else np.zeros_like(values))
