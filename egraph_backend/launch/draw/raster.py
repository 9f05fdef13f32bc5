"""A rasterizer for triangles, with one sample at each pixel's centre: clipping, culling, coverage and barycentrics."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ...lang.lane_integers import Lanes
from ...nir.stages import VertexState
from ..errors import Fault
from ..images.channels import Reals, float_bits, reals
from ..memory import Indices
from .description import Draw
from .words import Flags, Words

_SUBPIXELS = 256  # to which corners snap
_GUARD_BAND = 32768  # pixels from the target's centre, beyond which a triangle is clipped
_BAND = 32  # rows that are scanned at a time


class Quads(NamedTuple):
    """Each array has a row of four for each quad."""

    x: Indices
    y: Indices
    covered: Flags

    def part(self, rows: slice | Flags) -> "Quads":
        return Quads(self.x[rows], self.y[rows], self.covered[rows])


@frozen(eq=False)
class Triangle:
    outline: Indices  # the x and y of each corner after clipping, in subpixels, clockwise
    weights: Reals  # takes a pixel's (x, y, 1) to the three barycentrics, each divided by w
    z: Reals  # of the three vertices, in clip space
    w: Reals
    is_front: bool

    def quads(self, extent: tuple[int, int]) -> Iterator[Quads]:
        """Those with a covered pixel, row by row."""
        left, top = np.maximum(self.outline.min(axis=0) // _SUBPIXELS, 0) & ~1
        right, bottom = np.minimum(self.outline.max(axis=0) // _SUBPIXELS + 1, extent)
        for first in range(top, bottom if left < right else top, _BAND):
            rows, columns = np.mgrid[first : min(first + _BAND, bottom) : 2, left:right:2].reshape(2, -1, 1)
            x, y = columns + np.array([0, 1, 0, 1]), rows + np.array([0, 0, 1, 1])
            covered = self._covers(x, y) & (x < extent[0]) & (y < extent[1])
            if (touched := covered.any(axis=1)).any():
                yield Quads(x, y, covered).part(touched)

    def _covers(self, x: Indices, y: Indices) -> Flags:
        """A centre on an edge is inside only if that is a top or a left edge."""
        x, y = (each * _SUBPIXELS + _SUBPIXELS // 2 for each in (x, y))
        inside = np.ones(x.shape, np.bool_)
        for (from_x, from_y), (dx, dy) in zip(self.outline, np.roll(self.outline, -1, 0) - self.outline, strict=True):
            if dx or dy:
                inside &= dx * (y - from_y) - dy * (x - from_x) >= (0 if dy < 0 or (dy == 0 and dx > 0) else 1)
        return inside

    def entry(self, quads: Quads) -> dict[str, Lanes]:
        """A fragment shader's VGPRs, with a column for each pixel. They are computed in doubles, and rounded once."""
        x, y, covered = quads.x.ravel(), quads.y.ravel(), quads.covered.ravel()
        over_w = self.weights @ np.array([x + 0.5, y + 0.5, np.ones(len(x))])
        with np.errstate(all="ignore"):  # a helper lane may lie on the horizon
            w = 1 / over_w.sum(axis=0)
            barycentrics = {"persp": over_w[1:] * w, "linear": over_w[1:] * self.w[1:, None]}
        floats = {
            **{f"{kind}_{at}": rows for kind, rows in barycentrics.items() for at in ("sample", "center", "centroid")},
            "pull_model": np.array([*over_w[1:], over_w.sum(axis=0)]),
            **{
                f"frag_pos.{axis}": row
                for axis, row in zip("xyzw", (x + 0.5, y + 0.5, self.z @ over_w, w), strict=True)
            },
            "front_face": np.full(len(x), 1.0 if self.is_front else -1.0),
        }
        # `ancillary` has the layer, the sample's number and the shading rate.
        integers = {"pos_fixed_pt": x | y << 16, "sample_coverage": covered, "ancillary": np.zeros(len(x))}
        words = {name: float_bits(rows) for name, rows in floats.items()}
        return words | {name: row.astype(np.uint64) for name, row in integers.items()}


def set_up(exports: Words, state: VertexState, draw: Draw) -> Triangle | None:
    """None if it is culled. `exports` are its position exports, by channel and corner."""
    if exports[0].poison.any():
        raise Fault("a position has undefined bits")
    corners, half = reals(exports[0].values), np.array(draw.extent) / 2
    if not np.isfinite(corners).all():
        return None
    clips, culls = distance_channels(state)
    if exports.poison.reshape(-1, 3)[culls].any():
        raise Fault("a clip or cull distance has undefined bits")
    clipping, culling = (reals(exports.values.reshape(-1, 3)[each]) for each in (clips, culls))
    if (culling < 0).all(axis=1).any() or not np.isfinite(clipping).all():
        return None
    x, y, z, w = corners
    guard_x, guard_y = _GUARD_BAND / half
    polygon = np.eye(3)  # each corner as a blend of the vertices
    for distances in (z, w - z, guard_x * w - x, guard_x * w + x, guard_y * w - y, guard_y * w + y, *clipping):
        polygon = _clipped(polygon, distances)
    if len(polygon) < 3 or (polygon @ w <= 0).any():
        return None
    pixels = (polygon @ corners[:2].T / (polygon @ w)[:, None] + 1) * half
    outline = np.rint(pixels * _SUBPIXELS).astype(np.intp)
    following = np.roll(outline, -1, 0)
    area = (outline[:, 0] * following[:, 1] - following[:, 0] * outline[:, 1]).sum()  # positive if clockwise
    is_whole = np.array_equal(polygon, np.eye(3))
    homogeneous = np.array([*(outline.T / _SUBPIXELS * w if is_whole else (corners[:2] + w) * half[:, None]), w])
    if area == 0 or (area > 0 and draw.cull == "back") or np.linalg.det(homogeneous) == 0:
        return None
    return Triangle(outline[:: np.sign(area)], np.linalg.inv(homogeneous), z, w, is_front=area < 0)


def distance_channels(state: VertexState) -> tuple[list[int], list[int]]:
    """Where the clip distances are, and where all that cull, counting the channels from the end of the last position.

    Mesa 25.0 says it in PA_CL_VS_OUT_CNTL. Later ones pack them, and do not export those that an NGG shader culls by
    (radv_get_num_pos_exports).
    """
    clips, culls = state.pa_cl_vs_out_cntl & 255, state.pa_cl_vs_out_cntl >> 8 & 255
    if not culls:
        exported = 0 if state.ngg and state.ngg.culling else state.cull_dist_mask.bit_count()
        clips, culls = ((1 << state.clip_dist_mask.bit_count() + more) - 1 for more in (0, exported))
    channels = [each for each in range(8) if culls >> each // 4 * 4 & 15]
    clipping, culling = (
        [index - len(channels) for index, each in enumerate(channels) if mask >> each & 1] for mask in (clips, culls)
    )
    return clipping, culling


def _clipped(polygon: Reals, distances: Reals) -> Reals:
    """The part where the distance is not negative (Sutherland and Hodgman)."""
    at = polygon @ distances
    if (at >= 0).all():
        return polygon
    kept = []
    for corner, here, following, there in zip(polygon, at, np.roll(polygon, -1, 0), np.roll(at, -1), strict=True):
        if here >= 0:
            kept.append(corner)
        if (here < 0) != (there < 0):
            kept.append((corner * there - following * here) / (there - here))
    return np.array(kept).reshape(-1, 3)
