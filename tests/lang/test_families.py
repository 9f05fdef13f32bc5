import pytest

from egraph_backend import InputError
from egraph_backend.lang.declarations import read_declarations
from egraph_backend.support.files import TextFile
from tests.helpers.compiled import code_for
from tests.helpers.proofs import decide


def written_out(text):
    return [each.statement.words for each in read_declarations(text, "my.rules")]


def test_a_variable_is_a_word_or_a_part_of_one():
    text = "rule v-OP: OP(a, LOOP) => v_NAME_u32(a, b)\n for OP, NAME in (umin, min),\n (umax, max) # note\n if a < b"
    assert written_out(text) == [
        "rule v-umin: umin(a, LOOP) => v_min_u32(a, b) if a < b",
        "rule v-umax: umax(a, LOOP) => v_max_u32(a, b) if a < b",
    ]


def test_several_clauses_combine_and_name_their_members():
    rules = read_declarations("rule r: OP(a@N, a) => a for OP in umin, imax for N in 8, 16", "my.rules")
    assert [each.name for each in rules] == ["r-umin-8", "r-umin-16", "r-imax-8", "r-imax-16"]


def test_each_member_is_proved_alone():
    result = decide("OP(a, a) => a for OP in umin, iadd")
    assert (result.name, result.proved) == ("r-iadd", False)


@pytest.mark.parametrize(
    "clause",
    ["for OP in", "for OP, B in umin, umax", "for OP in (umin, umax)", "for OP in umin umax", "for OP in f(x)"],
)
def test_a_bad_clause(clause):
    with pytest.raises(InputError, match=r"my.rules:2:\d+: expected `for OP in"):
        written_out(f"rule r: OP(a, a) => a\n{clause}")


def test_too_many_members():
    with pytest.raises(InputError, match="256 rules at most"):
        written_out("rule r: a => a " + " ".join(f"for V{n} in a, b" for n in range(40)))


@pytest.mark.parametrize("size", [16, 32, 64])
def test_a_conversion_needs_no_size(size):
    rule = TextFile("my.rules", "rule r: fmul(b2f(p), b2f(q)) => b2f(iand(p, q))")
    assert "mul" not in code_for(f"fmul(b2f{size}(ilt(a, b)), b2f(ilt(b, c)))", "gfx900", rules=[rule])


def test_a_conversion_alone_is_a_pattern():
    rule = TextFile("my.rules", "rule r: u2f(a@32)@32 => imul(a, 0x3f800000) if a < 2")
    assert "cvt" not in code_for("u2f32(iand(a, 1))", "gfx900", uniform="a", rules=[rule])


def test_a_rule_sees_the_bits_above_a_narrow_value():
    text = "rule r: uhadd(a@8, b) => v_lshrrev_b32(1, v_add_u32(word(a), word(b)))[7:0]"
    assert not decide(text).proved
    rule = TextFile("my.rules", f"{text} if word(a) < 0x100 and word(b) < 0x100")
    loaded = "uhadd(u2u8(ushr(a, 24)), u2u8(ushr(b, 24)))"
    assert "xor" not in code_for(loaded, "gfx900", rules=[rule])
    assert "xor" in code_for("uhadd(a@8, b)", "gfx900", rules=[rule])
