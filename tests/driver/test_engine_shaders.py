"""What engines' shaders do, from GLSL: our code and ACO's are both held against the NIR."""

import re
from pathlib import Path

import numpy as np
import pytest

from egraph_backend import CaptureOptions, Options, capture_shader, check_shader, compile_shader, run_shader
from egraph_backend.driver.radv import find_radv

VERTEX = """#version 460
layout(location = 0) out vec4 v;
void main() { v = vec4(gl_VertexIndex & 2, gl_VertexIndex * 2 & 2, 0.25, 1); gl_Position = vec4(v.xy * 2 - 1, 0, 1); }
"""
FRAGMENT = """#version 460
#extension GL_ARB_sparse_texture2 : require
layout(location = 0) in vec4 v;
layout(binding = 0) uniform sampler2DArray layers;
layout(binding = 1, rgba8) uniform readonly image2D picture;
"""
COLOUR = "layout(location = 0) out vec4 c;"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch, radv):
    monkeypatch.chdir(tmp_path)
    Path("a.vert").write_text(VERTEX)


def checked(source, target):
    """Gives our listing."""
    Path("a.frag").write_text(FRAGMENT + source)
    capture = capture_shader("a.frag", target=target)
    shader, exact = capture.shader(), Options(exact=True)
    for code in (None, capture.aco_code):
        result = check_shader(shader, code=code, options=exact, effort=0.05)
        assert result.agrees, result.causes
    return compile_shader(shader, options=exact).assembly


@pytest.mark.parametrize("target", ["gfx900", "gfx1100"])
def test_a_query_of_the_level_has_no_layer(target):
    checked(COLOUR + "void main() { c = texture(layers, v.zyx) + textureQueryLod(layers, v.xy).y; }", target)


def test_a_residency_code_follows_the_channels_that_are_read():
    source = """void main() {
        vec4 a, b;
        sparseImageLoadARB(picture, ivec2(v.xy), a);
        c = vec4(a.y, sparseTexelsResidentARB(sparseTextureARB(layers, v.xyz, b)), b.xw);
    }"""
    listing = checked(COLOUR + source, "gfx1030")
    assert "tfe" not in re.search("image_load .*", listing)[0]
    before, first, last = re.match(r"(?s)(.*)image_sample v\[(\d+):(\d+)\].* dmask:0x9 .* tfe", listing).groups()
    assert int(last) - int(first) == 2 and re.search(r"v_(mov_b32_e32|lshrrev_b64) .*, 0\n", before)


def test_a_shader_that_only_keeps_its_pixels_agrees():
    checked("void main() {}", "gfx900")


def test_a_second_source_is_exported_but_not_drawn():
    outputs = "layout(location = 0, index = 0) out vec4 c; layout(location = 0, index = 1) out vec4 factor;"
    Path("a.frag").write_text(FRAGMENT.partition("layout(binding")[0] + outputs + "void main() { c = v; factor = -v; }")
    options = CaptureOptions(color_formats={0: "R32G32B32A32_SFLOAT"})
    captures = [capture_shader(name, target="gfx1100", options=options) for name in ("a.vert", "a.frag")]
    shaders = [each.shader() for each in captures]
    assert "exp dual_src_blend1 " in compile_shader(shaders[1]).assembly
    draw = {"vertex_count": 3, "extent": [2, 1], "targets": [{"file": "c.bin", "format": "R32G32B32A32_SFLOAT"}]}
    for how in ({}, {"interpret": True}, {"code": [each.aco_code for each in captures]}):
        drawn = run_shader(shaders, {"draw": draw}, files={"c.bin": bytes(32)}, **how).contents["c.bin"]
        assert np.frombuffer(drawn, "<f4").tolist() == [0.25, 0.5, 0.25, 1, 0.75, 0.5, 0.25, 1]


def test_acos_code_for_gfx11_5_is_not_that_for_gfx11():
    if not find_radv(None).shim:
        pytest.skip("there is no drm-shim")
    assert "s_setprio" in checked(COLOUR + "void main() { c = v; }", "gfx1151")
