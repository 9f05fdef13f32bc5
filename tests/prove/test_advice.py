import pytest

from tests.helpers.proofs import decide


@pytest.mark.parametrize(
    ("rule", "clause"),
    [
        ("ubfe(a, 0, #w) => iand(a, ushr(-1, ineg(w)))", "if w & 31 != 0"),
        ("u2u8(ishl(a@64, #k)) => ishl(u2u8(a), k)", "if k < 8"),
        ("umod(a@32, #k) => iand(a, k - 1)", "if popcount(k) == 1"),
        ("ushr(ishl(a@32, 8), 8) => a", "if a < 0x1000000"),
        ("ishl(ushr(a@32, 2), 2) => a", "if a & 3 == 0"),
        ("iand(a@32, 0xffffffef) => a", "if a & 16 == 0"),
        ("iadd(a@32, b) => ior(a, b)", "if a & b == 0"),
        ("imul(a@32, b) => v_mul_u32_u24(a, b)", "if a < 0x1000000 and b < 0x1000000"),
        ("flt(a@32, b) => inot(fge(a, b))", "assuming no_nan"),
        ("fmul(a@32, 0.0) => 0.0", "assuming no_nan, no_signed_zero"),
        ("fadd(fmul(a@32, b), c) => v_mad_f32(a, b, c)", "if flush32"),
    ],
)
def test_a_guard_is_suggested_and_mends_the_rule(rule, clause):
    suggestions = decide(rule, advise=True).suggestions
    assert clause in suggestions
    assert all(decide(f"{rule} {each}").proved for each in suggestions)


def test_nothing_is_suggested_for_a_rule_that_is_never_right():
    assert decide("iadd(a@32, 1) => a", advise=True).suggestions == ()


@pytest.mark.parametrize(
    ("rule", "warning"),
    [
        ("iadd(a@32, b) => a if a < 0", "can never fire"),
        ("a + b => b + a", "can never fire: a left side can match NIR opcodes only"),
        ("iand(a@32, 255) => a if a >> 8 == 0", "can never fire: known bits and ranges cannot show its guard"),
        ("a@32 => iadd(a, 0)", "can never fire: a bare variable"),
        ("iadd(a, b) => iadd(b, a)", "changes nothing"),
        ("imul(1, x@32) => x", "repeats `times-one`"),
        (
            "rule one: uhadd(a, b) => uhadd(b, ior(a, a))\nrule two: uhadd(y@8, x) => uhadd(x, ior(y, y))",
            "repeats `one`",
        ),
        ("iadd(iadd(a, b), c) => iadd(a, iadd(b, c))", "grows the graph"),
        ("iadd(a@32, #k) => iadd(iadd(a, k - 1), 1)", "grows the graph"),
    ],
)
def test_a_true_rule_gets_a_warning(rule, warning):
    (found,) = decide(rule, advise=True).warnings
    assert warning in found


@pytest.mark.parametrize(
    "rule",
    [
        "ineg(a@32) => ineg(ineg(ineg(a)))",  # it matches its own result, but that soon closes
        "rule one: uhadd(a, a) => a if a < 5\nrule two: uhadd(a, a) => a",  # the second is the more general
        "uhadd(a@32, 0) => ushr(a, 1) if a < 256",
    ],
)
def test_a_near_miss_gets_none(rule):
    result = decide(rule, advise=True)
    assert result.proved
    assert result.warnings == ()


@pytest.mark.parametrize(
    ("rule", "warning"),
    [
        ("uhadd(a@32, b) => a if a == b", "only on constants"),
        ("umod(a@32, b) => iand(a, isub(b, 1)) if bit_count(b) == 1", "write `#b`"),
        ("fmax(fsat(a@32), #k) => fsat(a) if k <= 0.0", "compares a float's bits as an integer"),
        ("fmin(a@32, b) => a if a < b", "compares a float's bits as an integer"),  # though it is refuted
    ],
)
def test_a_guard_gets_a_warning(rule, warning):
    assert any(warning in each for each in decide(rule, advise=True).warnings)


@pytest.mark.parametrize(
    "rule",
    [
        "fsign(a@32) => 1.0 if flt(0.0, a)",
        "ffloor(fceil(a@32)) => a if is_integral(a)",
        "fabs(fneg(a@32)) => a if a < 0x80000000",
    ],
)
def test_a_guard_that_facts_can_show_gets_none(rule):
    assert decide(rule, advise=True).warnings == ()
