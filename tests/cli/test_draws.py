"""`egb run` with a vertex and a fragment shader: the example's picture, lavapipe's results, and bad input."""

import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from egraph_backend.launch.images.formats import FORMATS
from egraph_backend.launch.pictures import png
from egraph_backend.machine.chips import MAIN_TARGETS
from tests.helpers.commands import EXAMPLES, egb, refusal

CUBE = EXAMPLES / "cube"
STAGES = [CUBE / "cube.vs.nir", CUBE / "cube.fs.nir"]


def acos_code(stages):
    return [word for each in stages for word in ("--code", each.with_suffix(".aco.bin"))]


def picture_drawn(stages, folder, *flags):
    done = egb("run", *stages, "--launch", CUBE / "launch.json", "--out-dir", folder, "--png", *flags)
    assert done.exit_code == 0, done.output
    pixels = np.array(Image.open(folder / "color.png"))
    assert pixels.tobytes() == (folder / "color.bin").read_bytes()
    return pixels.astype(int)


def assert_is_the_manuals(pixels):
    """A product that is fused or not can move a channel by one."""
    assert abs(pixels - np.array(Image.open(EXAMPLES.parent / "docs/cube.png"))).max() <= 1


@pytest.mark.parametrize("flags", [[], ["--interpret"], acos_code(STAGES)], ids=["ours", "nir", "aco"])
def test_the_manuals_picture_is_what_the_example_draws(flags, tmp_path):
    assert_is_the_manuals(picture_drawn(STAGES, tmp_path, *flags))


def test_it_draws_the_same_from_glsl(tmp_path, radv):
    assert_is_the_manuals(picture_drawn([CUBE / "cube.vert", CUBE / "cube.frag"], tmp_path, "--target", "gfx1100"))


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_draws_give_lavapipes_results(target, shared, tmp_path):
    """Each target takes every other case."""
    cases = sorted(shared.glob(f"sets/graphics/cases/launches/*/{target}.vs.nir"))
    for vertex in cases[list(MAIN_TARGETS).index(target) % 2 :: 2]:
        case, stages = vertex.parent, [vertex, vertex.with_name(f"{target}.fs.nir")]
        for flags in (acos_code(stages), ["--interpret"]):
            assert egb("run", *stages, "--launch", case / "launch.json", "--out-dir", tmp_path, *flags).exit_code == 0
            for name, how in json.loads((case / "expect.json").read_text())["buffers"].items():
                dtype = {"bytes": "u1", "f16": "<f2", "f32": "<f4"}[how["type"]]
                got, wanted = (np.fromfile(each / name, dtype) for each in (tmp_path, case / "expect"))
                np.testing.assert_allclose(got, wanted, how.get("rtol", 0), how.get("atol", 0), err_msg=str(case))


@pytest.fixture
def cube(tmp_path, monkeypatch):
    """The command for a copy of the example. Nothing may be written."""
    monkeypatch.chdir(shutil.copytree(CUBE, tmp_path / "cube"))
    yield ["run", "cube.vs.nir", "cube.fs.nir", "--launch", "launch.json", "--out-dir", "out", "--interpret"]
    assert not (tmp_path / "cube/out").exists()


def edit(file, path, value):
    """None deletes the key."""
    with open(file) as stream:
        inner = data = json.load(stream)
    *outer, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in outer:
        inner = inner[key]
    if value is None:
        del inner[last]
    else:
        inner[last] = value
    with open(file, "w") as stream:
        json.dump(data, stream, indent=1)


