"""The float primitives on lanes, exactly.

numpy has neither fma nor directed rounding. A result of 16 or 32 bits is computed as a double that is rounded to
odd, which leaves a second rounding harmless. A double that numpy cannot give is computed from integers, lane by lane.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lane_integers import Lanes, bit_length, magnitude, signed, wrapped
from .primitives import Rounding
from .terms import Gate

Floats = NDArray[np.floating[Any]]
_Ratio = tuple[int, int]

QUIET_NAN = {16: 0x7E00, 32: 0x7FC00000, 64: 0x7FF8000000000000}
_FLOAT = {16: np.float16, 32: np.float32, 64: np.float64}
_BITS = {16: np.uint16, 32: np.uint32, 64: np.uint64}
_MIRRORED = {Rounding.UP: Rounding.DOWN, Rounding.DOWN: Rounding.UP}


def float_primitive(gate: Gate, operand_size: int) -> Callable[..., Lanes]:
    """The caller silences numpy's warnings."""
    if gate.op in _CONVERSIONS:
        return partial(_CONVERSIONS[gate.op], operand_size, gate.size, Rounding(gate.data))
    if gate.op in ("ieee_add", "ieee_fma") and gate.data == Rounding.DOWN:
        return partial(_sum_downward, _ROUNDED[gate.op], gate.size)
    if gate.op in _ROUNDED:
        return partial(_ROUNDED[gate.op], gate.size, Rounding(gate.data))
    if gate.op in _OF_DOUBLES:
        return lambda a: to_bits(gate.size, _OF_DOUBLES[gate.op](to_doubles(gate.size, a)))
    if gate.op in _OF_FRACTIONS:
        return lambda a: wrapped(
            32, np.floor(_OF_FRACTIONS[gate.op](a / 2**32) * 2**32).astype(np.int64).view(np.uint64)
        )
    return partial(_COMPARING[gate.op], operand_size)


def to_doubles(size: int, bits: Lanes) -> Floats:
    return _to_floats(size, bits).astype(np.float64)


def to_bits(size: int, exact: Floats, rounding: Rounding = Rounding.NEAREST_EVEN) -> Lanes:
    nearest = exact.astype(_FLOAT[size])
    bits: Lanes = nearest.view(_BITS[size]).astype(np.uint64)
    if rounding:
        bits = bits - (np.abs(nearest) > np.abs(exact))
    if rounding in _MIRRORED:
        bits = bits + ((nearest != exact) & (np.signbit(exact) == (rounding is Rounding.DOWN)))
    return np.where(exact == exact, bits, np.uint64(QUIET_NAN[size]))


def _to_floats(size: int, bits: Lanes) -> Floats:
    floats: Floats = bits.astype(_BITS[size]).view(_FLOAT[size])
    return floats


def _sum_to_odd(a: Floats, b: Floats) -> Floats:
    total = a + b
    b_part = total - a
    error = (a - (total - b_part)) + (b - b_part)  # Knuth's two-sum; a NaN if the total is not finite
    truncated = total.view(np.uint64) - (error * total < 0)
    odd: Floats = (truncated | (np.abs(error) > 0)).view(np.float64)
    return odd


def _sum_downward(operation: Callable[..., Lanes], size: int, *operands: Lanes) -> Lanes:
    """The mirror image of rounding up, which also makes a sum that cancels -0."""
    sign, (first, *factor, addend) = np.uint64(1 << size - 1), operands
    upward = operation(size, Rounding.UP, first ^ sign, *factor, addend ^ sign)
    return np.where(upward == QUIET_NAN[size], upward, upward ^ sign)


def _by_ratios(exact: Callable[..., _Ratio], rounding: Rounding, special: Floats, *operands: NDArray[Any]) -> Lanes:
    """`special` has the result where an operand is not finite, or the exact result is zero or infinite."""
    results = []
    columns = (np.atleast_1d(each).tolist() for each in np.broadcast_arrays(special, *operands))
    for result, *values in zip(*columns, strict=True):
        if all(map(math.isfinite, values)):
            numerator, denominator = exact(*(value.as_integer_ratio() for value in values))
            if numerator and denominator:
                negative = (numerator < 0) != (denominator < 0)
                of_magnitude = _MIRRORED.get(rounding, rounding) if negative else rounding
                result = _round_magnitude(abs(numerator), abs(denominator), of_magnitude) * (-1 if negative else 1)
        results.append(result)
    return to_bits(64, np.array(results, np.float64))


