"""Saturation stops by counts, says why, and leaves correct code."""

from functools import reduce

from egraph_backend.api import parse_expression
from tests.helpers.compiled import checked


def long_sum(terms):
    return reduce(lambda total, n: f"iadd(iadd({total}, x{n}), {n + 1})", range(terms), "y")


def stats(expression, **options):
    return checked(parse_expression(expression, "gfx1030", uniform="y"), **options).stats


def test_a_small_graph_saturates():
    assert stats("iadd(y, b)")["saturation_stop"] == "saturated"


def test_a_long_sum_is_stopped_by_a_budget():
    found = stats(long_sum(16))
    assert found["saturation_stop"] in ("round limit", "term limit", "class limit")
    assert found["terms"] < 1000


def test_level_0_applies_no_optional_rule():
    plain, optimized = (stats("imul(iadd(y, b), 8)", level=level) for level in (0, 2))
    assert (plain["valu"], optimized["valu"]) == (2, 1)


def test_a_sum_that_cancels_does_not_regroup_without_end():
    found = stats("iadd(isub(iadd(x, 5), 5), y)", level=3)
    assert found["terms"] < 400
    assert found["valu"] == 1
