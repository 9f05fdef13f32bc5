from tests.helpers.compiled import code_for


def test_a_byte_is_selected_where_there_is_sdwa():
    assert code_for("iadd(a, extract_u8(b, 1))", "gfx704") == "v_bfe_u32 v, v, 8, 8; v_add_i32 v, s, v, v"
    assert code_for("iadd(a, extract_u8(b, 1))", "gfx803") == "v_add_u32_sdwa v, s, v, v src0_sel:BYTE_1"
    assert code_for("iadd(a, extract_u8(b, 1))", "gfx900") == "v_add_u32_sdwa v, v, v src0_sel:BYTE_1"
    assert code_for("iadd(a, extract_u8(b, 1))", "gfx1030") == "v_add_nc_u32_sdwa v, v, v src0_sel:BYTE_1"
    assert code_for("iadd(a, extract_u8(b, 1))", "gfx1100") == "v_dot4_u32_u8 v, v, 0x100, v"
    assert code_for("ixor(a, extract_u8(b, 1))", "gfx1100") == "v_bfe_u32 v, v, 8, 8; v_xor_b32 v, v, v"


def test_both_sources_with_either_extension():
    assert code_for("imin(extract_i8(a, 2), extract_u16(b, 1))", "gfx803") == (
        "v_min_i32_sdwa v, sext(v), v src0_sel:BYTE_2 src1_sel:WORD_1"
    )
    assert code_for("imin(extract_i8(a, 2), extract_u16(b, 1))", "gfx1030") == (
        "v_min_i32_sdwa v, sext(v), v src0_sel:BYTE_2 src1_sel:WORD_1"
    )
    assert code_for("iadd(iand(a, 0xff), ushr(b, 16))", "gfx900") == (
        "v_add_u32_sdwa v, v, v src0_sel:BYTE_0 src1_sel:WORD_1"
    )


def test_gfx8_cannot_select_from_an_sgpr():
    assert code_for("iadd(a, extract_u8(b, 2))", "gfx803", uniform="b") == (
        "s_bfe_u32 s, s, 0x80010; v_add_u32 v, s, s, v"
    )
    assert code_for("iadd(a, extract_u8(b, 2))", "gfx900", uniform="b") == ("v_add_u32_sdwa v, s, v src0_sel:BYTE_2")


def test_destination_selects():
    assert code_for("insert_u8(iadd(a, b), 2)", "gfx900") == "v_add_u32_sdwa v, v, v dst_sel:BYTE_2"
    assert code_for("insert_u8(iadd(a, b), 2)", "gfx1100") == (
        "v_add_nc_u32 v, v, v; v_and_b32 v, 0xff, v; v_lshlrev_b32 v, 16, v"
    )
    assert code_for("ishl(ixor(a, b), 16)", "gfx803") == "v_xor_b32_sdwa v, v, v dst_sel:WORD_1"
    assert code_for("pack_32_2x16_split(fmul(a@16, b), fsub(a, b))", "gfx803") == (
        "v_mul_f16 v, v, v; "
        "v_sub_f16_sdwa v, v, v dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_0 src1_sel:WORD_0"
    )
    assert code_for("pack_32_2x16_split(fmul(a@16, b), fsub(a, b))", "gfx1030") == (
        "v_mul_f16 v, v, v; "
        "v_sub_f16_sdwa v, v, v dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_0 src1_sel:WORD_0"
    )


def test_near_misses_do_not_fold():
    assert code_for("iadd(a, ubfe(b, 4, 8))", "gfx900") == "v_bfe_u32 v, v, 4, 8; v_add_u32 v, v, v"
    assert code_for("imul(a, extract_u8(b, 1))", "gfx900") == "v_bfe_u32 v, v, 8, 8; v_mul_lo_u32 v, v, v"
    assert code_for("ishl(ixor(a, b), 17)", "gfx803") == "v_xor_b32 v, v, v; v_lshlrev_b32 v, 17, v"