def _round_magnitude(numerator: int, denominator: int, rounding: Rounding) -> float:
    try:
        nearest = numerator / denominator  # Python rounds this correctly, denormals too
    except OverflowError:
        return math.inf if rounding in (Rounding.NEAREST_EVEN, Rounding.UP) else sys.float_info.max
    above, below = nearest.as_integer_ratio()
    excess = above * denominator - numerator * below
    if rounding is Rounding.UP:
        return math.nextafter(nearest, math.inf) if excess < 0 else nearest
    return math.nextafter(nearest, 0) if rounding and excess > 0 else nearest


def _ratio_sum(a: _Ratio, b: _Ratio) -> _Ratio:
    return a[0] * b[1] + b[0] * a[1], a[1] * b[1]


def _ratio_product(a: _Ratio, b: _Ratio) -> _Ratio:
    return a[0] * b[0], a[1] * b[1]


def _arithmetic(
    native: Callable[..., Floats], to_odd: Callable[..., Floats], exact: Callable[..., _Ratio]
) -> Callable[..., Lanes]:
    def evaluate(size: int, rounding: Rounding, a: Lanes, b: Lanes) -> Lanes:
        if not rounding:
            return to_bits(size, native(_to_floats(size, a), _to_floats(size, b)))
        x, y = to_doubles(size, a), to_doubles(size, b)
        return to_bits(size, to_odd(x, y), rounding) if size < 64 else _by_ratios(exact, rounding, native(x, y), x, y)

    return evaluate


