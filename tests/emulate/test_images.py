import numpy as np
import pytest

from egraph_backend.emulate.executable import Executable
from egraph_backend.emulate.wave import Wave, WaveContext
from egraph_backend.launch.errors import Fault
from egraph_backend.launch.images.buffers import texel_buffer_descriptor, vertex_buffer_descriptor
from egraph_backend.launch.memory import LocalMemory
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import sgpr, vgpr
from tests.helpers.assembly import assemble, run
from tests.helpers.images import ADDRESS, Placed

D2 = "dim:SQ_RSRC_IMG_2D"


def bits(*values, kind="<f4"):
    return np.array(values, kind).view("<u4").tolist()


def execute(text, placed, inputs, descriptor=None):
    """The image is in s[0:7], a sampler in s[8:11], and the inputs in the VGPRs from v0 on. One quad is active."""
    descriptor = placed.descriptor if descriptor is None else descriptor
    registers = {vgpr(number): value for number, value in enumerate(inputs) if value is not None}
    for reg, given in (sgpr(0, len(descriptor) // 4), descriptor), (sgpr(8, 4), placed.sampler()):
        registers[reg] = int.from_bytes(given, "little")
    return run(f"s_mov_b64 exec, 15; {text}", registers, placed.abi.target, memory=placed.memory)


def first_lane(wave, count=1):
    return [wave.values(vgpr(20 + each))[0] for each in range(count)]


def colours(target, view="2d", layers=1):
    return Placed(target, view, (4, 4, 1), "R32G32B32A32_SFLOAT", layers=layers, levels=2)


def test_separate_addresses_and_a_sparse_dmask():
    text = f"image_sample_l_o v[20:21], [v3, v0, v2, v1], s[0:7], s[8:11] dmask:0xa {D2}"
    wave = execute(text, colours("gfx1030"), [*bits(0.1, 1, 0.6), 0x3F01])
    assert first_lane(wave, 2) == bits(4 * (16 + 1) + 1, 4 * (16 + 1) + 3)


def test_halves_in_and_out():
    text = f"image_sample_d_g16 v[20:21], v[0:2], s[0:7], s[8:11] dmask:0xf {D2} a16 d16"
    wave = execute(text, colours("gfx1100"), bits(0.5, 0, 0, 0, 0.6, 0.1, kind="<f2"))
    assert first_lane(wave, 2) == bits(68, 69, 70, 71, kind="<f2")


def test_sizes():
    wave = execute("image_get_resinfo v[20:23], v0, s[0:7] dmask:0xf da", colours("gfx803", "2d_array", 3), [1])
    assert first_lane(wave, 4) == [2, 2, 3, 2]


@pytest.mark.parametrize(("target", "address", "rest"), [("gfx1100", "v[0:1]", 0), ("gfx1201", "[v0, v1]", 7)])
def test_the_channels_that_a_store_lacks(target, address, rest):
    placed = colours(target)
    execute(f"image_store v[2:3], {address}, s[0:7] dmask:0x5 {D2}", placed, [1, 0, *bits(7, 8)])
    assert placed.content()[3:9] == [3, 7, rest, 8, rest, 8]


def test_a_null_descriptor_gives_zeros():
    wave = execute("image_sample v[20:23], v0, s[0:7], s[8:11] dmask:0xf", colours("gfx900"), [0], bytes(32))
    assert first_lane(wave, 4) == [0] * 4


@pytest.mark.parametrize(("target", "format"), [("gfx900", 10 | 5 << 4), ("gfx1030", 61), ("gfx1100", 47)])
def test_a_typed_load_has_its_own_format(target, format):
    placed = Placed(target, "1d", (24, 1, 1), "R8_UINT", bytes(range(232, 256)))
    descriptor = vertex_buffer_descriptor(placed.abi.chip, ADDRESS, 24, 12)
    text = f"tbuffer_load_format_xy v[20:21], v[0:1], s[0:3], 0 format:{format} idxen offen offset:4"
    assert first_lane(execute(text, placed, [1, 4], descriptor), 2) == [2**32 - 4, 2**32 - 3]
    assert first_lane(execute(text, placed, [2, 4], descriptor), 2) == [0, 0]


@pytest.mark.parametrize(
    ("target", "text", "message"),
    [
        ("gfx1030", "image_load v20, v[0:2], s[0:7] dmask:1 dim:SQ_RSRC_IMG_3D", "is 2darray, but .* takes 3d"),
        ("gfx900", "image_load v20, v[0:1], s[0:7] dmask:1", "is 2darray, but the instruction takes 2d"),
        ("gfx900", "image_load v20, v[1:3], s[0:7] dmask:1 da", "v3 has undefined bits in lane 0"),
        ("gfx900", "image_load v20, v[0:2], s[4:11] dmask:1 da", "not that of an image"),
        ("gfx900", "image_sample v20, v[0:2], s[0:7], s[12:15] dmask:1 da", "the sampler has undefined bits"),
        ("gfx900", "image_sample v20, v[0:2], s[0:7], s[0:3] dmask:1 da", "not that of a sampler"),
        ("gfx900", "image_atomic_add v0, v[0:2], s[0:7] dmask:1 da", "32 bits cannot work on the format"),
        ("gfx900", "image_store v3, v[0:2], s[0:7] dmask:1 da", "stores undefined bits"),
        ("gfx900", "buffer_load_format_x v20, v0, s[0:3], 0 idxen", "not that of a buffer"),
        (
            "gfx900",
            "s_mov_b64 exec, 7; v_mov_b32 v3, 0; image_sample v20, v[2:4], s[0:7], s[8:11] dmask:1 da",
            "quad of",
        ),
        ("gfx900", "ds_read_b32 v2, v0; image_load v20, v[0:2], s[0:7] dmask:1 da", "may not have written v2"),
    ],
)
def test_faults(target, text, message):
    with pytest.raises(Fault, match=message):
        execute(text, colours(target, "2d_array", 2), [0, 0, 0, None, 0])


def test_a_texel_buffer_has_the_format_of_its_descriptor():
    placed = Placed("gfx1030", "1d", (2, 1, 1), "B8G8R8A8_UNORM", bytes(8))
    descriptor = texel_buffer_descriptor(placed.abi.chip, ADDRESS, 8, placed.image.format)
    execute("buffer_store_format_xy v[1:2], v0, s[0:3], 0 idxen", placed, [1, *bits(1, 0.2)], descriptor)
    assert placed.content("u1") == [0, 0, 0, 0, 0, 51, 255, 0]


@pytest.mark.parametrize("load", ["buffer_load_dword", "buffer_load_format_x"])
def test_only_a_helper_lane_may_load_from_an_undefined_index(load):
    placed, machine = Placed("gfx1030", "1d", (2, 1, 1)), load_machine("gfx1030", 64)
    text = f"s_mov_b64 exec, 1; v_mov_b32 v0, 1; s_mov_b64 exec, 3; {load} v20, v0, s[0:3], 0 idxen"
    executable = Executable(assemble(text, "gfx1030"), machine)
    descriptor = texel_buffer_descriptor(machine.chip, ADDRESS, 8, placed.image.format)

    def loaded(helpers):
        wave = Wave(machine, 192, WaveContext(placed.memory, LocalMemory(0)), executable.first_shared_vgpr)
        wave.uncovered = helpers
        wave.write_scalar(sgpr(0, 4), int.from_bytes(descriptor, "little"))
        executable.run(wave, lambda _: None)
        return wave.values(vgpr(20))[:2]

    assert loaded(0b10) == [*bits(1), None]
    with pytest.raises(Fault, match="undefined bits in lane 1"):
        loaded(0)
