"""Derivatives in compute shaders. Up to GFX11 the NIR arranges the quads; on GFX12 the hardware does."""

import numpy as np
import pytest

from egraph_backend import CaptureOptions, run_shader

SOURCE = """#version 460
#extension GL_NV_compute_shader_derivatives : require
layout(local_size_x = 8, local_size_y = 8) in;
layout(derivative_group_quadsNV) in;
layout(binding = 0) buffer O { vec2 slopes[]; };
void main() {
    vec2 p = vec2(gl_LocalInvocationID.xy);
    slopes[gl_LocalInvocationIndex] = vec2(dFdxFine(p.x * p.y), dFdyFine(p.x * p.y));
}
"""


@pytest.mark.parametrize("target", ["gfx1030", "gfx1201"])
def test_a_quad_is_a_square_of_invocations(new_mesa, target, tmp_path):
    (source := tmp_path / "slopes.comp").write_text(SOURCE)
    launch = {"groups": [1, 1, 1], "buffers": [{"set": 0, "binding": 0, "file": "out"}]}
    result = run_shader(source, launch, target, files={"out": bytes(512)}, capture=CaptureOptions(mesa=new_mesa))
    assert np.frombuffer(result.contents["out"], "<f4").tolist() == [n for i in range(64) for n in (i // 8, i % 8)]
