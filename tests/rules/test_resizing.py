from tests.helpers.compiled import code_for


def test_truncating_drops_a_mask_that_keeps_the_low_bits():
    assert code_for("u2u16(iand(a, 0x1ffff))", "gfx1030") == ""
    assert code_for("u2u16(iand(a, 0x7fff))", "gfx1030") == "v_and_b32 v, 0x7fff, v"


def test_truncating_and_extending_is_a_field():
    assert code_for("i2i32(u2u8(ushr(a, 3)))", "gfx1100") == "v_bfe_i32 v, v, 3, 8"
