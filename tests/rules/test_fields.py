from tests.helpers.compiled import code_for


def test_masks_and_shifts_meet_in_one_field():
    assert code_for("iand(ushr(a, 3), 0x1f)", "gfx1100") == "v_bfe_u32 v, v, 3, 5"
    assert code_for("ushr(ishl(a, 4), 9)", "gfx1100") == "v_bfe_u32 v, v, 5, 23"
    assert code_for("iand(ushr(a, 3), 0x1e)", "gfx1100") == "v_lshrrev_b32 v, 3, v; v_and_b32 v, 30, v"


def test_a_mask_goes_only_if_it_clears_nothing():
    assert code_for("iand(ushr(a, 28), 15)", "gfx1100") == "v_lshrrev_b32 v, 28, v"
    assert code_for("iand(ushr(a, 27), 15)", "gfx1100") == "v_bfe_u32 v, v, 27, 4"


def test_a_bit_is_tested_by_a_class():
    assert code_for("bitnz(a, 6)", "gfx900") == "v_cmp_class_f32 s, 0, v"
    assert code_for("bitnz(a, 19)", "gfx900") == "v_cmp_class_f32_sdwa s, -1.0, v src1_sel:BYTE_2"
    assert code_for("bitnz(a, 19)", "gfx1100") == "v_bfe_u32 v, v, 19, 1; v_cmp_ne_u32 s, 0, v"


def test_an_index_that_was_taken_apart_is_put_together():
    assert code_for("iadd(ishl(ishr(a, 2), 4), ishl(iand(a, 3), 2))", "gfx900") == "v_lshlrev_b32 v, 2, v"


def test_a_byte_of_a_half_is_one_field_without_sdwa():
    assert code_for("i2f32(u2u8(extract_u8(a@16, 1)))", "gfx1201") == "v_bfe_i32 v, v, 8, 8; v_cvt_f32_i32 v, v"
    assert code_for("u2u32(extract_u8(a@16, 1))", "gfx1100") == "v_bfe_u32 v, v, 8, 8"
