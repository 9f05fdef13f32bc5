from tests.helpers.compiled import code_for


def test_uniform_terms_are_added_by_the_scalar_unit():
    assert code_for("iadd(iadd(a, b), c)", "gfx803", uniform="b,c") == "s_add_u32 s, s, s; v_add_u32 v, s, s, v"
    assert code_for("iadd(iadd(a, b), c)", "gfx803", uniform="c") == "v_add_u32 v, s, v, v; v_add_u32 v, s, s, v"


def test_constants_meet_across_a_term():
    assert code_for("iadd(iadd(iadd(a, 3), b), -3)", "gfx803") == "v_add_u32 v, s, v, v"


def test_a_common_factor_is_taken_out():
    assert code_for("iadd(imul(a, c), imul(b, c))", "gfx1030") == "v_add_nc_u32 v, v, v; v_mul_lo_u32 v, v, v"


def test_a_product_is_reused_for_a_uniform_step_from_it():
    code = code_for("ixor(imul(a, 1000003), imul(iadd(a, u), 1000003))", "gfx1030", uniform="u")
    assert code.count("v_mul_lo_u32") == 1 and "s_mul_i32" in code
