"""The IEEE primitives as circuits on bits.

z3's own floats hide their structure. In these, the product of two significands is a node like any other: shared
between operations, uninterpreted until it matters, and simplified when a factor is constant.
"""

from functools import reduce
from typing import NamedTuple

from attrs import evolve

from .graph import FRACTION_BITS, GateGraph
from .unpacked import EXPONENT_SIZE, Unpacked, bias, from_integer, product, quotient, rounded, total, unpack
from .words import Word

_FARTHEST_SCALE = 2200  # takes any float out of range
_TO_INTEGRAL = ("ieee_floor", "ieee_ceil", "ieee_trunc", "ieee_round_even")


class FloatCircuit(NamedTuple):
    is_nan: int  # where this is true the result is some NaN,
    bits: int  # and elsewhere it is this


def float_circuit(graph: GateGraph, node: int) -> FloatCircuit:
    op, size, args, toward_zero = graph.gates[node]
    words = [Word(graph, arg) for arg in args]
    a, is_nan = words[0], words[0].const(0, 1)
    if op in ("ieee_eq", "ieee_lt"):
        bits = _compared(op, *words)
    elif op in ("ieee_min", "ieee_max"):
        is_nan, bits = unpack(a).is_nan & unpack(words[1]).is_nan, _extreme(op, *words)
    elif op in _TO_INTEGRAL:
        is_nan, bits = unpack(a).is_nan, _integral(op, a)
    elif op.startswith("ieee_to_"):
        bits = _to_integer(unpack(a), size, signed=op == "ieee_to_signed")
    else:
        exact = _before_rounding(op, words)
        is_nan, bits = exact.is_nan, rounded(exact, size, bool(toward_zero))
    return FloatCircuit(is_nan.node, bits.node)


def _before_rounding(op: str, words: list[Word]) -> Unpacked:
    a = words[0]
    match op:
        case "ieee_add":
            return total(*_in_order(*words))
        case "ieee_mul":
            return product(*map(unpack, words))
        case "ieee_div":
            return quotient(*map(unpack, words))
        case "ieee_fma":
            return total(product(*map(unpack, words[:2])), unpack(words[2]))
        case "ieee_from_unsigned":
            return from_integer(a.const(0, 1), a)
        case "ieee_from_signed":
            return from_integer(a.top, a.unless(a.top, -a))
        case "ieee_ldexp":
            scale, limit = words[1], words[1].const(_FARTHEST_SCALE)
            scale = scale.unless(scale.signed_below(-limit), -limit).unless(limit.signed_below(scale), limit)
            return evolve(unpack(a), exponent=unpack(a).exponent + scale[:EXPONENT_SIZE])
    assert op == "ieee_convert", op
    return _from_halves(a) or unpack(a)


def _from_halves(word: Word) -> Unpacked | None:
    """The value of a wider float that is a half, or a product of two. Neither is ever rounded, or a denormal."""
    op, _, args, _ = word.graph.gates[_unflushed(word).node]
    operands = [Word(word.graph, arg) for arg in args] if op == "ieee_mul" else [word]
    gates = [word.graph.gates[_unflushed(each).node] for each in operands]
    if word.size > 16 and all(gate.op == "ieee_convert" and word.graph.size(gate.args[0]) == 16 for gate in gates):
        halves = sorted((Word(word.graph, gate.args[0]) for gate in gates), key=lambda half: half.node)
        return reduce(product, map(unpack, halves))
    return None


def _unflushed(word: Word) -> Word:
    op, _, args, _ = word.graph.gates[word.node]
    is_flush = op == "select" and word.graph.flushed(args[2]) == word.node
    return _unflushed(Word(word.graph, args[2])) if is_flush else word


def _in_order(*words: Word) -> list[Unpacked]:
    """An order that does not depend on the signs."""
    return [unpack(word) for word in sorted(words, key=lambda word: word[:-1].node)]


def _precedes(a: Word, b: Word) -> Word:
    """The order of the numbers, with -0 before +0."""
    return a.top.choose(~b.top | b[:-1].below(a[:-1]), ~b.top & a[:-1].below(b[:-1]))


def _compared(op: str, a: Word, b: Word) -> Word:
    x, y = unpack(a), unpack(b)
    zeros = x.is_zero & y.is_zero
    return ~(x.is_nan | y.is_nan) & (a.equals(b) | zeros if op == "ieee_eq" else _precedes(a, b) & ~zeros)


def _extreme(op: str, a: Word, b: Word) -> Word:
    first_wins = _precedes(a, b) if op == "ieee_min" else _precedes(b, a)
    return (unpack(b).is_nan | (first_wins & ~unpack(a).is_nan)).choose(a, b)


def _integral(op: str, a: Word) -> Word:
    """From 1 up, clearing the bits below the point rounds down, and a carry out of them rounds up."""
    fraction, magnitude = FRACTION_BITS[a.size], a[:-1]
    one, half = (magnitude.const(bias(a.size) - less << fraction) for less in (0, 1))
    below_point = magnitude.const((1 << fraction) - 1) >> (magnitude[fraction:] - bias(a.size))
    if op == "ieee_round_even":
        is_odd = ~(magnitude & below_point + 1).equals(0)
        nudge = (below_point[1:].resized(magnitude.size) + is_odd.resized(magnitude.size)) & below_point
        reaches_one = half.below(magnitude)
    else:
        away = {"ieee_floor": a.top, "ieee_ceil": ~a.top, "ieee_trunc": a.const(0, 1)}[op]
        nudge, reaches_one = below_point.unless(~away, 0), away & ~magnitude.equals(0)
    whole = magnitude + nudge & ~below_point
    return a.top.above(whole.unless(magnitude.below(one), one.unless(~reaches_one, 0)))


def _to_integer(value: Unpacked, size: int, signed: bool) -> Word:
    bits = size - signed
    significand = value.significand.padded(size)[-size:]
    magnitude = significand >> (value.exponent.const(size - 1) - value.exponent)
    too_large = value.is_inf | ~value.exponent.signed_below(bits)
    negative = (-magnitude).unless(too_large, 1 << bits) if signed else magnitude.const(0)
    return value.sign.choose(negative, magnitude.unless(too_large, (1 << bits) - 1)).unless(value.is_nan, 0)