BUFFER = "draw.vertex_buffer"
BAD_INPUT = [
    ("launch.json", "draw.extent", [128, 127], "has 65,536 bytes, but a target of R8G8B8A8_SRGB (128x127) has 65,024"),
    ("launch.json", "draw.extent", [128], "must be two sizes"),
    ("launch.json", "draw.extent.0", 10**6, "must be from 1 to 4096"),
    ("launch.json", "draw.instance_count", 10**4, "has 360,000 vertices in all; the limit is 262,144"),
    ("launch.json", "draw.first_vertex", 1, "has 720 bytes, but vertex 36 ends at 740"),
    ("launch.json", "draw.targets", [], "has no target for location 0"),
    ("launch.json", "draw.targets.0.format", "R32_SFLOAT", "is R32_SFLOAT, but the pipeline was compiled for R8G8B8A8"),
    ("launch.json", "draw.targets.0.file", "tiles.bin", "repeats the file of an earlier entry"),
    ("launch.json", "draw.targets.0.file", "../color.bin", "must name a file in the launch's folder"),
    ("launch.json", "draw.targets.0.file", "none.bin", "none.bin: cannot read it"),
    ("launch.json", "draw.depth", {"file": "color.bin", "format": "R32_SFLOAT"}, 'must be "D16_UNORM" or "D32_SFLOAT"'),
    ("launch.json", BUFFER, None, "lacks `vertex_buffer`, but the vertex shader has inputs"),
    ("launch.json", f"{BUFFER}.stride", 16, "is 16, but the pipeline was compiled for 20"),
    ("launch.json", f"{BUFFER}.attributes.2", None, "has none for location 2"),
    ("launch.json", f"{BUFFER}.attributes.2.location", 1, "repeats the location"),
    ("launch.json", f"{BUFFER}.attributes.2.format", "R16G16_SFLOAT", "compiled for R16G16_UNORM"),
    ("launch.json", f"{BUFFER}.attributes.2.offset", 12, "is 12, but the pipeline was compiled for 16"),
    ("launch.json", "samplers", [], "has no sampler for set 0, binding 1"),
    ("launch.json", "groups", [1, 1, 1], "`groups` is for a compute shader"),
    ("cube.fs.json", "target", "gfx1031", "this is for gfx1031, but cube.vs.nir is for gfx1030"),
    (
        "cube.fs.json",
        "fragment.inputs.0.param",
        7,
        "differs from that of cube.vs.nir: it reads parameter 7",
    ),
    ("cube.vs.json", "vertex.param_exports", 9, "for another fragment shader"),
    ("cube.fs.json", "descriptors.1.offset", 64, "set 0, binding 1 is 1 combined_image_sampler at offset 64 here"),
    ("cube.fs.json", "fragment.samples", 4, "its pipeline has 4 samples"),
    ("cube.vs.json", "vertex.topology", "point_list", "its pipeline draws a point_list"),
]


@pytest.mark.parametrize(("file", "path", "value", "message"), BAD_INPUT, ids=[each[-1] for each in BAD_INPUT])
def test_bad_input_is_named(file, path, value, message, cube):
    edit(file, path, value)
    assert message in refusal(*cube)


@pytest.mark.parametrize(
    ("shaders", "message"),
    [
        (
            ["cube.fs.nir", "cube.vs.nir"],
            "cube.fs.nir: this is a fragment shader, but the first of a draw",
        ),
        (["cube.vs.nir", EXAMPLES / "scale.nir"], "this is a compute shader, but the second of a draw"),
        (["cube.fs.nir"], "a fragment shader runs in a draw"),
        ([EXAMPLES / "scale.nir"], "launch.json:2: `draw` is for a vertex and a fragment shader"),
    ],
)
def test_the_wrong_shaders_are_named(shaders, message, cube):
    assert message in refusal("run", *shaders, *cube[3:])


def test_no_input_is_overwritten(cube):
    assert "would overwrite an input" in refusal(*cube[:5], "--out-dir", ".")
    shutil.copy("scene.bin", "color.png")
    edit("launch.json", "buffers.0.file", "color.png")
    assert "the picture of color.bin would overwrite another output" in refusal(*cube, "--png")


def test_a_fault_names_the_code_of_its_stage(cube):
    done = egb(*cube[:-1], "--code", "cube.vs.aco.bin", "--code", "cube.vs.aco.bin")
    assert done.exit_code == 1 and "fragment wave 0" in done.stderr
    assert egb(*cube[:-1], "--code", "cube.vs.aco.bin").exit_code == 2


def test_the_steps_count_over_both_stages(cube):
    done = egb(*cube, "--max-steps", 1000)
    assert done.exit_code == 3 and done.stderr.startswith("cube.fs.nir: ")


@pytest.mark.parametrize(
    ("texel", "content", "shown"),
    [
        ("D32_SFLOAT", np.array([0.5, 7], "<f4"), [128, 255]),
        ("R16G16_SINT", np.array([-3, 9, 999, 0], "<i2"), [[0, 9, 0], [255, 0, 0]]),
        ("B8G8R8A8_SRGB", np.arange(8, dtype="u1"), [[2, 1, 0, 3], [6, 5, 4, 7]]),
    ],
)
def test_pictures(texel, content, shown):
    assert np.array(Image.open(io.BytesIO(png(content.tobytes(), FORMATS[texel], 2, 1)))).tolist() == [shown]
