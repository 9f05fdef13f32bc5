from tests.helpers.compiled import code_for


def test_the_fraction_is_one_instruction_unless_it_must_be_exact():
    assert code_for("ffract(a)", "gfx1030") == "v_fract_f32 v, v"
    assert code_for("ffract(a)", "gfx1030", exact=True) == "v_floor_f32 v, v; v_sub_f32 v, v, v"


def test_an_angle_is_reduced_before_gfx9():
    assert code_for("fsin_amd(a)", "gfx900") == "v_sin_f32 v, v"
    assert code_for("fsin_amd(a)", "gfx803") == "v_fract_f32 v, v; v_sin_f32 v, v"


def test_an_exact_sign_needs_no_comparison():
    assert "v_cmp" not in code_for("fsign(a@32)", "gfx1030", exact=True)
