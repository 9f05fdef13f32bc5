"""Coverage, clipping, culling and barycentrics, and how quads are packed into waves."""

import itertools

import numpy as np
import pytest

from egraph_backend.launch.draw.description import Draw
from egraph_backend.launch.draw.packing import Piece, attributes_of, packed
from egraph_backend.launch.draw.raster import distance_channels, set_up
from egraph_backend.launch.draw.words import Words
from egraph_backend.launch.errors import Fault
from egraph_backend.nir.stages import FragmentInput, Ngg, VertexState
from tests.helpers.stages import bits, floats

EXTENT = 8, 8
WHOLE = (0, 0), (0, 16), (16, 0)  # counter-clockwise, and over the whole target


def triangle(pixels, z=0.5, w=1, cull="none", distances=(), extent=EXTENT, **state):
    """Its z is after the division by w."""
    x, y = (np.array(pixels) / extent * 2 - 1).T
    exports = [np.array([x, y, z * np.ones(3), np.ones(3)]) * w, *distances]
    draw = Draw(vertex_count=3, extent=extent, cull=cull)
    return set_up(Words.of(bits(exports)), VertexState(pos_exports=len(exports), **state), draw)


def coverage(shape, extent=EXTENT):
    counts = np.zeros(extent[::-1], int)
    for quads in shape.quads(extent) if shape else ():
        assert quads.covered.any(axis=1).all() and not (quads.x[:, 0] % 2).any() and not (quads.y[:, 0] % 2).any()
        np.add.at(counts, (quads.y[quads.covered], quads.x[quads.covered]), 1)
    return counts


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))])
def test_a_centre_on_an_edge_is_covered_only_at_the_top_and_the_left(order):
    corners = np.array([(0.5, 0.5), (3.5, 0.5), (0.5, 3.5)])[[*order]]
    assert coverage(triangle(corners))[:4, :4].tolist() == [[1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize("extent", [(8, 8), (7, 69)])
def test_a_fan_covers_each_pixel_once(extent):
    rim = [(-1.5, -1.5), (3.5, -1.5), (8.5, -1.5), (8.5, 3.5), (8.5, 70), (3.5, 70), (-1.5, 70), (-1.5, 3.5)]
    fan = [triangle([(3.5, 3.5), *edge], extent=extent) for edge in itertools.pairwise([*rim, rim[0]])]
    assert (sum(coverage(each, extent) for each in fan) == 1).all()


def test_what_is_culled():
    assert triangle(WHOLE, cull="back").is_front
    assert not triangle(WHOLE[::-1]).is_front
    assert not triangle(WHOLE[::-1], cull="back")
    assert not triangle([(0, 0), (2, 2), (5, 5)])
    assert not triangle(WHOLE, z=np.nan)
    assert not triangle(WHOLE, w=-1)


def test_depth_clips():
    assert coverage(triangle(WHOLE, z=np.array([-0.5, -0.5, 3.5]))).tolist() == [[0, 0, 1, 1, 1, 1, 0, 0]] * 8


def test_a_floor_that_reaches_behind_the_eye_ends_at_the_horizon():
    corners = np.array([(-1e4, 1, -11, -10), (1e4, 1, -11, -10), (0, 1, 1e4 - 1, 1e4)]).T
    floor = set_up(Words.of(bits([corners])), VertexState(), Draw(vertex_count=3, extent=EXTENT))
    assert coverage(floor).tolist() == [[0] * 8] * 4 + [[1] * 8] * 4
    (quads,) = floor.quads(EXTENT)
    assert floats(Words.of(floor.entry(quads)["frag_pos.w"])) == pytest.approx(4 / (quads.y.ravel() - 3.5))


def test_a_huge_triangle_is_clipped_to_the_guard_band():
    assert coverage(triangle([(4, -1e12), (4, 1e12), (1e12, 4)])).tolist() == [[0] * 4 + [1] * 4] * 8


def test_distances_clip_and_cull():
    clipping = [[(-3, -3, 13), (1, 1, -1), (0, 0, 0), (0, 0, 0)]]
    state = {"clip_dist_mask": 1, "cull_dist_mask": 2}
    assert coverage(triangle(WHOLE, distances=clipping, **state)).tolist() == [[0] * 3 + [1] * 5] * 8
    assert not triangle(WHOLE, distances=[[(1, 1, 1), (-1, -1, -1), (0, 0, 0), (0, 0, 0)]], **state)


@pytest.mark.parametrize(
    ("state", "channels"),
    [
        (VertexState(clip_dist_mask=5, cull_dist_mask=16, pa_cl_vs_out_cntl=0xC01505), ([-8, -6], [-8, -6, -4])),
        (VertexState(clip_dist_mask=5, cull_dist_mask=16), ([-4, -3], [-4, -3, -2])),
        (VertexState(clip_dist_mask=5, cull_dist_mask=16, ngg=Ngg(culling=True)), ([-4, -3], [-4, -3])),
    ],
)
def test_mesa_26_packs_the_distances(state, channels):
    assert distance_channels(state) == channels


def test_an_undefined_position_is_a_fault():
    with pytest.raises(Fault, match="a position has undefined bits"):
        set_up(Words.undefined(1, 4, 3), VertexState(), Draw(vertex_count=3))


def test_barycentrics():
    shape = triangle(WHOLE, z=np.array([0, 0.5, 1]), w=np.array([1, 2, 4]))
    entry = {name: floats(Words.of(rows[..., 1])) for name, rows in shape.entry(next(shape.quads(EXTENT))).items()}
    linear = np.array([28, 1, 3]) / 32  # at (1.5, 0.5)
    over_w = linear / (1, 2, 4)
    assert entry["linear_center"] == pytest.approx(linear[1:])
    assert entry["persp_center"] == pytest.approx(over_w[1:] / over_w.sum())
    assert entry["pull_model"] == pytest.approx([*over_w[1:], over_w.sum()])
    assert [entry[f"frag_pos.{axis}"] for axis in "xyzw"] == pytest.approx([1.5, 0.5, 3.5 / 32, 1 / over_w.sum()])


def test_attributes_by_mode():
    modes = [FragmentInput(at, mode, 0) for at, mode in enumerate(("float32", "flat", "explicit"))]
    inputs = [*modes, FragmentInput(3, "float32", constant=[1, 0, 0, 0]), FragmentInput(4, "point_coord")]
    attributes = attributes_of(inputs, Words.of(bits([[(1, 3, 7)] * 4])))
    assert floats(attributes[:, 0]) == [[1, 2, 6], [1, 0, 0], [1, 3, 7], [1, 0, 0], [None] * 3]


def test_each_half_is_an_attribute_of_its_own():
    parameters = Words.of(np.array([[(1, 10, 3, 20, 7, 50)] * 4], "<f2").view("<u4"))
    parameters.poison[0, 0, 2] = 1 << 16
    attributes = attributes_of([FragmentInput(0, "float16_hi", 0)], parameters)[0, 0]
    assert attributes.values.astype("<u4").view("<f2").tolist() == [1, 10, 2, 10, 6, 40]
    assert attributes.poison.tolist() == [0, 0, 0xFFFF0000]


def test_waves_hold_several_primitives_and_split_them():
    shapes = [triangle([(0, 0), (0, 4), (4, 0)]), triangle([(0, 0), (0, 2), (2, 0)]), triangle(WHOLE)]
    pieces = [Piece(each, Words.of(np.full((1, 4, 3), at)), *each.quads(EXTENT)) for at, each in enumerate(shapes)]
    first, second = packed(pieces, 64)
    assert (first.prim_mask >> 16, second.prim_mask >> 16) == (0b1100, 0x8000)
    assert first.parameters(0, 0, 64).values[0, ::4].tolist() == [0, 0, 0, 1] + [2] * 12
    assert (len(second.covered), second.parameters(0, 0, 64).values[0, 0]) == (16, 2)
