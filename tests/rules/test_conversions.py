from tests.helpers.compiled import code_for


def test_a_byte_is_converted_in_place():
    assert code_for("u2f32(ubfe(a, 8, 8))", "gfx1100") == "v_cvt_f32_ubyte1 v, v"
    assert code_for("u2f32(ubfe(a, 7, 8))", "gfx1100") == "v_bfe_u32 v, v, 7, 8; v_cvt_f32_u32 v, v"


def test_flooring_is_part_of_a_signed_conversion():
    assert code_for("f2i32(ffloor(a@32))", "gfx1030") == "v_cvt_flr_i32_f32 v, v"
    assert code_for("f2i32(fceil(a@32))", "gfx1030") == "v_ceil_f32 v, v; v_cvt_i32_f32 v, v"


def test_the_scalar_unit_removes_the_bias_of_a_uniform_nibble():
    code = code_for("fadd(u2f32(iand(u, 15)), -8.0)", "gfx1030", uniform="u")
    assert [each for each in code.split("; ") if each.startswith("v_")] == ["v_cvt_f32_i32 v, s"]
