"""An image as the texture unit sees it: from the words of its descriptor alone."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...lang.lane_integers import Lanes
from ...machine.chips import Chip
from ..errors import Fault
from .descriptors import FIRST_TYPE, FMASK_FORMAT, TYPES
from .fields import generation_of
from .formats import Format, hardware_formats
from .texels import TexelAddresses

Integers = NDArray[np.int64]


def axes_of(dimension: str) -> int:
    """How many of the coordinates are filtered. A cube's third is its face."""
    return 2 if dimension == "cube" else int(dimension[0])


def coordinates_of(dimension: str) -> int:
    """With the layer, but without the sample."""
    return axes_of(dimension) + (dimension == "cube" or "array" in dimension)


class View(NamedTuple):
    address: int
    type: str  # one of TYPES
    format: Format
    sizes: Integers  # rows for width, height, and depth or layers; a column for each level from the base on
    starts: Integers  # of the same levels, in bytes
    first_layer: int
    samples: int
    gathers_from_nearest: bool
    name_of: Callable[[int], object] = lambda _: None  # what is at an address, for messages

    @property
    def last_level(self) -> int:
        return len(self.starts) - 1

    def misfit(self, cause: str) -> Fault:
        name = self.name_of(self.address)
        return Fault(f"the image{f' of {name}' if name else ''} {cause}")

    def require(self, dimension: str) -> None:
        """An instruction for arrays also takes an image of one layer, which RADV does not describe as an array."""
        if self.type not in (dimension, dimension.replace("array", "")):
            raise self.misfit(f"is {self.type}, but the instruction takes {dimension}")

    def addresses(self, level: Integers, x: Integers, y: Integers, z: Integers, sample: Integers | int = 0) -> Lanes:
        width, height, _ = self.sizes[:, level]
        pixel = ((z + self.first_layer) * height + y) * width + x
        offsets: Integers = self.starts[level] + (pixel * self.samples + sample) * self.format.size
        return (offsets + self.address).astype(np.uint64)

    def locate(
        self, dimension: str, coordinates: Sequence[Lanes], level: Lanes | None, sample: Lanes | None
    ) -> TexelAddresses:
        """For a fetch, a store or an atomic. All its numbers are unsigned, so a negative one is out of bounds."""
        self.require(dimension)
        zero = np.zeros_like(coordinates[0])
        if dimension == "1darray":
            coordinates = coordinates[0], zero, coordinates[1]
        others = (zero if each is None else each for each in (level, sample))
        place = np.array([*[*coordinates, zero, zero][:3], *others]).astype(np.int64)
        inside = (place[:3] < self.sizes[:, np.minimum(place[3], self.last_level)]).all(axis=0)
        lanes = np.flatnonzero(inside & (place[3] <= self.last_level) & (place[4] < self.samples))
        x, y, z, levels, samples = place[:, lanes]
        return TexelAddresses(self.format, len(zero), lanes, self.addresses(levels, x, y, z, samples))

    def resinfo(self, level: Lanes) -> Lanes:
        """The sizes at a level, or zeros if it has no such level, and then the number of levels."""
        sizes = self.sizes[:, np.minimum(level, self.last_level)] * (level <= self.last_level)
        rows = sizes[[0, 2, 2]] if self.type == "1darray" else sizes
        return np.vstack([rows, np.full(len(level), len(self.starts))]).astype(np.uint64)


def read_view(chip: Chip, words: Sequence[int], name_of: Callable[[int], object] | None = None) -> View | None:
    """None for a null descriptor."""
    if not any(words):
        return None
    view = _view(chip, tuple(words))
    return view._replace(name_of=name_of) if name_of else view


@lru_cache(maxsize=256)
def _view(chip: Chip, words: tuple[int, ...]) -> View:
    generation = generation_of(chip)
    fields = generation.image.unpack(words)
    if fields["type"] < FIRST_TYPE:
        raise Fault(f"the descriptor is not that of an image: its fourth word is {words[3]:#x}")
    kind, number = TYPES[fields["type"] - FIRST_TYPE], fields["format"]
    texel = FMASK_FORMAT if number in generation.fmask_formats.values() else hardware_formats(chip).get(number)
    if not texel:
        raise Fault(f"the image's descriptor has the format {number}, which is not emulated")
    samples, last_level = (1 << fields["last_level"], 0) if "msaa" in kind else (1, fields["last_level"])
    depth, first_layer = 1 + fields["depth"], fields["base_array"]
    sizes = np.maximum(
        np.array([[fields["width"] + 1], [fields["height"] + 1], [depth]]) >> np.arange(last_level + 1), 1
    )
    if kind != "3d":
        sizes[2] = fields.get("last_array", fields["depth"]) + 1
    lengths = sizes.prod(axis=0) * samples * texel.size
    sizes[2] -= first_layer
    base = fields["base_level"]
    if base > last_level or sizes[2, -1] < (6 if kind == "cube" else 1):
        raise Fault("the image's descriptor leaves it no level or no layer")
    levels = sizes[:, base:], (np.cumsum(lengths) - lengths)[base:]
    is_flawed = generation.nearest_integer_gathers and texel.is_integer
    return View(
        fields["address"] << 8, kind, texel.with_dst_sel(fields["dst_sel"]), *levels, first_layer, samples, is_flawed
    )
