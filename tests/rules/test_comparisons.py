from tests.helpers.compiled import code_for


def test_a_constant_term_moves_to_the_bound_unless_the_sum_can_wrap():
    assert code_for("b2i32(ult(iadd(ushr(a, 1), 3), 10))", "gfx1030") == (
        "v_cmp_gt_u32 s, 14, v; v_cndmask_b32 v, 0, 1, s"
    )
    assert code_for("b2i32(ult(iadd(a, 3), 10))", "gfx1030") == (
        "v_add_nc_u32 v, 3, v; v_cmp_gt_u32 s, 10, v; v_cndmask_b32 v, 0, 1, s"
    )


def test_two_tests_against_one_bound():
    assert code_for("b2i32(iand(ult(a, c), ult(b, c)))", "gfx1030") == (
        "v_max_u32 v, v, v; v_cmp_lt_u32 s, v, v; v_cndmask_b32 v, 0, 1, s"
    )
    assert code_for("b2i32(iand(ult(a, c), ilt(b, c)))", "gfx1030") == (
        "v_cmp_lt_u32 s, v, v; v_cmp_lt_i32 s, v, v; s_and_b64 s, s, s; v_cndmask_b32 v, 0, 1, s"
    )


def test_a_range_decides_a_test():
    assert code_for("bcsel(ult(ushr(a, 24), 256), b, a)", "gfx1030") == ""
    assert code_for("bcsel(ult(ushr(a, 24), 255), b, a)", "gfx1030") == (
        "v_cmp_gt_u32 s, 0xff000000, v; v_cndmask_b32 v, v, v, s"
    )


def test_a_texel_is_held_against_each_edge_once():
    inside = "iand(ige(imin(x, y), 0), iand(ilt(x, w), ilt(y, h)))"
    assert code_for(inside, "gfx1030", uniform="w,h").count("v_") == 2
