from tests.helpers.compiled import code_for


def test_shifts_add_up_within_the_size():
    assert code_for("ishl(ishl(a, 20), 11)", "gfx1030") == "v_lshlrev_b32 v, 31, v"
    assert code_for("ishl(ishl(a, 20), 12)", "gfx1030") == "s_mov_b32 s, 0"


def test_a_count_needs_no_mask_that_the_hardware_applies():
    assert code_for("ishl(a, iand(n, 31))", "gfx1030") == "v_lshlrev_b32 v, v, v"
    assert code_for("ishl(a, iand(n, 15))", "gfx1030") == "v_and_b32 v, 15, v; v_lshlrev_b32 v, v, v"


def test_two_shifts_that_make_a_word_are_a_funnel():
    assert code_for("ior(ishl(a, 7), ushr(b, 25))", "gfx1030") == "v_alignbit_b32 v, v, v, 25"
    assert code_for("ior(ishl(a, 7), ushr(b, 26))", "gfx1030") == "v_lshrrev_b32 v, 26, v; v_lshl_or_b32 v, v, 7, v"


def test_a_mask_waits_until_the_sum_is_shifted():
    rounded_up = "ishl(iand(iadd(a, 7), -8), 16)"
    assert code_for(rounded_up, "gfx1100") == "v_add_lshl_u32 v, 7, v, 16; v_and_b32 v, 0xfff80000, v"
