from tests.helpers.compiled import code_for


def test_uniform_tests_are_joined_in_scc():
    assert code_for("bcsel(iand(ult(a, b), ult(c, d)), a, c)", "gfx1030", uniform="a,b,c,d") == (
        "s_cmp_lt_u32 s, s; s_cselect_b32 s, s, 0; s_cmp_lt_u32 s, s; s_cselect_b32 s, s, s"
    )


def test_a_uniform_side_needs_no_mask():
    assert code_for("bcsel(iand(ult(a, b), ult(c, d)), a, b)", "gfx1030", uniform="c,d") == (
        "v_cmp_lt_u32 s, v, v; s_cmp_lt_u32 s, s; s_cselect_b64 s, s, 0; v_cndmask_b32 v, v, v, s"
    )
    assert code_for("bcsel(iand(ult(a, b), ult(c, d)), a, b)", "gfx1030") == (
        "v_cmp_lt_u32 s, v, v; v_cmp_lt_u32 s, v, v; s_and_b64 s, s, s; v_cndmask_b32 v, v, v, s"
    )


def test_a_repeated_test_is_absorbed():
    assert code_for("bcsel(iand(flt(a, b), ior(flt(a, b), flt(c, b))), a, c)", "gfx1030") == (
        "v_cmp_lt_f32 s, v, v; v_cndmask_b32 v, v, v, s"
    )
