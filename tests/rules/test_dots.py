from tests.helpers.compiled import code_for


def test_four_products_of_bytes_are_a_dot_product():
    a, b, c, d = (f"imul(ibfe(a, {at}, 8), ibfe(b, {at}, 8))" for at in (0, 8, 16, 24))
    assert code_for(f"iadd(iadd(iadd({a}, {b}), {c}), {d})", "gfx1030") == "v_dot4_i32_i8 v, v, v, 0"


def test_a_byte_is_taken_out_scaled_and_added_in_one_instruction():
    assert code_for("iadd(ishl(extract_u8(a, 2), 2), b)", "gfx1201") == "v_dot4_u32_u8 v, v, 0x40000, v"
    assert code_for("imul(extract_u8(a, 1), 255)", "gfx1100") == "v_dot4_u32_u8 v, v, 0xff00, 0"
    assert code_for("iadd(extract_i8(a, 1), b)", "gfx1100").startswith("v_dot4_i32_iu8 v, v, 0x100, v")
    assert "v_dot4" not in code_for("imul(extract_u8(a, 1), 257)", "gfx1100")
    assert "v_dot4" not in code_for("iadd(ishl(extract_u8(a, 2), 2), b)", "gfx1010")
