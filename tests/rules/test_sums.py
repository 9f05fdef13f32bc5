from tests.helpers.compiled import code_for


def test_three_terms_by_generation():
    assert code_for("iadd(iadd(a, b), c)", "gfx900") == "v_add3_u32 v, v, v, v"
    assert code_for("iadd(iadd(a, b), c)", "gfx803") == "v_add_u32 v, s, v, v; v_add_u32 v, s, v, v"


def test_subtracting_saves_a_literal_up_to_64():
    assert code_for("iadd(a, -64)", "gfx1030") == "v_subrev_nc_u32 v, 64, v"
    assert code_for("iadd(a, -65)", "gfx1030") == "v_add_nc_u32 v, 0xffffffbf, v"


def test_the_scalar_unit_shifts_and_adds_up_to_four_places():
    assert code_for("iadd(ishl(a, 4), b)", "gfx1030", uniform="a,b") == "s_lshl4_add_u32 s, s, s"
    assert code_for("iadd(ishl(a, 5), b)", "gfx1030", uniform="a,b") == "s_lshl_b32 s, s, 5; s_add_u32 s, s, s"
