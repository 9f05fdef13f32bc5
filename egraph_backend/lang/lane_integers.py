"""The integer primitives that take more than a line of numpy."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Lanes = NDArray[np.uint64]

_WORD = 0xFFFFFFFF
_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def signed(size: int, a: Lanes) -> NDArray[np.int64]:
    return (a << 64 - size).view(np.int64) >> 64 - size


def wrapped(size: int, a: NDArray[np.int64] | Lanes) -> Lanes:
    return a.view(np.uint64) & np.uint64((1 << size) - 1)


def magnitude(size: int, a: Lanes) -> Lanes:
    return np.abs(signed(size, a)).view(np.uint64)


def bit_length(a: Lanes) -> Lanes:
    # With the bit below the top one cleared, rounding to a double cannot reach the next power of two.
    length: Lanes = np.frexp((a & ~(a >> 1)).astype(np.float64))[1].astype(np.uint64)
    return length


def _divide(size: int, a: Lanes, b: Lanes) -> Lanes:
    return np.where(b, a // b, np.uint64((1 << size) - 1))


def _remainder(size: int, a: Lanes, b: Lanes) -> Lanes:
    return np.where(b, a % b, a)


def _signed_divide(size: int, a: Lanes, b: Lanes) -> Lanes:
    quotient = _divide(size, magnitude(size, a), magnitude(size, b))
    return wrapped(size, np.where((a ^ b) >> size - 1, -quotient, quotient))


def _signed_remainder(size: int, a: Lanes, b: Lanes) -> Lanes:
    remainder = _remainder(size, magnitude(size, a), magnitude(size, b))
    return wrapped(size, np.where(a >> size - 1, -remainder, remainder))


def _multiply_high(size: int, a: Lanes, b: Lanes) -> Lanes:
    if size <= 32:
        return wrapped(size, a * b >> size)
    a_low, a_high, b_low, b_high = a & _WORD, a >> 32, b & _WORD, b >> 32
    first = a_high * b_low + (a_low * b_low >> 32)
    second = a_low * b_high + (first & _WORD)
    upper = a_high * b_high + (first >> 32) + (second >> 32)
    return wrapped(size, upper if size == 64 else upper << 64 - size | a * b >> size)


def _signed_multiply_high(size: int, a: Lanes, b: Lanes) -> Lanes:
    return wrapped(size, _multiply_high(size, a, b) - (a >> size - 1) * b - (b >> size - 1) * a)


def _reverse(size: int, a: Lanes) -> Lanes:
    swapped = np.ascontiguousarray(a).byteswap()
    return wrapped(size, _REVERSED_BYTES[swapped.view(np.uint8)].view(np.uint64) >> 64 - size)


def _count_ones(size: int, a: Lanes) -> Lanes:
    count: Lanes = np.bitwise_count(a).astype(np.uint64)
    return count


# Each takes the size first.
INTEGER_PRIMITIVES: dict[str, Callable[..., Lanes]] = {
    "/": _divide,
    "%": _remainder,
    "signed_div": _signed_divide,
    "signed_rem": _signed_remainder,
    "mul_high": _multiply_high,
    "signed_mul_high": _signed_multiply_high,
    "signed_shr": lambda size, a, b: wrapped(size, signed(size, a) >> np.minimum(b, 63).view(np.int64)),
    "clz": lambda size, a: size - bit_length(a),
    "ctz": lambda size, a: _count_ones(size, wrapped(size, ~a & a - 1)),
    "popcount": _count_ones,
    "reverse": _reverse,
}
