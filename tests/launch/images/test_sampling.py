import numpy as np
import pytest
from attrs import evolve

from egraph_backend.launch.errors import Fault
from egraph_backend.launch.images.channels import reals
from egraph_backend.launch.images.resources import ADDRESS_MODES
from egraph_backend.launch.images.samplers import read_sampler
from egraph_backend.launch.images.sampling import Request, TextureUnit
from egraph_backend.launch.images.views import read_view
from tests.helpers.images import Placed, words

PYRAMID = Placed(
    "gfx1030", "1d", (8, 1, 1), content=np.repeat([0, 1, 2, 3], [8, 4, 2, 1]).astype("<f4").tobytes(), levels=4
)


def unit(placed, coordinates, sampler=None, **operands):
    chip, coordinates = placed.abi.chip, np.array(coordinates, float)
    view = read_view(chip, words(placed.descriptor))
    given = {name: None if each is None else np.array(each, float) for name, each in operands.items()}
    request = Request(view.type, coordinates, **{"lod": np.zeros(coordinates.shape[1])} | given)
    return TextureUnit(placed.memory, view, read_sampler(chip, words(placed.sampler(**sampler or {}))), request)


def red(texels):
    return reals(texels.values[0]).tolist()


@pytest.mark.parametrize(
    ("mode", "texels"),
    [
        ("repeat", [2, 3, 0, 1]),
        ("mirrored_repeat", [1, 0, 3, 2]),
        ("clamp_to_edge", [0, 0, 3, 3]),
        ("mirror_clamp_to_edge", [1, 0, 3, 3]),
        ("clamp_to_border", [1, 1, 1, 1]),
    ],
)
def test_address_modes(mode, texels):
    outside = [[-1.5 / 4, -0.5 / 4, 4.5 / 4, 5.5 / 4]]
    assert red(unit(Placed("gfx1030", "1d", (4, 1, 1)), outside, {"address": (mode,) * 3}).sample()) == texels


@pytest.mark.parametrize(
    ("sampler", "operands", "levels"),
    [
        ({}, {"lod": [-1, 0.4, 1.6, 9]}, [0, 0, 2, 3]),
        ({"mipmap": "linear"}, {"lod": [-1, 0.25, 1.5, 9]}, [0, 0.25, 1.5, 3]),
        (
            {"mipmap": "linear", "lod_bias": -0.5, "min_lod": 1, "max_lod": 2},
            {"lod": [0, 2, 2.25, 9]},
            [1, 1.5, 1.75, 2],
        ),
        ({}, {"lod": None, "bias": [0, 1, -1, 0], "min_lod": [0, 0, 0, 3]}, [1, 2, 0, 3]),
        ({}, {"lod": None, "derivatives": [[[0, 0.25, 0, 1]], [[0, 0, -0.5, 0]]]}, [0, 1, 2, 3]),
    ],
)
def test_the_level(sampler, operands, levels):
    assert red(unit(PYRAMID, [[0, 0.125, 0.25, 0.9]], sampler, **operands).sample()) == levels


def test_a_query_gives_the_level_with_and_without_its_clamp():
    lods = reals(unit(PYRAMID, [[0, 4, 0, 0]], lod=None).query_lod().values)
    assert lods[:2, 0].tolist() == [3, 5]


def test_a_quad_across_the_edge_of_a_cube_stays_at_its_level():
    cube = Placed("gfx1030", "cube", (16, 16, 1), layers=6, levels=5)
    from_z_to_x = [[2 - 1 / 32, 1 + 1 / 32] * 2, [1.5] * 4, [4, 0] * 2]
    assert reals(unit(cube, from_z_to_x, lod=None).query_lod().values[1]) == pytest.approx([0] * 4, abs=0.1)


def test_three_faces_share_the_corner_of_a_cube():
    cube = Placed("gfx1030", "cube", (1, 1, 1), layers=6)
    assert red(unit(cube, [[2], [1], [4]], {"filter": "linear"}).sample()) == [(4 + 0 + 2) / 3]


@pytest.mark.parametrize(
    ("compare", "passes"),
    [("less", [1, 0, 0, 0]), ("greater_or_equal", [0, 1, 1, 0]), ("not_equal", [1, 0, 1, 1]), ("never", [0] * 4)],
)
def test_comparisons(compare, passes):
    depths = Placed("gfx1030", "1d", (2, 1, 1), "D32_SFLOAT")
    assert red(unit(depths, [[0.75] * 4], {"compare": compare}, reference=[0, 1, 2, np.nan]).sample()) == passes


def test_a_texel_without_weight_does_not_count():
    line = Placed("gfx1030", "1d", (2, 1, 1), content=np.array([5, np.inf], "<f4").tobytes())
    assert red(unit(line, [[0.25, 0.3]], {"filter": "linear"}).sample()) == [5, np.inf]


@pytest.mark.parametrize(("target", "texels"), [("gfx803", [3, 2, 2, 3]), ("gfx900", [2, 3, 1, 0])])
def test_old_chips_gather_integers_half_a_texel_off(target, texels):
    placed = Placed(target, "2d", (2, 2, 1), "R8_UINT", bytes(range(4)))
    gathered = unit(placed, [[0.5], [0.5]], {"address": ("repeat", "clamp_to_edge", "repeat")}).gather(0)
    assert gathered.values[:, 0].tolist() == texels


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", ADDRESS_MODES)
@pytest.mark.parametrize(
    ("view", "extent", "layers"), [("3d", (5, 3, 2), 1), ("2d_array", (5, 3, 1), 3), ("cube_array", (3, 3, 1), 12)]
)
def test_any_operands_blend_texels_of_the_image_and_each_lane_by_itself(mode, view, extent, layers):
    placed, random = Placed("gfx1030", view, extent, layers=layers, levels=2), np.random.default_rng(3)
    odd = random.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-45, -0.0, 0.3, 1.7, 5], (4, 256))
    sampler = {"filter": "linear", "mipmap": "linear", "address": (mode,) * 3}
    for lod in None, odd[3]:
        together = red(unit(placed, odd[:3], sampler, lod=lod).sample())
        assert all(0 <= each < placed.image.size // 4 for each in together)
    assert [red(unit(placed, odd[:3, [n]], sampler, lod=odd[3, [n]]).sample())[0] for n in range(16)] == together[:16]


def test_integers_are_not_filtered():
    with pytest.raises(Fault, match="integers, which cannot be filtered"):
        unit(Placed("gfx1030", "1d", (2, 1, 1), "R32_UINT"), [[0]], {"filter": "linear"}).sample()


def test_only_a_query_can_do_without_the_layer():
    layered = unit(Placed("gfx1030", "2d_array", (4, 4, 1), layers=2), [[0, 1, 0, 0], [0] * 4], lod=None)
    flat = evolve(layered, request=layered.request._replace(dimension="2d"))
    assert reals(flat.query_lod().values[1]).tolist() == [2] * 4
    with pytest.raises(Fault, match="is 2darray, but the instruction takes 2d"):
        flat.sample()
