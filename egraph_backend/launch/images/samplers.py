"""A sampler as the texture unit sees it: from the words of its descriptor alone."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...machine.chips import Chip
from ..errors import Fault
from .channels import Reals
from .descriptors import LOD_UNIT
from .fields import generation_of
from .resources import ADDRESS_MODES
from .views import Integers

_MODES = {number: name for name, number in ADDRESS_MODES.items()}
_BORDERS = ((0, 0, 0, 0), (0, 0, 0, 1), (1, 1, 1, 1))
# Of the last word. RADV sets them only for a border of the application's, whereas other descriptors select with them.
_FOREIGN_BITS = 0x3FFFFFFC
_LESS, _EQUAL, _GREATER, _NOT_EQUAL, _ALWAYS = 1, 2, 4, 5, 7  # a comparison's number has a bit for each outcome


class SamplerState(NamedTuple):
    address_modes: tuple[str, ...]
    comparison: int
    is_unnormalized: bool
    truncates: bool  # otherwise a position is rounded to 1/256 of a texel before that texel is chosen
    is_seamless: bool
    min_lod: float
    max_lod: float
    lod_bias: float
    magnifies_linearly: bool
    minifies_linearly: bool
    mip_filter: int  # none, nearest or linear
    border: tuple[int, ...]

    def wrapped(self, axis: int, indices: Integers, size: Integers) -> Integers:
        """Only what falls on the border stays out of range."""
        match self.address_modes[axis]:
            case "repeat":
                return indices % size
            case "mirrored_repeat":
                mirrored: Integers = np.minimum(indices % (2 * size), ~indices % (2 * size))
                return mirrored
            case "clamp_to_edge":
                return np.minimum(np.maximum(indices, 0), size - 1)
            case "mirror_clamp_to_edge":
                return np.minimum(np.maximum(indices, ~indices), size - 1)
        return indices

    def compared(self, reference: Reals, depths: Reals) -> Reals:
        outcomes = (reference < depths) * _LESS | (reference == depths) * _EQUAL | (reference > depths) * _GREATER
        passes = np.where(outcomes, outcomes & self.comparison, self.comparison in (_NOT_EQUAL, _ALWAYS))
        return np.array(passes != 0, np.float64)


def read_sampler(chip: Chip, words: Sequence[int]) -> SamplerState:
    return _sampler(chip, tuple(words))


@lru_cache(maxsize=64)
def _sampler(chip: Chip, words: tuple[int, ...]) -> SamplerState:
    fields = generation_of(chip).sampler.unpack(words)
    modes, border = [fields[f"clamp_{axis}"] for axis in "xyz"], fields["border_color_type"]
    if words[3] & _FOREIGN_BITS or border >= len(_BORDERS):
        raise Fault(f"the descriptor is not that of a sampler with a standard border: its last word is {words[3]:#x}")
    if fields["filter_mode"] or not set(modes) <= _MODES.keys():
        raise Fault("the sampler has a half border, or a minimum or maximum filter, which is not emulated")
    return SamplerState(
        tuple(_MODES[mode] for mode in modes),
        fields["depth_compare_func"],
        bool(fields["force_unnormalized"]),
        bool(fields["trunc_coord"]),
        not fields["disable_cube_wrap"],
        fields["min_lod"] / LOD_UNIT,
        fields["max_lod"] / LOD_UNIT,
        ((fields["lod_bias"] ^ 0x2000) - 0x2000) / LOD_UNIT,
        bool(fields["xy_mag_filter"] & 1),  # the higher bit makes it anisotropic
        bool(fields["xy_min_filter"] & 1),
        fields["mip_filter"],
        _BORDERS[border],
    )
