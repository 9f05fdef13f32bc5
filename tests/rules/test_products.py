from tests.helpers.compiled import code_for


def test_ranges_choose_the_24_bit_multiply():
    assert code_for("imul(ushr(a, 8), ushr(b, 8))", "gfx1100") == (
        "v_lshrrev_b32 v, 8, v; v_lshrrev_b32 v, 8, v; v_mul_u32_u24 v, v, v"
    )
    assert code_for("imul(ishr(a, 8), ishr(b, 8))", "gfx1100") == (
        "v_ashrrev_i32 v, 8, v; v_ashrrev_i32 v, 8, v; v_mul_i32_i24 v, v, v"
    )
    assert code_for("imul(ushr(a, 7), ushr(b, 8))", "gfx1100") == (
        "v_lshrrev_b32 v, 7, v; v_lshrrev_b32 v, 8, v; v_mul_lo_u32 v, v, v"
    )


def test_a_product_and_a_sum_are_one_instruction():
    assert code_for("iadd(imul(a, b), c)", "gfx900") == "v_mad_u64_u32 v, s, v, v, v"
    assert code_for("iadd(imul(u2u64(a), u2u64(b)), c)", "gfx1030") == "v_mad_u64_u32 v, null, v, v, v"
    assert code_for("iadd(ishl(i2i64(a), 2), c)", "gfx900") == "v_mad_i64_i32 v, s, v, 4, v"


def test_constants_near_a_power_of_two():
    assert code_for("imul(a, 9)", "gfx900") == "v_lshl_add_u32 v, v, 3, v"
    assert code_for("imul(a, 11)", "gfx900") == "v_mul_lo_u32 v, 11, v"


def test_dot_products():
    assert code_for("sdot_4x8_iadd(a, b, c)", "gfx1030") == "v_dot4c_i32_i8 v, v, v"
    assert code_for("sdot_4x8_iadd(a, b, c)", "gfx1100") == "v_dot4_i32_iu8 v, v, v, v neg_lo:[1,1,0]"
    assert code_for("udot_2x16_uadd(a, b, c)", "gfx900") == (
        "v_mul_u32_u24_sdwa v, v, v src0_sel:WORD_0 src1_sel:WORD_0; "
        "v_mul_u32_u24_sdwa v, v, v src0_sel:WORD_1 src1_sel:WORD_1; v_add3_u32 v, v, v, v"
    )
