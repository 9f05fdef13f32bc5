from tests.helpers.compiled import code_for


def test_a_far_shift_moves_one_word():
    assert code_for("ushr(a@64, 40)", "gfx1030") == "v_lshrrev_b64 v, 40, v"
    assert code_for("ushr(a@64, n)", "gfx1030") == "v_lshrrev_b64 v, v, v"


def test_a_bound_without_low_bits_tests_the_high_word():
    assert code_for("b2i32(ult(a@64, 0x500000000))", "gfx1030") == "v_cmp_gt_u32 s, 5, v; v_cndmask_b32 v, 0, 1, s"
    assert code_for("b2i32(ult(a@64, 5))", "gfx1030") == "v_cmp_gt_u64 s, 5, v; v_cndmask_b32 v, 0, 1, s"


def test_small_values_add_as_words():
    assert code_for("iadd(u2u64(ushr(a, 1)), u2u64(ushr(b, 1)))", "gfx1030") == (
        "v_lshrrev_b32 v, 1, v; v_lshrrev_b32 v, 1, v; v_add_nc_u32 v, v, v; v_mov_b32 v, 0"
    )
    assert code_for("iadd(u2u64(a@32), u2u64(b@32))", "gfx1030") == (
        "v_add_co_u32 v, s, v, v; v_add_co_ci_u32 v, null, 0, 0, s"
    )
