"""Reflection, and the refusals that come before RADV is asked."""

import shutil
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egraph_backend import BackendError, CaptureOptions, InputError, capture_shader
from egraph_backend.driver.glsl import compile_glsl
from egraph_backend.driver.messages import Descriptor
from egraph_backend.driver.spirv import Module
from egraph_backend.support.errors import Location

pytestmark = pytest.mark.skipif(not shutil.which("glslangValidator"), reason="glslang is not installed")

INTERFACE = """#version 460
#extension GL_EXT_nonuniform_qualifier : require
layout(constant_id = 0) const int COUNT = 2;
layout(constant_id = 1) const float GAIN = 1.0;
layout(constant_id = 2) const bool FLAG = false;
layout(set = 1, binding = 3) uniform Uniforms { float u; };
layout(binding = 0) buffer Words { uint w[]; } words[COUNT * 2 + 1];
layout(binding = 0) buffer Floats { float f[]; };
layout(binding = 1) uniform sampler2D textures[];
layout(binding = 2, r32f) uniform imageBuffer texels;
layout(binding = 4, r32f) uniform image2D picture;
layout(push_constant) uniform Push { float a; vec3 b; layout(row_major) mat2x4 c; uint d[3]; };
void main() {
    f[words[0].w[0]] = FLAG ? a * u * GAIN : texelFetch(textures[d[0]], ivec2(0), 0).x;
    imageStore(picture, ivec2(0), imageLoad(texels, 0));
}
"""


@pytest.fixture(scope="module")
def spirv(tmp_path_factory):
    source = tmp_path_factory.mktemp("spirv") / "interface.comp"
    source.write_text(INTERFACE)
    return compile_glsl(source, CaptureOptions())


@pytest.fixture
def module(spirv):
    return Module(spirv, Location("interface.spv"))


def test_descriptors(module):
    assert module.descriptors() == (
        Descriptor(0, 0, "storage_buffer", 5),
        Descriptor(0, 1, "combined_image_sampler", 1024),
        Descriptor(0, 2, "storage_texel_buffer", 1),
        Descriptor(0, 4, "storage_image", 1),
        Descriptor(1, 3, "uniform_buffer", 1),
    )


def test_push_constants(module):
    assert module.push_constants() == [(0, 4), (16, 12), (32, 32), (64, 12)]


def test_specialization_gives_bits_and_lengths(module):
    assert module.specialize({0: 5, 1: 0.5, 2: True}) == {0: b"\5\0\0\0", 1: struct.pack("<f", 0.5), 2: b"\1\0\0\0"}
    assert module.descriptors()[0].count == 11
    assert module.specialize({0: -1, 1: 0x3F800000}) == {0: b"\xff" * 4, 1: struct.pack("<f", 1)}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({3: 1}, "no specialization constant 3; it has: 0, 1, 2"),
        ({0: 2**32}, "32-bit integer, and 4294967296 is not one"),
        ({0: 1.5}, "32-bit integer, and 1.5 is not one"),
        ({1: 2}, "write 2.0"),
        ({1: 1e300}, "32-bit float, and 1e.300 is not one"),
    ],
)
def test_values_that_do_not_fit(module, values, message):
    with pytest.raises(InputError, match=message):
        module.specialize(values)


def test_entry_points(module):
    assert module.entry(None) == module.entry("main") == "main"
    with pytest.raises(InputError, match="its compute shaders are: main"):
        module.entry("other")


def test_every_truncation_is_refused(spirv):
    for length in range(0, len(spirv), 2):
        with pytest.raises(InputError, match=r"not a little-endian SPIR-V|cut short"):
            Module(spirv[:length], Location("cut.spv"))


@settings(max_examples=200)
@given(st.data())
def test_damage_raises_only_our_errors(spirv, tmp_path, data):
    words = list(struct.unpack(f"<{len(spirv) // 4}I", spirv))
    for _ in range(data.draw(st.integers(1, 3))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(st.integers(0, 90) | st.sampled_from(words))
    (tmp_path / "damaged.spv").write_bytes(struct.pack(f"<{len(words)}I", *words))
    with pytest.raises(BackendError):  # at the latest, for want of a Mesa
        capture_shader(tmp_path / "damaged.spv", target="gfx900", options=CaptureOptions(mesa=tmp_path))
