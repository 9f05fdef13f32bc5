from tests.helpers.compiled import code_for


def test_whole_bytes_of_two_words_are_one_permute():
    assert code_for("ior(iand(a, 0xffff0000), ushr(b, 16))", "gfx1100") == "v_perm_b32 v, v, v, 0x7060302"
    assert code_for("ior(ishl(iand(a, 0xff), 8), iand(b, 0xffff00ff))", "gfx1100") == "v_perm_b32 v, v, v, 0x3020400"


def test_bytes_that_overlap_are_not():
    assert "v_perm" not in code_for("ior(iand(a, 0xffffff00), ushr(b, 16))", "gfx1100")
