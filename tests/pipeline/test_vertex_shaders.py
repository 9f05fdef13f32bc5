"""Vertex fetches, held against the interpreter. NGG shaders, which only Mesa can write, are in cli/test_draws.py."""

import pytest

from egraph_backend import UnsupportedError, compile_shader
from tests.helpers.compiled import instructions, mnemonics
from tests.helpers.stage_builders import VertexBuilder, checked_vertex


def typed(target, format, components, size=32, base=0, alignment=4):
    b = VertexBuilder(target)
    fetched = b.fetch("load_typed_buffer_amd", components, size, base=base, format=format, align_mul=alignment)
    b.export(*(each if size == 32 else b.alu("u2u32", each) for each in b.components(fetched)))
    return b.shader()


@pytest.mark.parametrize(
    ("target", "format", "components", "base", "alignment", "loads"),
    [
        ("gfx704", "r16g16b16a16_snorm", 4, 4, 4, "xyzw"),
        ("gfx1030", "r16g16b16a16_snorm", 4, 8, 8, "xyzw"),
        ("gfx1030", "r16g16b16a16_snorm", 4, 4, 4, "xy xy"),  # an unaligned fetch can hang RDNA
        ("gfx1030", "r16g16b16a16_float", 3, 2, 2, "x x x"),
        ("gfx1030", "r8g8b8a8_unorm", 3, 0, 4, "xyz"),  # it fetches all four
        ("gfx900", "r8g8b8_sscaled", 3, 1, 1, "xy x"),  # no format has three bytes
        ("gfx803", "r10g10b10a2_uint", 2, 4, 4, "xy"),
        ("gfx1010", "r11g11b10_float", 3, 4, 4, "xyz"),
    ],
)
def test_a_typed_load_is_split_only_where_it_must_be(target, format, components, base, alignment, loads):
    names = mnemonics(checked_vertex(typed(target, format, components, base=base, alignment=alignment)))
    assert sorted(name.rpartition("_")[2] for name in names if name.startswith("tbuffer")) == sorted(loads.split())


@pytest.mark.parametrize("components", [1, 2, 3, 4])
def test_a_typed_load_of_halves(components):
    checked_vertex(typed("gfx1030", "r8g8b8a8_uint", components, size=16))


def test_an_offset_within_a_record_follows_the_index():
    b = VertexBuilder("gfx900")
    offset = b.alu("iand", b.fetch("load_buffer_amd", 1, base=0), 12)
    b.export(*b.components(b.fetch("load_buffer_amd", 2, offset=offset, base=16)))
    assert any(line.endswith("idxen offen offset:16") for line in instructions(checked_vertex(b.shader())))


@pytest.mark.parametrize("target", ["gfx704", "gfx900", "gfx1030"])
def test_scratch_is_found_through_the_table_of_rings(target):
    b = VertexBuilder(target, scratch_size=16)
    words = b.fetch("load_buffer_amd", 4, base=0)
    b.effect("store_scratch", words, 0, wrmask="xyzw", align_mul=16)
    b.export(b.intrinsic("load_scratch", b.alu("iand", b.components(words)[0], 12), align_mul=4))
    checked_vertex(b.shader())


@pytest.mark.parametrize("format", ["r64_float", "r8g8b8a8_srgb", "b5g6r5_unorm", "r8_unorm", "none"])
def test_a_format_that_no_load_has_is_refused(format):
    with pytest.raises(UnsupportedError, match=f"2 channels in the format {format} is not supported"):
        compile_shader(typed("gfx900", format, 2))


def test_a_narrow_integer_attribute_is_known_to_be_small():
    b = VertexBuilder("gfx900")
    first, second = b.components(b.fetch("load_typed_buffer_amd", 2, format="r16g16_uint", align_mul=4))
    b.export(b.alu("imul", first, second))
    assert "v_mul_u32_u24_e32" in checked_vertex(b.shader()).assembly
