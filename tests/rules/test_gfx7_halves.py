from tests.helpers.compiled import code_for


def test_halves_are_multiplied_as_floats():
    assert code_for("fmul(a@16, b)", "gfx704", exact=True) == (
        "v_cvt_f32_f16 v, v; v_cvt_f32_f16 v, v; v_mul_f32 v, v, v; v_cvt_f16_f32 v, v"
    )
    assert code_for("fmul(a@16, b)", "gfx803", exact=True) == "v_mul_f16 v, v, v"
