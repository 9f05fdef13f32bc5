"""Each rule of rules/discovered.rules has an expression that is cheaper for it."""

import pytest

from egraph_backend import Options, compile_expression
from egraph_backend.lang.library import shipped_library

# They reach some of the same code by other ways.
LATER = ["algebra_*", "arms", "complements", "constants", "demanded_bits", "extremes", "intervals", "two_values"]

# rule -> (an expression, its uniform variables)
CASES = {
    "fits-twice": ("bcsel(ult(umin(isub(a, b), a), b), c, d)", ""),
    "is-not-zero": ("b2i32(ine(a, 0))", ""),
    "at-least-one": ("bcsel(ieq(a, 0), 1, a)", ""),
    "below-either": ("ior(ult(a, 7), ult(a, 9))", ""),
    "below-either-signed": ("ior(ilt(a, -7), ilt(a, 9))", ""),
    "at-either-end": ("ior(ieq(ushr(a, 26), 0), ieq(ushr(a, 26), 63))", ""),
    "s-zero-and": ("imul(bcsel(iand(ieq(a, 0), feq(b, c)), b, c), a)", "a,b,c"),
    "s-one-and": ("bcsel(iand(ine(ushr(a, 31), 0), bitnz(b, c)), b, c)", "a,b,c"),
    "v-boolean-in-sum": ("iadd(iadd(a, b2i32(ult(c, d))), b)", ""),
    "s-boolean-in-sum": ("imul(iadd(iadd(a, b2i32(ult(c, d))), b), a)", "a,b,c,d"),
    "v-sign-or-boolean": ("isign(a@64)", ""),
    "negate-if-odd": ("bcsel(bitnz(a, 0), fneg(b), b)", ""),
    "v-sub-one-more": ("isub(a, iadd(b, 1))", ""),
    "shl-wrapped-count": ("ishl(a, iadd(b, 32))", ""),
    "ushr-wrapped-count": ("ushr(a@64, iadd(b, -64))", ""),
    "ishr-wrapped-count": ("ishr(a, iadd(b, 96))", ""),
    "shift-is-byte": ("u2f32(ushr(umin(a, 0xffff), 8))", ""),
    "aligned-term": ("ishl(ushr(iadd(iand(a, 0xfc), b), 2), 3)", ""),
    "s-shift-half-in": ("imul(ior(ishl(a, 16), umin(b, 999)), c)", "a,b,c"),
    "s-moving-field": ("imul(ubfe(a, b, 3), c)", "a,b,c"),
    "s-moving-sign-field": ("imul(ibfe(a, b, 3), c)", "a,b,c"),
}


def test_every_rule_has_a_case():
    assert list(CASES) == [rule.name for rule in shipped_library().rules if rule.family == "discovered"]


@pytest.mark.parametrize("name", CASES)
def test_the_rule_lowers_the_cost(name):
    expression, uniform = CASES[name]
    before, after = (
        compile_expression(expression, "gfx1030", uniform=uniform, options=options).stats["predicted_cost"]
        for options in (Options(without=["discovered", *LATER]), Options(without=LATER))
    )
    assert after < before
