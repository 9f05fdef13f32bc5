"""The commonest float primitives on Python integers. One value takes numpy twenty times as long, once it is loaded."""

import math
import struct
from collections.abc import Callable
from functools import partial

from .primitives import Rounding
from .terms import Gate

_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_FRACTION_BITS = {16: 10, 32: 23, 64: 52}
INFINITY = {16: 0x7C00, 32: 0x7F800000, 64: 0x7FF0000000000000}
_Exact = tuple[int, int]  # an integer times a power of two


def scalar_float(gate: Gate, operand_size: int) -> Callable[..., int] | None:
    """None for a primitive or a rounding that only lanes have."""
    function = _PRIMITIVES.get(gate.op) if gate.data in (Rounding.NEAREST_EVEN, Rounding.TOWARD_ZERO) else None
    return function and partial(function, operand_size, gate.size, bool(gate.data))


def as_float(size: int, bits: int) -> float:
    value: float = struct.unpack(_FORMATS[size], bits.to_bytes(size // 8, "little"))[0]
    return value


def _bits(size: int, value: float) -> int:
    """Of a value that needs no rounding."""
    if math.isnan(value):
        return INFINITY[size] | 1 << _FRACTION_BITS[size] - 1
    return int.from_bytes(struct.pack(_FORMATS[size], value), "little")


def _exact(value: float) -> _Exact:
    numerator, denominator = value.as_integer_ratio()
    return numerator, 1 - denominator.bit_length()


def _rounded(size: int, toward_zero: bool, integer: int, exponent: int) -> int:
    magnitude, fraction, infinity = abs(integer), _FRACTION_BITS[size], INFINITY[size]
    if not magnitude:
        return 0
    least = 1 - (infinity >> fraction + 1) - fraction  # the exponent of a denormal's last bit
    last = max(exponent + magnitude.bit_length() - fraction - 1, least)
    kept, rest = divmod(magnitude << max(exponent - last, 0), step := 1 << max(last - exponent, 0))
    kept += not toward_zero and 2 * rest + (kept & 1) > step
    return min((last - least << fraction) + kept, infinity - toward_zero) | (integer < 0) << size - 1


def _fused(size: int, toward_zero: bool, x: float, y: float, z: float) -> int:
    if not (math.isfinite(x) and math.isfinite(y)):
        return _bits(size, x * y + z)
    if not math.isfinite(z):
        return _bits(size, z)
    if not x or not y:
        return _bits(size, x * y + z)
    (first, m), (second, n), (addend, k) = _exact(x), _exact(y), _exact(z)
    exponent = min(m + n, k)
    return _rounded(size, toward_zero, (first * second << m + n - exponent) + (addend << k - exponent), exponent)


def _convert(source: int, size: int, toward_zero: bool, a: int) -> int:
    return _fused(size, toward_zero, as_float(source, a), 1.0, -0.0)


def _whole(function: Callable[[float], int], source: int, size: int, _: bool, a: int) -> int:
    x = as_float(size, a)
    return _bits(size, math.copysign(function(x), x) if math.isfinite(x) else x)


def _extreme(smaller: bool, source: int, size: int, _: bool, a: int, b: int) -> int:
    x, y = as_float(size, a), as_float(size, b)
    if x == y:  # they differ at most in the sign of zero
        return a | b if smaller else a & b
    return _bits(size, x if (x < y if smaller else x > y) or math.isnan(y) else y)


# Each takes the operands' size, the result's, whether to round toward zero, and the operands.
_PRIMITIVES: dict[str, Callable[..., int]] = {
    "ieee_add": lambda n, _, rtz, a, b: _fused(n, rtz, as_float(n, a), 1.0, as_float(n, b)),
    "ieee_mul": lambda n, _, rtz, a, b: _fused(n, rtz, as_float(n, a), as_float(n, b), -0.0),
    "ieee_fma": lambda n, _, rtz, a, b, c: _fused(n, rtz, as_float(n, a), as_float(n, b), as_float(n, c)),
    "ieee_convert": _convert,
    "ieee_from_unsigned": lambda n, size, rtz, a: _rounded(size, rtz, a, 0),
    "ieee_from_signed": lambda n, size, rtz, a: _rounded(size, rtz, a - (a >> n - 1 << n), 0),
    "ieee_floor": partial(_whole, math.floor),
    "ieee_ceil": partial(_whole, math.ceil),
    "ieee_trunc": partial(_whole, math.trunc),
    "ieee_round_even": partial(_whole, round),
    "ieee_min": partial(_extreme, True),
    "ieee_max": partial(_extreme, False),
    "ieee_eq": lambda n, _, rtz, a, b: int(as_float(n, a) == as_float(n, b)),
    "ieee_lt": lambda n, _, rtz, a, b: int(as_float(n, a) < as_float(n, b)),
}
