import struct

import numpy as np
import pytest

from egraph_backend.launch.images.channels import float_bits, reals
from egraph_backend.launch.images.formats import FORMATS, format_number, hardware_formats
from egraph_backend.machine.chips import MAIN_TARGETS, find_chip


def texel(content):
    return np.frombuffer(content, np.uint8)[None]


@pytest.mark.parametrize(
    ("name", "content", "components"),
    [
        ("R8G8_UNORM", bytes([255, 51]), [1, 0.2, 0, 1]),
        ("B8G8R8A8_UNORM", bytes([255, 0, 51, 0]), [0.2, 0, 1, 0]),
        ("R8G8B8A8_SRGB", bytes([188, 1, 255, 51]), [0.5028865, 0.00030353, 1, 0.2]),
        ("R16_SNORM", struct.pack("<h", -32767), [-1, 0, 0, 1]),
        ("R8G8_SSCALED", bytes([0xFE, 3]), [-2, 3, 0, 1]),
        ("R16G16_SFLOAT", struct.pack("<2e", -1.5, 2**-24), [-1.5, 2**-24, 0, 1]),
        ("A2R10G10B10_UNORM_PACK32", struct.pack("<I", 1 << 30 | 1023 << 20 | 341), [1, 0, 1 / 3, 1 / 3]),
        ("B10G11R11_UFLOAT_PACK32", struct.pack("<I", 0x3E0 | 1 << 11 | 0x200 << 22), [1.5, 2**-20, 2, 1]),
        ("E5B9G9R9_UFLOAT_PACK32", struct.pack("<I", 16 << 27 | 384 << 9 | 1), [1 / 256, 1.5, 0, 1]),
        ("R5G6B5_UNORM_PACK16", struct.pack("<H", 31 << 11 | 21 << 5), [1, 1 / 3, 0, 1]),
        ("D32_SFLOAT", struct.pack("<f", 0.25), [0.25, 0, 0, 1]),
    ],
)
def test_texels_of_floats(name, content, components):
    assert reals(FORMATS[name].unpack(texel(content)))[:, 0] == pytest.approx(components, rel=1e-5)
    assert FORMATS[name].pack(float_bits(np.array(components, float)[:, None])).tobytes() == content


def test_integers_extend_and_saturate():
    signed = FORMATS["R8G8_SINT"]
    assert signed.unpack(texel(b"\xfe\x05"))[:, 0].tolist() == [0xFFFFFFFE, 5, 0, 1]
    assert signed.pack(np.array([[300], [0xFFFF0000], [0], [0]], np.uint64)).tobytes() == b"\x7f\x80"


def test_what_a_normalized_format_cannot_hold():
    components = float_bits(np.array([[np.nan], [np.inf], [-3], [0.5]]))
    assert FORMATS["R8G8B8A8_UNORM"].pack(components).tobytes() == bytes([0, 255, 0, 128])


def test_unpacking_loses_nothing():
    random = np.random.default_rng(1)
    for each in FORMATS.values():
        first = each.unpack(random.integers(0, 256, (64, each.size), np.uint8))
        second = each.unpack(each.pack(first))
        assert ((first == second) | np.isnan(reals(first)) & np.isnan(reals(second))).all(), each


def test_an_undefined_bit_spoils_only_its_component():
    assert FORMATS["B8G8R8A8_UNORM"].unpack_poison(texel(b"\1\0\0\0"))[:, 0].tolist() == [0, 0, 0xFFFFFFFF, 0]


@pytest.mark.parametrize(("target", "number"), [("gfx803", 12 | 7 << 6), ("gfx1030", 71), ("gfx1201", 57)])
def test_numbers(target, number):
    assert format_number(find_chip(target), FORMATS["R16G16B16A16_SFLOAT"]) == number


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_each_format_has_a_number_but_those_of_three_small_channels(target):
    chip = find_chip(target)
    for each in FORMATS.values():
        number = format_number(chip, each)
        assert (number is None) == (each.size in (3, 6))
        assert number is None or hardware_formats(chip)[number].with_dst_sel(each.dst_sel) == each
