from tests.helpers.compiled import code_for


def test_a_test_against_zero_is_a_bound():
    assert code_for("b2i32(ine(a, 0))", "gfx1030") == "v_min_u32 v, 1, v"
    assert code_for("b2i32(ine(a, 1))", "gfx1030") == "v_cmp_eq_u32 s, 1, v; v_cndmask_b32 v, 1, 0, s"


def test_a_count_wraps():
    assert code_for("ishl(a, iadd(n, 32))", "gfx1030") == "v_lshlrev_b32 v, v, v"
    assert code_for("ishl(a, iadd(n, 16))", "gfx1030") == "v_add_nc_u32 v, 16, v; v_lshlrev_b32 v, v, v"
