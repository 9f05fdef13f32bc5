from tests.helpers.compiled import code_for


def test_a_high_half_is_read_in_place():
    expression = "fadd(unpack_32_2x16_split_y(a), unpack_32_2x16_split_y(b))"
    assert code_for(expression, "gfx803") == ("v_add_f16_sdwa v, v, v dst_sel:WORD_0 src0_sel:WORD_1 src1_sel:WORD_1")
    assert code_for(expression, "gfx1030") == ("v_add_f16_sdwa v, v, v dst_sel:WORD_0 src0_sel:WORD_1 src1_sel:WORD_1")
    assert code_for(expression, "gfx1100") == "v_add_f16 v.l, v.h, v.h"


def test_vop3_opcodes_have_opsel_from_gfx9():
    assert code_for("ffma(unpack_32_2x16_split_y(a), b@16, c)", "gfx803") == (
        "v_lshrrev_b32 v, 16, v; v_fma_f16 v, v, v, v"
    )
    assert code_for("ffma(unpack_32_2x16_split_y(a), b@16, c)", "gfx900") == ("v_fma_f16 v, v, v, v op_sel:[0,1,0,0]")
    assert code_for("ffma(unpack_32_2x16_split_y(a), b@16, c)", "gfx1030") == ("v_fma_f16 v, v, v, v op_sel:[0,1,0,0]")
    assert code_for("ffma(unpack_32_2x16_split_y(a), b@16, c)", "gfx1100") == "v_fmac_f16 v.l, v.l, v.h"


def test_the_half_of_an_sgpr_needs_vop3_on_gfx11():
    assert code_for("fadd(unpack_32_2x16_split_y(a), b@16)", "gfx1100", uniform="a") == (
        "v_add_f16 v.l, v.l, s op_sel:[0,1,0]"
    )
    assert code_for("fadd(unpack_32_2x16_split_x(a), b@16)", "gfx1100", uniform="a") == "v_add_f16 v.l, s, v.l"


def test_a_field_that_is_no_half_is_shifted_down():
    assert code_for("fadd(u2u16(ushr(a, 15)), b@16)", "gfx1100") == ("v_lshrrev_b32 v, 15, v; v_add_f16 v.l, v.l, v.l")
