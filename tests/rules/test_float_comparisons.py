from tests.helpers.compiled import code_for


def test_the_opposite_of_a_test_admits_nan():
    assert code_for("b2i32(inot(flt(a, b)))", "gfx1030") == "v_cmp_lt_f32 s, v, v; v_cndmask_b32 v, 1, 0, s"
    assert code_for("b2i32(fge(a, b))", "gfx1030") == "v_cmp_ge_f32 s, v, v; v_cndmask_b32 v, 0, 1, s"


def test_two_tests_for_nan_are_one():
    assert code_for("b2i32(ior(fneu(a, a), fneu(b, b)))", "gfx1030") == "v_cmp_u_f32 s, v, v; v_cndmask_b32 v, 0, 1, s"


def test_isinf_and_isnan_are_one_test():
    assert code_for("ieq(fabs(a), 0x7f800000)", "gfx1030") == "v_cmp_class_f32 s, v, 0x204"
    assert code_for("iand(ine(fabs(a), 0x7f800000), feq(a, a))", "gfx1030") == "v_cmp_class_f32 s, v, 0x1f8"
    assert code_for("iand(feq(a, a), feq(b, b))", "gfx1030") == "v_cmp_o_f32 s, v, v"
