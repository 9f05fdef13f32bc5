"""Logs of RADV_DEBUG=shaders, and what ACO's part of them says."""

import json
from pathlib import Path

import pytest

from egraph_backend import (
    CaptureOptions,
    InputError,
    UnsupportedError,
    capture_shader,
    compile_shader,
    load_shader,
    parse_nir,
)
from egraph_backend.driver.radv import find_radv
from egraph_backend.driver.sources import pipeline_request
from egraph_backend.machine.chips import find_chip
from egraph_backend.nir.shader import Texture, intrinsics
from egraph_backend.nir.texture_dims import texture_dims
from egraph_backend.nir.textures import dimension_of
from tests.helpers.applications import save_log_and_cache
from tests.helpers.commands import egb, refusal
from tests.helpers.shaders import function

SOURCES = {
    "rows.comp": """layout(local_size_x = 64) in; layout(binding = 0) buffer B { uint data[]; };
        const uint TABLE[] = uint[](3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3);
        void main() { data[gl_WorkGroupID.y] = TABLE[data[gl_LocalInvocationID.x] & 15] + gl_NumWorkGroups.z; }""",
    "a.vert": "layout(location = 0) in vec4 p; layout(location = 0) out vec4 v; void main() { gl_Position = v = p; }",
    "a.frag": """layout(location = 0) in vec4 v; layout(location = 0) out vec4 c;
        layout(binding = 0) uniform sampler3D volume; layout(binding = 1) uniform sampler2DArray layers;
        void main() { c = texture(volume, v.xyz) + texture(layers, v.yzw) * gl_FragCoord.z; }""",
}


@pytest.fixture(scope="module")
def folder(radv, tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")
    for name, text in SOURCES.items():
        (folder / name).write_text(f"#version 460\n{text}")
    requests = [pipeline_request(folder / name, CaptureOptions())[0] for name in ("a.frag", "rows.comp")]
    save_log_and_cache(find_radv().device(find_chip("gfx1030")), requests, folder)
    return folder


@pytest.mark.parametrize(("index", "source"), [(1, "rows.comp"), (2, "a.frag"), (3, "a.vert")])
def test_each_shader_has_the_registers_of_its_capture(folder, index, source):
    logged = load_shader(folder / "radv.log", target="gfx1030", index=index)
    captured = capture_shader(folder / source, target="gfx1030").shader()
    assert not logged.abi.is_assumed and logged.abi.constant_data == captured.abi.constant_data
    loaded = {captured.argument(each) for each in intrinsics(captured.body) if each.name == "load_vector_arg_amd"}
    for ours, theirs in zip(logged.abi.arguments, captured.abi.arguments, strict=True):
        if theirs.file == "s" or theirs in loaded:
            assert (ours.file, ours.register, ours.size) == (theirs.file, theirs.register, theirs.size)
            assert ours.name in (theirs.name, f"argument[{logged.abi.arguments.index(ours)}]")


def test_dimensions_come_from_acos_part_or_are_refused(folder, tmp_path):
    shader = load_shader(folder / "radv.log#2", target="gfx1030")
    textures = [each for each in intrinsics(shader.body) if isinstance(each, Texture)]
    assert list(map(dimension_of, textures)) == ["3d", "2darray"]
    lines = (folder / "radv.log").read_text().split("\n")
    assert ")tex " in lines[textures[0].line - 1]
    (tmp_path / "cut.log").write_text("\n".join(each for each in lines if "= image_sample" not in each))
    with pytest.raises(InputError, match="does not say which dimension") as error:
        load_shader(tmp_path / "cut.log", target="gfx1030", index=2)
    assert error.value.line == textures[0].line


def test_a_log_is_compiled_and_compared_whole(folder, tmp_path):
    log = folder / "radv.log"
    assert egb("compile", log, "--target", "gfx1030", "--out-dir", tmp_path).exit_code == 0
    assert sorted(each.name for each in tmp_path.glob("*.bin")) == [f"radv.{number}.bin" for number in (1, 2, 3)]
    assert Path(tmp_path, "radv.1.bin").read_bytes() == compile_shader(log, "gfx1030").code
    assert len(json.loads(egb("compare", log, "--target", "gfx1030", "--json").stdout)["shaders"]) == 3
    assert "this has 3 shaders" in refusal("compile", log, "--target", "gfx1030", "--index", "4")


@pytest.mark.parametrize(
    ("numbers", "dims"),
    [((12, 9), {"%3": "3d", "%4": "cube"}), ((52, 51), {"%3": "3d", "%4": "cube"}), ((9, 51), {})],
)
def test_scheduled_instructions_count_only_where_their_order_is_certain(numbers, dims):
    nir = "32x8 %1 = undefined\n32x3 %2 = undefined\n"
    nir += "".join(f"32x4 %{n} = (float32)tex %1 (texture_handle), %2 (coord), 0 (texture)\n" for n in (3, 4))
    aco_ir = "s2: %50:s[0-1] = p_startpgm\n"
    aco_ir += "".join(
        f"v4: %{n}:v[0-3] = image_sample %1 {dim}\n" for n, dim in zip(numbers, ("cube", "3d"), strict=True)
    )
    assert texture_dims(nir, aco_ir, is_scheduled=True) == dims


@pytest.mark.parametrize("target", ["gfx900", "gfx1100", "gfx1201"])
def test_a_log_is_refused_for_another_generation(folder, target):
    with pytest.raises(InputError, match=f"the log is not from a {target}, which encodes"):
        load_shader(folder / "radv.log", target=target, index=1)


def test_a_check_says_what_the_log_lacks_for_a_fragment_shader(folder):
    done = egb("check", f"{folder / 'radv.log'}#2", "--target", "gfx1030")
    assert done.exit_code == 3 and "a log does not say the pipeline's state" in done.output


def test_a_store_for_an_epilog_is_named():
    text = function("32 %0 = load_const (0x0)\n@store_output (%0, %0) (base=0, wrmask=x)  // colour")
    with pytest.raises(UnsupportedError, match="a fragment epilog is not supported"):
        parse_nir(text, "gfx1030")
