from tests.helpers.compiled import code_for


def test_a_mask_goes_only_if_it_clears_nothing():
    assert code_for("iand(ushr(a, 20), 4095)", "gfx1030") == "v_lshrrev_b32 v, 20, v"
    assert code_for("iand(ushr(a, 20), 4094)", "gfx1030") == "v_lshrrev_b32 v, 20, v; v_and_b32 v, 0xffe, v"


def test_opposite_masks_select_bits():
    assert code_for("ior(iand(m, a), iand(inot(m), b))", "gfx704") == "v_bfi_b32 v, v, v, v"
    assert code_for("ior(iand(m, a), iand(inot(n), b))", "gfx704") == (
        "v_and_b32 v, v, v; v_bfi_b32 v, v, 0, v; v_or_b32 v, v, v"
    )


def test_three_operands_by_generation():
    assert code_for("ixor(ixor(a, b), c)", "gfx1030") == "v_xor3_b32 v, v, v, v"
    assert code_for("ixor(ixor(a, b), c)", "gfx900") == "v_xor_b32 v, v, v; v_xor_b32 v, v, v"
