"""The words are worked out from Mesa's registers/*.json."""

import numpy as np
import pytest

from egraph_backend.launch.errors import Fault
from egraph_backend.launch.images.buffers import (
    BufferAddress,
    attribute_ring_descriptor,
    attribute_ring_offset,
    read_buffer,
    texel_buffer_descriptor,
    typed_format,
    vertex_buffer_descriptor,
)
from egraph_backend.launch.images.channels import reals
from egraph_backend.launch.images.descriptors import descriptor_size
from egraph_backend.launch.images.formats import FORMATS
from egraph_backend.launch.images.samplers import read_sampler
from egraph_backend.launch.images.views import read_view
from egraph_backend.machine.chips import MAIN_TARGETS, TARGETS, find_chip
from egraph_backend.nir.abi import Abi
from tests.helpers.images import ADDRESS, Placed, words


def at(indices, offset=0):
    return BufferAddress(np.array(indices, np.uint64), np.full(len(indices), offset, np.uint64), 0)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("gfx803", [0x00A00012, 0x0000C006, 0xD0020F2E, 0x0000C004, 0x00008000]),
        ("gfx900", [0x00A00012, 0x0000C006, 0xD0020F2E, 0x0000C004, 0x20000000]),
        ("gfx1030", [0x83800012, 0x8000C001, 0xD0020F2E, 4, 0x20]),
        ("gfx1100", [0x82A20012, 0x0000C001, 0xD0020F2E, 4, 0]),
        ("gfx1201", [0x80542012, 0x0000C001, 0xD0010F2E, 4, 0]),
    ],
)
def test_the_words_of_an_image(target, expected):
    placed = Placed(target, "2d_array", (7, 4, 1), "B8G8R8A8_UNORM", layers=5, levels=3)
    assert words(placed.descriptor)[:6] == [0x3456789A, *expected]


@pytest.mark.parametrize("target", TARGETS)
def test_a_cube_array_reads_back(target):
    view = read_view(find_chip(target), words(Placed(target, "cube_array", (5, 5, 1), layers=12, levels=2).descriptor))
    assert (view.address, view.type, view.sizes.T.tolist()) == (ADDRESS, "cube", [[5, 5, 12], [2, 2, 12]])
    assert view.starts.tolist() == [0, 1200]


def test_from_mesa_26_a_chip_without_fmask_keeps_no_room_for_it():
    abis = [Abi(target, 64, (), keeps_room_for_fmask=old) for target in ("gfx1030", "gfx1100") for old in (True, False)]
    assert [descriptor_size(abi, "combined_image_sampler") for abi in abis] == [96, 96, 96, 64]
    assert [descriptor_size(abi, "sampled_image") for abi in abis] == [64, 64, 64, 32]


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_one_kind_of_descriptor_does_not_pass_for_another(target):
    chip, placed = find_chip(target), Placed(target, "2d", (2, 2, 1))
    image, buffer = words(placed.descriptor), words(texel_buffer_descriptor(chip, 256, 16, FORMATS["R32_UINT"]))
    for read, given in (read_view, buffer * 2), (read_buffer, image[:4]), (read_sampler, image[:4]):
        with pytest.raises(Fault, match="is not"):
            read(chip, given)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_the_bounds_of_records(target):
    chip = find_chip(target)
    descriptor = words(texel_buffer_descriptor(chip, 256, 24, FORMATS["R16G16B16A16_UINT"]))
    assert descriptor[2] == (24 if target == "gfx803" else 3)
    target = read_buffer(chip, descriptor).locate_texels(at([3, 2, 0, 1000]))
    assert (target.inside.tolist(), target.addresses.tolist()) == ([1, 2], [272, 256])
    for stride, inside in (12, [True, True, False]), (0, [True] * 3):
        _, room = read_buffer(chip, words(vertex_buffer_descriptor(chip, 256, 24, stride))).locate(at([0, 1, 2], 8), 4)
        assert (room >= 4).tolist() == inside


def test_the_attribute_ring_has_32_vertices_side_by_side():
    chip, vertices = find_chip("gfx1100"), [0, 1, 33]
    ring = read_buffer(chip, words(attribute_ring_descriptor(chip, 0, 4096, 48)))
    offsets = [516, 532, 48 * 32 + 532]
    assert ring.locate(at(vertices, 20), 4)[0].tolist() == offsets
    assert attribute_ring_offset(np.array(vertices, np.uint64), 20, 48).tolist() == offsets
    assert ring.locate(at([0], 48), 4)[1].tolist() == [0]
    with pytest.raises(Fault, match="beyond an element"):
        ring.locate(at([0], 12), 8)
    with pytest.raises(Fault, match="without an index"):
        ring.locate(at([0])._replace(indices=None), 4)


@pytest.mark.parametrize(("target", "alpha"), [("gfx704", 3), ("gfx803", 3), ("gfx810", -1), ("gfx900", -1)])
def test_old_chips_take_two_bits_of_alpha_for_unsigned(target, alpha):
    scaled = typed_format(find_chip(target), 9 | 3 << 4)
    assert reals(scaled.unpack(np.full((1, 4), 255, np.uint8)))[:, 0].tolist() == [-1, -1, -1, alpha]
