from tests.helpers.compiled import code_for


def test_a_vector_is_subtracted_from_zero():
    assert code_for("ineg(a@32)", "gfx704") == "v_sub_i32 v, s, 0, v"
    assert code_for("ineg(a@32)", "gfx803") == "v_sub_u32 v, s, 0, v"
    assert code_for("ineg(a@32)", "gfx900") == "v_sub_u32 v, 0, v"
    assert code_for("ineg(a@32)", "gfx1030") == "v_sub_nc_u32 v, 0, v"
    assert code_for("ineg(a@16)", "gfx803") == "v_sub_u32 v, s, 0, v"
    assert code_for("ineg(a@8)", "gfx1030") == "v_sub_nc_u32 v, 0, v"


def test_64_bits_use_the_borrow_chain():
    assert code_for("ineg(a@64)", "gfx803") == "v_sub_u32 v, s, 0, v; v_subb_u32 v, s, 0, v, s"
    assert code_for("ineg(a@64)", "gfx1030") == "v_sub_co_u32 v, s, 0, v; v_sub_co_ci_u32 v, s, 0, v, s"
    assert code_for("ineg(a@64)", "gfx900", uniform="a") == "s_sub_u32 s, 0, s; s_subb_u32 s, 0, s"


def test_a_scalar_negation_leaves_scc_alone():
    assert code_for("ineg(a@32)", "gfx1030", uniform="a") == "s_mul_i32 s, s, -1"
    assert code_for("bcsel(ult(a, b), ineg(a), b)", "gfx1030", uniform="a,b") == (
        "s_mul_i32 s, s, -1; s_cmp_lt_u32 s, s; s_cselect_b32 s, s, s"
    )


def test_a_negated_term_is_subtracted():
    assert code_for("iadd(a, ineg(b))", "gfx900") == "v_sub_u32 v, v, v"
    assert code_for("imul(a, ineg(b))", "gfx900") == "v_sub_u32 v, 0, v; v_mul_lo_u32 v, v, v"
