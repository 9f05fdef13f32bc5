"""Converts one channel between its bits in memory and the 32-bit word that a shader sees.

The formulas are Vulkan's. Ties round to even.
"""

import numpy as np
from numpy.typing import NDArray

from ...lang.lane_integers import Lanes, signed, wrapped

Reals = NDArray[np.float64]

_MANTISSA, _BIAS = 9, 15  # of the format with a shared exponent


def reals(words: Lanes, size: int = 32) -> Reals:
    with np.errstate(invalid="ignore"):
        return words.astype(f"u{size // 8}").view(f"f{size // 8}").astype(np.float64)


def float_bits(values: Reals, size: int = 32) -> Lanes:
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(f"f{size // 8}").view(f"u{size // 8}").astype(np.uint64)


def decode(numeric: str, width: int, bits: Lanes) -> Lanes:
    if width == 32 or numeric == "UINT":
        return bits
    if numeric == "SINT":
        return wrapped(32, signed(width, bits))
    if numeric == "FLOAT":  # those of 10 and 11 bits are halves without a sign and without the last digits
        return float_bits(reals(bits << np.uint64(max(15 - width, 0)), 16))
    is_signed = numeric in ("SNORM", "SSCALED")
    values = (signed(width, bits) if is_signed else bits).astype(np.float64)
    if numeric.endswith("SCALED"):
        return float_bits(values)
    values = np.maximum(values / ((1 << width - is_signed) - 1), -1)
    if numeric == "SRGB":
        values = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return float_bits(values)


def encode(numeric: str, width: int, words: Lanes) -> Lanes:
    """What is out of range saturates, and a NaN is zero in a format that has none."""
    if width == 32:
        return words
    is_signed = numeric in ("SINT", "SNORM", "SSCALED")
    most = (1 << width - is_signed) - 1
    least = -most - 1 if is_signed else 0
    if numeric.endswith("INT"):
        return wrapped(width, np.clip(signed(32, words) if is_signed else words.astype(np.int64), least, most))
    values = reals(words)
    if numeric == "FLOAT":
        return float_bits(values, 16) if width == 16 else _small_float(width, values)
    values = np.nan_to_num(values)
    if not numeric.endswith("SCALED"):
        values = np.clip(values, -is_signed, 1)
        if numeric == "SRGB":
            values = np.where(values <= 0.0031308, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055)
        values = values * most
    return wrapped(width, np.rint(np.clip(values, least, most)).astype(np.int64))


def _small_float(width: int, values: Reals) -> Lanes:
    digits = width - 5
    finite = np.clip(np.nan_to_num(values), 0, (2 - 2.0**-digits) * 2**15)
    exponents = np.frexp(np.maximum(finite, 2.0**-14))[1] - 1
    bits = (exponents + 14 << digits) + np.rint(np.ldexp(finite, digits - exponents))
    return np.select([np.isnan(values), values == np.inf], [(1 << width) - 1, 31 << digits], bits).astype(np.uint64)


def decode_shared_exponent(fields: Lanes) -> Lanes:
    """From rows for three mantissas and their exponent."""
    return float_bits(np.ldexp(fields[:3].astype(np.float64), fields[3].astype(np.int32) - _BIAS - _MANTISSA))


def encode_shared_exponent(words: Lanes) -> Lanes:
    values = np.clip(np.nan_to_num(reals(words[:3])), 0, (1 - 2.0**-_MANTISSA) * 2**16)
    largest = values.max(axis=0)
    exponent = np.frexp(np.maximum(largest, 2.0 ** -(_BIAS + 1)))[1]
    exponent += np.ldexp(largest, _MANTISSA - exponent) + 0.5 >= 1 << _MANTISSA
    return np.vstack([np.ldexp(values, _MANTISSA - exponent) + 0.5, exponent + _BIAS]).astype(np.uint64)
