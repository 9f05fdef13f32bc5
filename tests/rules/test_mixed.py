from tests.helpers.compiled import code_for


def test_halves_are_converted_by_the_multiply_add():
    assert code_for("ffma(f2f32(a@16), b, c)", "gfx900") == "v_cvt_f32_f16 v, v; v_fma_f32 v, v, v, v"
    assert code_for("ffma(f2f32(a@16), b, c)", "gfx1030") == "v_fma_mix_f32 v, v, v, v op_sel_hi:[1,0,0]"
    assert code_for("f2f16(fmul(a@32, b))", "gfx1100") == "v_fma_mixlo_f16 v, v, v, neg(0)"