def _fma(size: int, rounding: Rounding, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    x, y, z = to_doubles(size, a), to_doubles(size, b), to_doubles(size, c)
    if size < 64:
        return to_bits(size, _sum_to_odd(x * y, z), rounding)
    # A finite product that overflows must not cancel an infinite addend.
    special = np.where(np.isfinite(x) & np.isfinite(y) & np.isinf(z), z, x * y + z)
    return _by_ratios(lambda p, q, r: _ratio_sum(_ratio_product(p, q), r), rounding, special, x, y, z)


def _ldexp(size: int, rounding: Rounding, a: Lanes, b: Lanes) -> Lanes:
    limit = 2200 if size == 64 else 400  # far enough to take any float out of range
    x, exponent = to_doubles(size, a), np.minimum(np.maximum(signed(32, b), -limit), limit).astype(np.int32)
    if size < 64 or not rounding:
        return to_bits(size, np.ldexp(x, exponent), rounding)

    def exact(value: _Ratio, power: _Ratio) -> _Ratio:
        return value[0] << max(power[0], 0), value[1] << max(-power[0], 0)

    return _by_ratios(exact, rounding, x, x, exponent)


def _from_unsigned(operand_size: int, size: int, rounding: Rounding, a: Lanes) -> Lanes:
    if operand_size > 53 and (size < 64 or rounding):
        excess = np.maximum(bit_length(a), 53) - 53
        kept = a >> excess
        a = (kept if rounding is Rounding.TOWARD_ZERO else kept | (kept << excess != a)) << excess
    return to_bits(size, a.astype(np.float64), rounding)


def _from_signed(operand_size: int, size: int, rounding: Rounding, a: Lanes) -> Lanes:
    unsigned = _from_unsigned(operand_size, size, rounding, magnitude(operand_size, a))
    if rounding in _MIRRORED:
        mirrored = _from_unsigned(operand_size, size, _MIRRORED[rounding], magnitude(operand_size, a))
        unsigned = np.where(signed(operand_size, a) < 0, mirrored, unsigned)
    return wrapped(size, unsigned | a >> operand_size - 1 << size - 1)


def _saturated(value: Floats, bits: int) -> Lanes:
    """Toward zero, into 0 to 2**bits - 1."""
    inside = np.where((value > 0) & (value < 2.0**bits), value, 0).astype(np.uint64)
    return np.where(value >= 2.0**bits, np.uint64((1 << bits) - 1), inside)


def _to_signed(operand_size: int, size: int, _: Rounding, a: Lanes) -> Lanes:
    value = to_doubles(operand_size, a)
    below_zero = np.minimum(_saturated(-value, size), np.uint64(1 << size - 1))
    return wrapped(size, _saturated(value, size - 1) - below_zero)


def _extreme(smaller: bool, size: int, a: Lanes, b: Lanes) -> Lanes:
    x, y = _to_floats(size, a), _to_floats(size, b)
    zeros = a | b if smaller else a & b  # equal floats differ at most in the sign of zero
    first_wins = (x < y if smaller else x > y) | (y != y)
    result = np.where(x == y, zeros, np.where(first_wins, a, b))
    return np.where((x != x) & (y != y), np.uint64(QUIET_NAN[size]), result)


def _sine(turns: Floats) -> Floats:
    rest = turns - np.rint(turns)
    folded = np.copysign(np.minimum(np.abs(rest), 0.5 - np.abs(rest)), rest)
    return np.where(turns == 0, turns, np.sin(folded * math.tau) + 0.0)


_ROUNDED: dict[str, Callable[..., Lanes]] = {
    "ieee_add": _arithmetic(np.add, _sum_to_odd, _ratio_sum),
    "ieee_mul": _arithmetic(np.multiply, np.multiply, _ratio_product),
    # A quotient of singles is never so near to another single that a double would take one for the other.
    "ieee_div": _arithmetic(np.divide, np.divide, lambda a, b: _ratio_product(a, b[::-1])),
    "ieee_fma": _fma,
    "ieee_ldexp": _ldexp,
}
_CONVERSIONS: dict[str, Callable[[int, int, Rounding, Lanes], Lanes]] = {
    "ieee_convert": lambda source, size, rounding, a: to_bits(size, to_doubles(source, a), rounding),
    "ieee_from_unsigned": _from_unsigned,
    "ieee_from_signed": _from_signed,
    "ieee_to_unsigned": lambda source, size, _, a: _saturated(to_doubles(source, a), size),
    "ieee_to_signed": _to_signed,
}
_OF_DOUBLES: dict[str, Callable[[Floats], Floats]] = {
    "ieee_floor": np.floor,
    "ieee_ceil": np.ceil,
    "ieee_trunc": np.trunc,
    "ieee_round_even": np.rint,
    "approx_rcp": lambda x: 1 / x,
    "approx_rsq": lambda x: 1 / np.sqrt(x),
    "approx_sqrt": np.sqrt,
    "approx_exp2": np.exp2,
    "approx_log2": np.log2,
    "approx_sin": _sine,
    "approx_cos": lambda turns: np.sin((0.25 - np.abs(turns - np.rint(turns))) * math.tau),
}
_OF_FRACTIONS: dict[str, Callable[[Floats], Floats]] = {
    "exact_rcp": lambda f: 2 / (1 + f),
    "exact_rsq": lambda f: 2 / np.sqrt(np.maximum(1 + 2 * f, 4 * f)),  # the top bit is that of an odd exponent
    "exact_sqrt": lambda f: np.sqrt(np.maximum(1 + 2 * f, 4 * f)),
    "exact_exp2": np.exp2,
    "exact_log2": lambda f: np.log2(1 + f),
    "exact_sin": lambda f: _sine(f) / 4,  # signed
}
_COMPARING: dict[str, Callable[..., Lanes]] = {
    "ieee_min": partial(_extreme, True),
    "ieee_max": partial(_extreme, False),
    "ieee_eq": lambda size, a, b: (_to_floats(size, a) == _to_floats(size, b)).astype(np.uint64),
    "ieee_lt": lambda size, a, b: (_to_floats(size, a) < _to_floats(size, b)).astype(np.uint64),
}
