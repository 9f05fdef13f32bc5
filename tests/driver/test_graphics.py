"""Captures of a vertex and a fragment shader."""

import json
import shutil
from pathlib import Path

import pytest

from egraph_backend import CaptureOptions, capture_shader, load_shader
from egraph_backend.driver.captures import capture_pipeline
from egraph_backend.driver.formats import VK_FORMATS, format_size
from egraph_backend.driver.glsl import compile_glsl
from egraph_backend.driver.sources import pipeline_request
from tests.helpers.commands import egb, refusal

VERTEX = """#version 460
layout(location = 0) in vec3 position;
layout(location = 2) in uvec2 bones;
layout(location = 0) out vec2 uv;
layout(location = 1) flat out uint material;
void main() { gl_Position = vec4(position, gl_InstanceIndex); uv = position.yx; material = bones.y; }
"""
FRAGMENT = """#version 460
layout(location = 0) in vec2 uv;
layout(location = 1) flat in uint material;
layout(binding = 0) uniform sampler2DArray layers;
layout(binding = 1) uniform sampler3D volume;
layout(location = 0) out vec4 color;
layout(location = 2) out uint id;
void main() {
    color = texture(layers, vec3(uv, material)) * texture(volume, uv.xyx);
    id = material;
    gl_FragDepth = uv.x;
    if (color.a < 0.5) discard;
}
"""


@pytest.fixture(autouse=True)
def _pair(tmp_path, monkeypatch, radv):
    monkeypatch.chdir(tmp_path)
    Path("a.vert").write_text(VERTEX)
    Path("a.frag").write_text(FRAGMENT)


def record(name):
    return json.loads(Path(name).read_text())


def test_a_pair_gives_the_files_of_both_stages():
    flags = ["--vertex-format", "2=r8g8_uint", "--color-format", "0=R8G8B8A8_UNORM", "--out-dir", "out"]
    assert egb("capture", "a.vert", "a.frag", "--target", "gfx900", *flags).exit_code == 0
    suffixes = (".nir", ".json", ".aco.bin", ".aco.s")
    assert {each.name for each in Path("out").iterdir()} == {f"a.{s}{x}" for s in ("vs", "fs") for x in suffixes}
    attributes = [(0, "R32G32B32_SFLOAT", 0), (2, "R8G8_UINT", 12)]
    buffer = load_shader("out/a.vs.nir").abi.vertex.buffer
    assert (buffer.stride, [(each.location, each.format, each.offset) for each in buffer.attributes]) == (
        16,
        attributes,
    )
    targets = load_shader("out/a.fs.nir").abi.fragment.color_targets
    assert [(each.mrt, each.location, each.export_format) for each in targets] == [
        (0, 0, "FP16_ABGR"),
        (1, 2, "32_ABGR"),
    ]
    assert sorted(record("out/a.fs.json")["texture_dims"].values()) == ["2darray", "3d"]


def test_files_of_two_names_are_a_pair_if_they_come_together():
    Path("quad.vert.spv").write_bytes(compile_glsl(Path("a.vert"), CaptureOptions(), "vertex"))
    assert "there is no quad.frag.spv" in refusal("capture", "quad.vert.spv", "--target", "gfx1030")
    assert egb("capture", "quad.vert.spv", "a.frag", "--target", "gfx1030").exit_code == 0
    assert Path("a.vs.nir").read_text() == capture_shader("a.vert", target="gfx1030").nir


@pytest.mark.parametrize("target", ["gfx900", "gfx1201"])
def test_both_releases_say_the_same_about_the_pipeline(new_mesa, target):
    """Their layouts have nothing in common, so each is a witness for the other."""
    options = [CaptureOptions(mesa=mesa, vertex_formats={2: "R8G8_UINT"}) for mesa in (None, new_mesa)]
    old, new = (capture_pipeline("a.frag", target=target, options=each) for each in options)
    old_fragment, new_fragment = (each["fragment"].shader().abi for each in (old, new))
    assert old_fragment.fragment.color_targets == new_fragment.fragment.color_targets
    assert new_fragment.fragment.can_discard and new_fragment.fragment.writes_z
    assert {each.mode for each in new_fragment.fragment.inputs} == {"float32", "flat"}
    assert old_fragment.config["spi_shader_z_format"] == new_fragment.config["spi_shader_z_format"] == 1
    old_vertex, new_vertex = (each["vertex"].shader().abi for each in (old, new))
    assert new_vertex.argument("start_instance") and new_vertex.is_ngg == old_vertex.is_ngg == (target != "gfx900")
    assert old_vertex.vertex.buffer_descriptors == new_vertex.vertex.buffer_descriptors


