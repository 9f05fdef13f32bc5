"""From exports to the bytes of a target."""

import numpy as np
import pytest
from attrs import evolve

from egraph_backend.launch.draw.description import Draw, Target
from egraph_backend.launch.draw.targets import Framebuffer
from egraph_backend.launch.draw.words import Words
from egraph_backend.launch.errors import Fault
from egraph_backend.launch.images.formats import FORMATS
from tests.helpers.stages import COVERED, bits, fragment_shader, fragment_wave, shade_pixels

PIXELS = len(COVERED)


def drawn(assembly, texel, dtype, **state):
    """The texels of a target that has a pixel for each lane."""
    shader, wave = fragment_shader("gfx1100", **state), fragment_wave()
    wave = evolve(
        wave,
        entry={**wave.entry, "pos_fixed_pt": Words.of(range(PIXELS)), "frag_pos.z": Words.of(bits([0.25] * PIXELS))},
    )
    target = Target("out.bin", FORMATS[texel], bytes(PIXELS * FORMATS[texel].size))
    attachments = {"depth": target} if target.format.is_depth else {"targets": (target,)}
    framebuffer = Framebuffer(Draw(vertex_count=3, extent=(PIXELS, 1), **attachments), shader.abi)
    framebuffer.write(wave, *shade_pixels(shader, assembly, wave).results)
    return np.frombuffer(framebuffer.content_of(target), dtype).reshape(PIXELS, -1)


@pytest.mark.parametrize(
    ("export_format", "words", "texel", "dtype", "expected"),
    [
        ("FP16_ABGR", (0x38003C00, 0xBC004000), "B8G8R8A8_UNORM", "u1", [255, 128, 255, 0]),
        ("UNORM16_ABGR", (0x1234FFFF, 0), "R16G16_UNORM", "<u2", [0xFFFF, 0x1234]),
        ("SNORM16_ABGR", (0x80001234, 0), "R16G16_SNORM", "<i2", [0x1234, -32767]),
        ("UINT16_ABGR", (0x01000007, 0), "R8G8_UINT", "u1", [7, 255]),
        ("SINT16_ABGR", (0x8000FFFF, 0), "R8G8_SINT", "i1", [-1, -128]),
        ("32_GR", (5, 6), "R32G32_UINT", "<u4", [5, 6]),
    ],
)
def test_export_formats(export_format, words, texel, dtype, expected):
    assembly = "v_mov_b32 v3, {}; v_mov_b32 v4, {}; exp mrt0 v3, v4, off, off done".format(*words)
    assert drawn(assembly, texel, dtype, formats=(export_format,)).tolist() == np.outer(COVERED, expected).tolist()


def test_only_the_targets_own_channels_must_be_defined():
    assembly, state = "v_mov_b16 v3.l, 0x3c00; exp mrt0 v3, off, off, off done", {"formats": ("FP16_ABGR",)}
    assert drawn(assembly, "R16_SFLOAT", "<f2", **state).ravel().tolist() == COVERED.tolist()
    with pytest.raises(Fault, match=r"pixel \(0, 0\) exports undefined bits to a channel of out.bin"):
        drawn(assembly, "R16G16_SFLOAT", "<f2", **state)


DISCARDING = "s_mov_b64 exec, 1; exp mrt0 off, off, off, off done"
MASKING = "v_cvt_u32_f32 v3, v2; exp mrtz v2, off, v3, off done"


@pytest.mark.parametrize(
    ("assembly", "state", "expected"),
    [
        ("", {}, 0.25 * COVERED),
        ("v_add_f32 v3, -0.5, v2; exp mrtz v3, off, off, off done", {"writes_z": True}, [0, 0.5, *COVERED[2:]]),
        (DISCARDING, {"can_discard": True}, [0.25] + [0] * 11),
        (DISCARDING, {"can_discard": True, "early_fragment_test": True}, 0.25 * COVERED),
    ],
)
def test_depth(assembly, state, expected):
    assert drawn(assembly, "D32_SFLOAT", "<f4", formats=(), **state).ravel().tolist() == list(expected)


def test_a_sample_mask_can_drop_the_one_sample():
    state = {"formats": (), "writes_z": True, "writes_sample_mask": True}
    assert np.flatnonzero(drawn(MASKING, "D32_SFLOAT", "<f4", **state)).tolist() == [1, 3, 7, 9]
