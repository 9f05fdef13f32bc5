from tests.helpers.compiled import code_for


def test_unsigned_subtraction():
    assert code_for("usub_sat(a@32, b)", "gfx704") == "v_sub_i32 v, s, v, v; v_cndmask_b32 v, v, 0, s"
    assert code_for("usub_sat(a@32, b)", "gfx803") == "v_sub_u32 v, s, v, v clamp"
    assert code_for("usub_sat(a@32, b)", "gfx900") == "v_sub_u32 v, v, v clamp"
    assert code_for("usub_sat(a@32, b)", "gfx1030") == "v_sub_nc_u32 v, v, v clamp"
    assert code_for("usub_sat(a@32, b)", "gfx1100") == "v_sub_nc_u32 v, v, v clamp"
    assert code_for("usub_sat(a@32, b)", "gfx803", uniform="a,b") == "s_sub_u32 s, s, s; s_cselect_b32 s, 0, s"


def test_a_scalar_operand_of_16_bits_needs_no_copy():
    assert code_for("usub_sat(a@16, b)", "gfx803", uniform="a") == "v_sub_u16 v, s, v clamp"
    assert code_for("usub_sat(a@16, b)", "gfx1030", uniform="a") == "v_sub_nc_u16 v, s, v clamp"
    assert code_for("usub_sat(a@16, b)", "gfx803", uniform="b") == "v_sub_u16 v, v, s clamp"
    assert code_for("usub_sat(a@16, b)", "gfx1030", uniform="b") == "v_sub_nc_u16 v, v, s clamp"


def test_64_bits():
    assert code_for("usub_sat(a@64, b)", "gfx704") == (
        "v_sub_i32 v, s, v, v; v_subb_u32 v, s, v, v, s; v_cndmask_b32 v, v, 0, s; v_cndmask_b32 v, v, 0, s"
    )
    assert code_for("usub_sat(a@64, b)", "gfx803") == (
        "v_sub_u32 v, s, v, v; v_subb_u32 v, s, v, v, s clamp; v_cndmask_b32 v, v, 0, s"
    )
    assert code_for("usub_sat(a@64, b)", "gfx1030") == (
        "v_sub_co_u32 v, s, v, v; v_sub_co_ci_u32 v, s, v, v, s clamp; v_cndmask_b32 v, v, 0, s"
    )
    assert code_for("uadd_sat(a@64, b)", "gfx900") == (
        "v_add_co_u32 v, s, v, v; v_addc_co_u32 v, s, v, v, s clamp; v_cndmask_b32 v, v, -1, s"
    )
    assert code_for("usub_sat(a@64, b)", "gfx900", uniform="a,b") == (
        "s_sub_u32 s, s, s; s_subb_u32 s, s, s; s_cselect_b64 s, 0, s"
    )


def test_signed():
    assert code_for("iadd_sat(a@32, b)", "gfx803") == (
        "v_add_u32 v, s, v, v; v_ashrrev_i32 v, 31, v; v_xor_b32 v, 0x7fffffff, v; v_cmp_lt_i32 s, v, v; "
        "v_cmp_gt_i32 s, 0, v; s_xor_b64 s, s, s; v_cndmask_b32 v, v, v, s"
    )
    assert code_for("iadd_sat(a@32, b)", "gfx900") == "v_add_i32 v, v, v clamp"
    assert code_for("isub_sat(a@16, b)", "gfx1030") == "v_sub_nc_i16 v, v, v clamp"
    assert code_for("iadd_sat(a@32, b)", "gfx1030", uniform="a,b") == (
        "s_ashr_i32 s, s, 31; s_xor_b32 s, 0x7fffffff, s; s_add_i32 s, s, s; s_cselect_b32 s, s, s"
    )


def test_written_by_hand():
    assert code_for("isub(umax(a, b), b)", "gfx900") == "v_sub_u32 v, v, v clamp"
    assert code_for("isub(a, umin(a, b))", "gfx900") == "v_sub_u32 v, v, v clamp"
    assert code_for("bcsel(uge(a, b), isub(a, b), 0)", "gfx900") == "v_sub_u32 v, v, v clamp"
    assert code_for("bcsel(ult(iadd(a, b), b), -1, iadd(a, b))", "gfx900") == "v_add_u32 v, v, v clamp"
    assert code_for("iadd(umax(a, 7), -7)", "gfx900") == "v_sub_u32 v, v, 7 clamp"


def test_near_misses_do_not_fold():
    assert code_for("isub(umax(a, b), c)", "gfx900") == "v_max_u32 v, v, v; v_sub_u32 v, v, v"
    assert code_for("isub(imax(a, b), b)", "gfx900") == "v_max_i32 v, v, v; v_sub_u32 v, v, v"
    assert code_for("bcsel(uge(a, b), isub(a, b), 1)", "gfx900") == (
        "v_sub_co_u32 v, s, v, v; v_cndmask_b32 v, v, 1, s"
    )
    assert code_for("iadd(umax(a, 7), -8)", "gfx900") == "v_max_u32 v, 7, v; v_add_u32 v, -8, v"
