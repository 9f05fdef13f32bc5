from tests.helpers.compiled import code_for


def test_a_64_bit_integer_becomes_a_double_in_two_sums():
    assert code_for("u2f64(a@64)", "gfx1030", exact=True) == (
        "v_mov_b32 v, 0x45300000; s_mov_b32 s, 0x100000; s_mov_b32 s, 0xc5300000; v_add_f64 v, s, v; "
        "v_mov_b32 v, 0x43300000; v_add_f64 v, v, v"
    )


def test_a_half_goes_through_a_word():
    assert code_for("f2u64(a@16)", "gfx1030") == "v_cvt_f32_f16 v, v; v_cvt_u32_f32 v, v; v_mov_b32 v, 0"
