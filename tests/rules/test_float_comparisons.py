from tests.helpers.compiled import code_for


def test_the_opposite_of_a_test_admits_nan():
    assert code_for("b2i32(inot(flt(a, b)))", "gfx1030") == "v_cmp_lt_f32 s, v, v; v_cndmask_b32 v, 1, 0, s"
    assert code_for("b2i32(fge(a, b))", "gfx1030") == "v_cmp_ge_f32 s, v, v; v_cndmask_b32 v, 0, 1, s"


def test_two_tests_for_nan_are_one():
    assert code_for("b2i32(ior(fneu(a, a), fneu(b, b)))", "gfx1030") == "v_cmp_u_f32 s, v, v; v_cndmask_b32 v, 0, 1, s"


def test_a_box_is_outside_the_view_by_one_comparison():
    code = code_for("ior(flt(a@32, -1.0), flt(1.0, fmax(b@32, c)))", "gfx1030")
    assert code == "v_max3_f32 v, v, v, -v; v_cmp_lt_f32 s, 1.0, v"
