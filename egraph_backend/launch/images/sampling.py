"""Samples and gathers, for all lanes of a wave at once, as Vulkan defines them.

Weights are exact and sums are in doubles. Any bits make a coordinate: a NaN is zero, and the rest is kept within 2^30
texels. So a result depends on nothing but the operands and the image.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ...nir.stages import Stage
from ..dispatch import Dispatch
from ..memory import Bytes, Memory
from .channels import Reals, float_bits, reals
from .cubes import across_edge, face_and_cube, seen_from
from .formats import Format
from .samplers import SamplerState
from .texels import Texels, unpacked
from .views import Integers, View, axes_of

_FARTHEST, _SUBTEXELS, _MOST_LOD = 2.0**30, 256, 128
_LINEAR = 2  # as a sampler's `mip_filter`
_WORD = np.uint64(0xFFFFFFFF)
_GATHERED = np.array([[0, 1, 1, 0], [1, 1, 0, 0]])[:, :, None]  # the steps in x and in y
_CORNERS = {axes: np.array([*product((0, 1), repeat=axes)]).T[:, :, None] for axes in (1, 2, 3)}


def tolerates_undefined(dispatch: Dispatch) -> bool:
    """Whether a read at an undefined address only has an undefined result. A helper lane may well do one."""
    return dispatch.shader.stage is Stage.FRAGMENT or dispatch.has_random_inputs


class Request(NamedTuple):
    """The operands of a sample, with a column for each lane. With neither `lod` nor `derivatives`, quads give those."""

    dimension: str
    coordinates: Reals  # a cube's are s and t from 1 to 2, and then its face
    lod: Reals | None = None
    derivatives: Reals | None = None  # by x or y of the screen, then by axis
    bias: Reals | None = None
    min_lod: Reals | None = None
    reference: Reals | None = None
    offsets: Integers | None = None


@frozen
class TextureUnit:
    memory: Memory
    view: View
    sampler: SamplerState
    request: Request

    @np.errstate(all="ignore")
    def sample(self) -> Texels:
        self._require_fit(self.view)
        sampler, lod = self.sampler, self._clamped(self._lod())
        is_linear, level = np.where(lod > 0, sampler.minifies_linearly, sampler.magnifies_linearly), self._level(lod)
        may_filter = sampler.minifies_linearly or sampler.magnifies_linearly or sampler.mip_filter == _LINEAR
        if may_filter and self.view.format.is_integer:
            raise self.view.misfit("has integers, which cannot be filtered")
        lower = level.astype(np.int64)
        if not may_filter:
            return Texels(*(each[:, 0] for each in self._footprint(lower, is_linear)[0]))
        total, poison = np.full((4, len(lod)), -0.0), np.zeros((4, len(lod)), np.uint64)
        for chosen, share in (lower, 1 - (level - lower)), (np.ceil(level).astype(np.int64), level - lower):
            if share.any():
                texels, weights = self._footprint(chosen, is_linear)
                counts = weights * share > 0  # or an infinity would spoil the sum from where it has no weight
                total += np.add.reduce(reals(texels.values) * (weights * share), axis=1, where=counts, initial=-0.0)
                poison |= (texels.poison * counts).any(axis=1) * _WORD
        return Texels(float_bits(np.where(np.isnan(total), np.nan, total)), poison)

    @np.errstate(all="ignore")
    def gather(self, component: int) -> Texels:
        """One component of the four texels that a linear filter would blend. The sampler has no say in the level."""
        self._require_fit(self.view)
        if axes_of(self.request.dimension) != 2:
            raise self.view.misfit(f"is {self.view.type}, which has no gathers")
        level = np.floor(np.clip(self._lod(), 0, self.view.last_level) + 0.5).astype(np.int64)
        corner = self._texel_at(self._positions(level) - (0 if self.view.gathers_from_nearest else 0.5))
        texels, _ = self._fetch(level, corner[:, None] + _GATHERED, is_filtered=True)
        return Texels(*(each[component if self.request.reference is None else 0] for each in texels))

    @np.errstate(all="ignore")
    def query_lod(self) -> Texels:
        """The level that a sample would read, and the level of detail before any clamp. It takes no layer."""
        self._require_fit(self.view._replace(type=self.view.type.replace("array", "")))
        lod = self._lod()
        values = float_bits(np.array([self._level(self._clamped(lod)), lod + self.sampler.lod_bias, *[0 * lod] * 2]))
        return Texels(values, np.zeros_like(values))

    def _require_fit(self, view: View) -> None:
        view.require(self.request.dimension)
        if "msaa" in view.type:
            raise view.misfit("has several samples, so it can only be fetched from")
        if self.request.reference is not None and view.format.is_integer:
            raise view.misfit("has integers, which cannot be compared")

    def _lod(self) -> Reals:
        request, lod = self.request, self.request.lod
        if lod is None:
            slopes = _quad_derivatives(request) if request.derivatives is None else request.derivatives
            scale = 1 if self.sampler.is_unnormalized else self.view.sizes[: slopes.shape[1], :1]
            lod = np.log2(((slopes * scale) ** 2).sum(axis=1).max(axis=0)) / 2
        return _within(lod if request.bias is None else lod + request.bias, _MOST_LOD)

    def _clamped(self, lod: Reals) -> Reals:
        sampler, clamp = self.sampler, self.request.min_lod
        least = sampler.min_lod if clamp is None else np.fmax(clamp, sampler.min_lod)
        return np.minimum(np.maximum(lod + sampler.lod_bias, least), sampler.max_lod)

    def _level(self, lod: Reals) -> Reals:
        level = np.minimum(lod, self.view.last_level if self.sampler.mip_filter else 0)
        return level if self.sampler.mip_filter == _LINEAR else np.floor(level + 0.5)

    def _positions(self, level: Integers) -> Reals:
        """In texels, with a row for each axis."""
        request, axes = self.request, axes_of(self.request.dimension)
        places = request.coordinates[:axes]
        if request.dimension == "cube":
            places = _within(places - 1.5, 1) + 0.5
        positions = _within(
            places if self.sampler.is_unnormalized else places * self.view.sizes[:axes, level], _FARTHEST
        )
        return positions if request.offsets is None else positions + request.offsets[:axes]

    def _texel_at(self, positions: Reals) -> Integers:
        return np.floor(positions if self.sampler.truncates else positions + 0.5 / _SUBTEXELS).astype(np.int64)

    def _footprint(self, level: Integers, is_linear: Integers) -> tuple[Texels, Reals]:
        """The texels to blend at one level, by component, tap and lane; and their weights."""
        positions = self._positions(level)
        if not is_linear.any():
            return self._fetch(level, self._texel_at(positions)[:, None], is_filtered=False)[0], np.ones((1, 1))
        positions = np.where(is_linear, positions - 0.5, self._texel_at(positions))[:, None]
        first, steps = np.floor(positions), _CORNERS[len(positions)]
        weights = np.where(steps, positions - first, 1 - (positions - first)).prod(axis=0)
        texels, is_missing = self._fetch(level, first.astype(np.int64) + steps, is_filtered=True)
        # Only three faces meet at a cube's corner, so they share the weight of the fourth texel.
        return texels, np.where(is_missing, 0, weights + (weights * is_missing).sum(axis=0) / 3)

    def _fetch(self, level: Integers, indices: Integers, *, is_filtered: bool) -> tuple[Texels, Integers]:
        """`indices` go by axis, tap and lane. Also says which taps lie beyond a cube's corner."""
        view, request, sizes = self.view, self.request, self.view.sizes[:, None, level]
        place, is_missing = np.zeros((3, *indices.shape[1:]), np.int64), np.zeros(indices.shape[1:], np.int64)
        if request.dimension == "cube":
            place, is_missing = self._on_cube(indices, sizes, is_seamless=is_filtered and self.sampler.is_seamless)
        else:
            for axis, row in enumerate(indices):
                place[axis] = self.sampler.wrapped(axis, row, sizes[axis])
            if "array" in request.dimension:
                place[2] = np.clip(np.rint(_within(request.coordinates[len(indices)], _FARTHEST)), 0, sizes[2] - 1)
        is_border = ((place < 0) | (place >= sizes)).any(axis=0)
        addresses = view.addresses(level, *(place * ~is_border))
        data, poison = self.memory.load_bytes(addresses.ravel(), view.format.size)
        if is_border.any():
            data[is_border.ravel()], poison[is_border.ravel()] = _border(view.format, self.sampler.border), 0
        values, marks = (each.reshape(4, *is_border.shape) for each in unpacked(view.format, data, poison))
        if request.reference is not None:
            reference = np.clip(request.reference, 0, 1) if view.format.numeric == "UNORM" else request.reference
            values[0] = float_bits(self.sampler.compared(reference, reals(values[0])))
            marks[0] = (marks[0] != 0) * _WORD
        return Texels(values, marks), is_missing

    def _on_cube(self, indices: Integers, sizes: Integers, *, is_seamless: bool) -> tuple[Integers, Integers]:
        face, cube = face_and_cube(self.request.coordinates[2])
        faces, size = np.tile(face, (indices.shape[1], 1)), np.tile(sizes[0], (indices.shape[1], 1))
        clamped = np.clip(indices, 0, size - 1)
        beyond = (clamped != indices).sum(axis=0) * is_seamless
        if (at := beyond == 1).any():
            faces[at], clamped[:, at] = across_edge(faces[at], indices[:, at], size[at])
        layers = 6 * np.clip(cube, 0, sizes[2] // 6 - 1) + faces
        return np.vstack([clamped, layers[None]]), beyond // 2


def _within(values: Reals, limit: float) -> Reals:
    return np.where(np.isnan(values), 0, np.minimum(np.maximum(values, -limit), limit))


def _quad_derivatives(request: Request) -> Reals:
    """Coarse ones: a quad's second and third lane, less its first."""
    points = request.coordinates[: axes_of(request.dimension)]
    first = np.arange(points.shape[1]) & ~3
    if request.dimension == "cube":
        face, _ = face_and_cube(request.coordinates[2])
        points = seen_from(face[first], face, 2 * points - 3) / 2
    return np.array([points[:, first + step] - points[:, first] for step in (1, 2)])


@cache
def _border(texel: Format, colour: tuple[int, ...]) -> Bytes:
    """It replaces the channels that the format has."""
    return texel.pack(np.array(colour, np.uint64)[:, None] * np.uint64(texel.one)).ravel()
