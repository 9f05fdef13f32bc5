from tests.helpers.compiled import code_for


def test_signs_go_onto_operands():
    assert code_for("fmul(fneg(a), fabs(b))", "gfx900") == "v_mul_f32 v, -v, |v|"
    assert code_for("iadd(fneg(a), b)", "gfx900") == "v_xor_b32 v, 0x80000000, v; v_add_u32 v, v, v"


def test_a_clamp_goes_onto_the_result():
    assert code_for("fsat(fadd(a, b))", "gfx704") == "v_add_f32 v, v, v clamp"
    assert code_for("fsat(fadd(a, b))", "gfx1100") == "v_add_f32 v, v, v clamp"
    assert code_for("fsat(iadd(a, b))", "gfx1100") == "v_add_nc_u32 v, v, v; v_max_f32 v, v, v clamp"


def test_omod_needs_flushed_denormals():
    assert code_for("fmul(fadd(a@32, b), 2.0)", "gfx900") == "v_add_f32 v, v, v mul:2"
    assert code_for("fmul(fadd(a@16, b), 2.0)", "gfx900") == "v_add_f16 v, v, v; v_mul_f16 v, 2.0, v"


def test_under_a_clamp_omod_is_exact():
    assert code_for("fsat(fmul(fadd(a@32, b), 0.5))", "gfx900", exact=True) == "v_add_f32 v, v, v clamp div:2"
    assert "div:2" not in code_for("fmul(fadd(a@32, b), 0.5)", "gfx900", exact=True)


def test_a_scale_is_an_output_modifier_where_the_sign_of_zero_cannot_show():
    doubled = "fmul(fadd(a, b), 2.0)"
    assert "mul:2" in code_for(f"ffma({doubled}, c, -1.0)", "gfx1030", exact=True)
    assert "mul:2" in code_for(f"flt(0.9, {doubled})", "gfx1030", exact=True)
    assert "mul:2" not in code_for(f"ffma({doubled}, c, -0.0)", "gfx1030", exact=True)
