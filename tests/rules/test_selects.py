from tests.helpers.compiled import code_for


def test_a_clamp_is_a_median_only_between_ordered_bounds():
    assert code_for("imin(imax(a, -4), 9)", "gfx803") == "v_med3_i32 v, v, -4, 9"
    assert code_for("imin(imax(a, b), 9)", "gfx803") == "v_max_i32 v, v, v; v_min_i32 v, 9, v"
    assert code_for("imin(imax(a, b), 9)", "gfx1100") == "v_maxmin_i32 v, v, v, 9"


def test_a_select_of_what_was_compared_is_a_minimum():
    assert code_for("bcsel(ult(a, b), a, b)", "gfx1030") == "v_min_u32 v, v, v"
    assert code_for("bcsel(ult(a, b), a, c)", "gfx1030") == "v_cmp_lt_u32 s, v, v; v_cndmask_b32 v, v, v, s"


def test_the_remainder_step_needs_no_compare():
    assert code_for("bcsel(uge(a, b), isub(a, b), a)", "gfx1030") == "v_sub_nc_u32 v, v, v; v_min_u32 v, v, v"
    assert code_for("bcsel(ige(a, b), isub(a, b), a)", "gfx1030") == (
        "v_sub_nc_u32 v, v, v; v_cmp_lt_i32 s, v, v; v_cndmask_b32 v, v, v, s"
    )


def test_a_clamp_to_a_uniform_bound_is_a_median():
    assert code_for("imin(imax(a, 0), b)", "gfx1030", uniform="b") == "s_min_i32 s, s, 0; v_med3_i32 v, v, s, s"


def test_five_values_take_two_instructions_however_they_are_grouped():
    assert code_for("imax(imax(imax(a, b), imax(c, d)), e)", "gfx900") == "v_max3_i32 v, v, v, v; v_max3_i32 v, v, v, v"
    assert code_for("fmin(e, fmin(fmin(a, b), fmin(c, d)))", "gfx900") == "v_min3_f32 v, v, v, v; v_min3_f32 v, v, v, v"
