from tests.helpers.compiled import code_for


def test_a_carry_is_a_value():
    assert code_for("uadd_carry(a, b)", "gfx900") == "v_add_co_u32 v, s, v, v; v_cndmask_b32 v, 0, 1, s"
    assert code_for("iadd(iadd(a, b), uadd_carry(c, d))", "gfx803") == (
        "v_add_u32 v, s, v, v; v_addc_u32 v, s, v, v, s"
    )
    assert code_for("usub_borrow(a, b)", "gfx1030", uniform="a,b") == "s_cmp_lt_u32 s, s; s_cselect_b32 s, 1, 0"


def test_a_64_bit_sum():
    assert code_for("iadd(a@64, b)", "gfx704") == "v_add_i32 v, s, v, v; v_addc_u32 v, s, v, v, s"
    assert code_for("iadd(a@64, b)", "gfx1100") == "v_add_co_u32 v, s, v, v; v_add_co_ci_u32 v, s, v, v, s"
    assert code_for("iadd(a@64, b)", "gfx900", uniform="a,b") == "s_add_u32 s, s, s; s_addc_u32 s, s, s"


def test_a_conditional_increment_is_a_carry_in():
    assert code_for("bcsel(ult(a, b), iadd(c, 1), c)", "gfx900") == (
        "v_cmp_lt_u32 s, v, v; v_addc_co_u32 v, s, 0, v, s"
    )
    assert code_for("bcsel(ult(a, b), iadd(c, 2), c)", "gfx900") == (
        "v_cmp_lt_u32 s, v, v; v_add_u32 v, 2, v; v_cndmask_b32 v, v, v, s"
    )
