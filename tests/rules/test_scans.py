from tests.helpers.compiled import code_for


def test_the_top_bit_of_64_takes_five_instructions():
    assert code_for("ufind_msb(a@64)", "gfx704") == (
        "v_ffbh_u32 v, v; v_ffbh_u32 v, v; v_or_b32 v, 32, v; v_min3_u32 v, v, v, 64; v_sub_i32 v, s, 63, v"
    )
    assert code_for("ufind_msb(a@64)", "gfx1030") == (
        "v_ffbh_u32 v, v; v_ffbh_u32 v, v; v_or_b32 v, 32, v; v_min3_u32 v, v, v, 64; v_sub_nc_u32 v, 63, v"
    )
    assert code_for("ufind_msb(a@64)", "gfx900", uniform="a") == (
        "s_flbit_i32_b64 s, s; s_min_u32 s, s, 64; s_sub_u32 s, 63, s"
    )


def test_the_low_word_is_scanned_against_the_sign_of_the_whole():
    assert code_for("ifind_msb(a@64)", "gfx900") == (
        "v_ffbh_i32 v, v; v_ashrrev_i32 v, 31, v; v_xor_b32 v, v, v; v_ffbh_u32 v, v; v_or_b32 v, 32, v; "
        "v_min3_u32 v, v, v, 64; v_sub_u32 v, 63, v"
    )
    assert code_for("ifind_msb(a@64)", "gfx900", uniform="a") == (
        "s_flbit_i32_i64 s, s; s_min_u32 s, s, 64; s_sub_u32 s, 63, s"
    )


def test_other_scans():
    assert code_for("find_lsb(a@64)", "gfx1100") == (
        "v_ctz_i32_b32 v, v; v_ctz_i32_b32 v, v; v_or_b32 v, 32, v; v_min_u32 v, v, v"
    )
    assert code_for("bit_count(a@64)", "gfx803") == "v_bcnt_u32_b32 v, v, 0; v_bcnt_u32_b32 v, v, v"
    assert code_for("uclz(a)", "gfx900") == "v_ffbh_u32 v, v; v_min_u32 v, 32, v"


def test_only_a_value_that_cannot_be_zero_needs_no_cap():
    assert code_for("ufind_msb(ior(a, 1))", "gfx900") == "v_or_b32 v, 1, v; v_ffbh_u32 v, v; v_sub_u32 v, 31, v"
    assert code_for("ufind_msb(ixor(a, 1))", "gfx900") == (
        "v_xor_b32 v, 1, v; v_ffbh_u32 v, v; v_min_u32 v, 32, v; v_sub_u32 v, 31, v"
    )
