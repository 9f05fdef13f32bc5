from tests.helpers.compiled import code_for


def test_a_power_of_two_is_a_shift_or_a_mask():
    assert code_for("udiv(a, 8)", "gfx1030") == "v_lshrrev_b32 v, 3, v"
    assert code_for("umod(a, 8)", "gfx1030") == "v_and_b32 v, 7, v"


def test_a_constant_is_a_multiply():
    assert code_for("udiv(a, 3)", "gfx1030") == "v_mul_hi_u32 v, v, 0xaaaaaaab; v_lshrrev_b32 v, 1, v"
    assert code_for("udiv(a, 7)", "gfx1030") == (
        "v_mad_u64_u32 v, null, v, 0x92492492, 0x92492492; v_lshrrev_b32 v, 2, v"
    )


def test_a_float_power_of_two_needs_no_reciprocal():
    assert code_for("fdiv(a, 4.0)", "gfx1030", exact=True) == "v_mul_f32 v, 0x3e800000, v"
    assert code_for("fdiv(a, b)", "gfx1030") == "v_rcp_f32 v, v; v_mul_f32 v, v, v"


def test_mesas_signed_division_by_a_power_of_two_needs_no_multiply():
    assert code_for("imul(isign(a), ushr(iabs(a), 4))", "gfx900") == (
        "v_ashrrev_i32 v, 31, v; v_mad_i32_i24 v, v, -15, v; v_ashrrev_i32 v, 4, v"
    )