def test_a_capture_equals_the_set(shared):
    case = shared / "sets/graphics/cases/launches/draw_mixed_exports"
    options = CaptureOptions(formats_from=case / "launch.json")
    for stage, captured in capture_pipeline(case / "source.frag", target="gfx1030", options=options).items():
        stem = case / f"gfx1030.{stage[0]}s"
        assert captured.nir == Path(f"{stem}.nir").read_text()
        ours, theirs = json.loads(captured.abi), record(f"{stem}.json")
        assert all(ours[key] == theirs[key] for key in theirs.keys() - {"name", "driver"})


def test_matrices_blocks_and_doubles_take_their_locations():
    block = "layout(location = 1) {} Block {{ vec2 a[2]; flat int b; }} block;"
    inputs = "layout(location = 0) in mat2 m; layout(location = 2) in dvec3 d; layout(location = 4) in int n;"
    Path("a.vert").write_text(f"#version 460\n{inputs}{block.format('out')} void main() {{ block.b = n; }}")
    color = "layout(location = 1) out ivec2 c;"
    Path("a.frag").write_text(f"#version 460\n{color}{block.format('in')} void main() {{ c = ivec2(block.b); }}")
    state = pipeline_request(Path("a.vert"), CaptureOptions())[0].graphics
    assert [(each.location, each.offset) for each in state.attributes] == [(0, 0), (1, 8), (2, 16), (4, 40)]
    assert (state.attributes[2].format, state.color_formats) == ("R64G64B64_SFLOAT", {1: "R32G32B32A32_SINT"})


@pytest.mark.parametrize(
    ("old", "new", "flags", "message"),
    [
        ("in uint material", "in int material", [], "a.frag: its input at location 1 is int, but a.vert writes uint"),
        (
            "location = 1) flat",
            "location = 5) flat",
            [],
            "a.frag: its input at location 5 is uint, but a.vert writes no",
        ),
        ("in vec2 uv;", "in vec3 uvw;\n#define uv uvw.xy", [], "a.frag: its input at location 0 is 3 x float, but"),
        ("", "", ["--vertex-format", "2=R8G8_UNORM"], "a.vert: its input at location 2 is 2 x uint, which R8G8_UNORM"),
        ("", "", ["--color-format", "1=R8_UNORM"], "a.frag: a format is given for location 1, but"),
        ("", "", ["--color-format", "0=RGBA8"], "a.frag: 'RGBA8' is not a format"),
        ("", "", ["--color-format", "0=R8G8B8_UNORM"], "a.frag: RADV does not offer R8G8B8_UNORM for a target"),
        ("", "", ["--samples", "3"], "a.frag: a pixel has 1, 2, 4 or 8 samples"),
        ("", "", ["a.tese"], "a.tese: tessellation shaders are not supported"),
        ("", "", ["a.rgen.spv"], "a.rgen.spv: ray shaders are not supported"),
    ],
)
def test_refusals(old, new, flags, message):
    Path("a.frag").write_text(FRAGMENT.replace(old, new).replace("id = material", "id = uint(material)"))
    assert refusal("capture", "a.vert", "a.frag", "--target", "gfx900", *flags).startswith(message)
    assert len(list(Path().iterdir())) == 2


def test_a_stage_is_refused_whatever_its_file_is_called():
    Path("g.geom").write_text("#version 460\nlayout(points) in; layout(points, max_vertices = 1) out; void main() {}")
    Path("g.vert.spv").write_bytes(compile_glsl(Path("g.geom"), CaptureOptions(), "geometry"))
    shutil.copy("g.vert.spv", "g.frag.spv")
    assert "geometry shaders are not supported" in refusal("compile", "g.vert.spv", "--target", "gfx900")


def test_formats_have_vulkans_numbers():
    numbers = {"R8_UNORM": 9, "B8G8R8A8_SRGB": 50, "A2B10G10R10_UNORM_PACK32": 64, "R16G16B16A16_SFLOAT": 97}
    assert numbers.items() | {("R32G32B32A32_SFLOAT", 109), ("B10G11R11_UFLOAT_PACK32", 122)} <= VK_FORMATS.items()
    assert list(map(format_size, numbers)) == [1, 4, 4, 8]
