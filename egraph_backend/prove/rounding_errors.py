"""Bounds a float made from integers by multiplying and dividing, through the relative error of each operation."""

from fractions import Fraction
from typing import NamedTuple

from .graph import FRACTION_BITS, GateGraph, float_magnitude
from .unpacked import bias


class Estimate(NamedTuple):
    """The float is between `least` and `most` times the product of `factors` over that of `divisors`.

    Those are nodes, read as unsigned integers. Nothing is said of the case that one of them is zero.
    """

    least: Fraction
    most: Fraction
    factors: tuple[int, ...] = ()
    divisors: tuple[int, ...] = ()


def estimate(graph: GateGraph, node: int) -> Estimate | None:
    """None unless this float, and each on the way to it, is sure to be positive and far from denormals and overflow."""
    found = _estimate(graph, node)
    if not found:
        return None
    smallest = found.least / (1 << sum(map(graph.size, found.divisors)))
    largest = found.most * (1 << sum(map(graph.size, found.factors)))
    limit = 1 << bias(graph.size(node)) - 2
    return found if smallest * limit > 1 and largest < limit else None


def _estimate(graph: GateGraph, node: int) -> Estimate | None:
    op, size, args, data = graph.gates[node]
    ulp = Fraction(1, 1 << FRACTION_BITS[size])
    # To nearest, the error is half an ulp either way; toward zero, a whole one downward.
    down, up = (1 - ulp, Fraction(1)) if data else (1 - ulp / 2, 1 + ulp / 2)
    if op == "const" and not data >> size - 1:
        return Estimate(float_magnitude(data, size), float_magnitude(data, size))
    if op == "select" and graph.flushed(args[2]) == node:
        return estimate(graph, args[2])
    if op == "ieee_from_unsigned":
        return Estimate(down, up, args)
    if op == "approx_rcp" and size <= 32 and (a := estimate(graph, args[0])):  # `is_reciprocal` in the assumptions
        return Estimate((1 - ulp) / a.most, (1 + ulp) / a.least, a.divisors, a.factors)
    if op == "ieee_mul" and (a := estimate(graph, args[0])) and (b := estimate(graph, args[1])):
        return Estimate(a.least * b.least * down, a.most * b.most * up, a.factors + b.factors, a.divisors + b.divisors)
    return None
