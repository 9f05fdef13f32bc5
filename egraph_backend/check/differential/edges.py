"""Random values that are rich in the cases where arithmetic goes wrong."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...interpret.state import Mask
from ...lang.lane_floats import to_bits, to_doubles
from ...lang.lane_integers import Lanes
from ...lang.primitives import FLOAT_SIZES

_FLOATS = (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 4.0, 127.5, 255.0, 65504.0, 65520.0, np.inf, np.nan)
_EDGE_BYTES = np.array([0, 0, 0, 1, 0x7F, 0x80, 0xFF, 0xFF], np.uint8)
_POOL_SIZE = 1 << 14
_POWERS = (-149, -126, -24, -14, 7, 8, 15, 16, 23, 24, 31, 32, 52, 63, 64)


@cache
def integer_edges(size: int) -> Lanes:
    """Small numbers, and those next to each power of two, with both signs."""
    near = {(1 << power) + step for power in range(size + 1) for step in (-1, 0, 1)} | set(range(12))
    return np.array(sorted({sign * each % (1 << size) for each in near for sign in (1, -1)}), np.uint64)


@cache
def _limits(size: int) -> Lanes:
    """Where a value, or a byte, half or word of it, wraps or changes sign."""
    near = {(1 << power) + step for power in (0, 7, 8, 15, 16, 23, 24, 31, 32, 63, 64) for step in (-1, 0)}
    return np.array(sorted({sign * each % (1 << size) for each in near for sign in (1, -1)}), np.uint64)


@cache
def float_edges(size: int) -> Lanes:
    with np.errstate(over="ignore"):
        centres = to_bits(size, np.array([*_FLOATS, *(2.0**power for power in _POWERS)])).tolist()
    smallest_normal, sign = 1 << {16: 10, 32: 23, 64: 52}[size], 1 << size - 1
    near = [(each + step) % sign for each in (*centres, smallest_normal) for step in (-1, 0, 0, 0, 1)]
    return np.array([*near, *(each | sign for each in near)], np.uint64)


def random_bits(random: np.random.Generator, size: int, count: int) -> Lanes:
    return random.integers(0, 2**size - 1, count, np.uint64, endpoint=True)


def spread_integers(random: np.random.Generator, sizes: NDArray[np.int64], widths: NDArray[np.int64] | int) -> Lanes:
    """Many have `widths` bits of 32, and others fewer. A few are all ones, a power of two, or negative."""
    most, choice = np.minimum(sizes, widths * np.maximum(sizes // 32, 1)), random.random(sizes.shape)
    lengths = np.minimum(1 + (1.5 * choice * most).astype(np.int64), most)
    numbers = random.integers(0, 1 << 64, sizes.shape, np.uint64) >> (64 - lengths).astype(np.uint64)
    largest = ~np.uint64(0) >> (64 - most).astype(np.uint64) + numbers % 2
    numbers = np.where(choice > 0.92, largest ^ numbers >> 1 & 1, numbers)
    numbers = np.where((choice > 0.89) & (choice <= 0.92), largest ^ largest >> 1, numbers)
    is_negative = (random.random(sizes.shape) < 0.06) & (most >= 16)
    spread: Lanes = np.where(is_negative, ~numbers, numbers) & ~np.uint64(0) >> (64 - sizes).astype(np.uint64)
    return spread


def small_bytes(random: np.random.Generator, size: int, count: int) -> Lanes:
    """For packed counts and lengths, and for data in which equal neighbours matter."""
    shape = count, 8
    parts = random.integers(0, 256, shape) >> random.integers(2, 11, shape)
    words: Lanes = parts.astype(np.uint8).view("<u8")[:, 0] & np.uint64(2**size - 1)
    return words


def edge_bytes(random: np.random.Generator, size: int, count: int) -> Lanes:
    """For fields of any width that are at their limits, and carries that run far."""
    noise = random.integers(0, 256, (2, count, 8), np.uint8)
    parts = np.where(noise[0] < 192, _EDGE_BYTES[noise[0] & 7], noise[1])
    words: Lanes = parts.view("<u8")[:, 0] & np.uint64(2**size - 1)
    return words


def ordinary_floats(random: np.random.Generator, size: int, count: int) -> Lanes:
    return to_bits(size, random.normal(size=count) * 2.0 ** random.integers(-3, 6, count))


def is_moderate(size: int, floats: Lanes) -> Mask:
    """Zero, or so far from both ends of the range that a few products stay within it."""
    with np.errstate(invalid="ignore"):
        magnitude, limit = abs(to_doubles(size, floats)), 2.0 ** (7 if size == 16 else 25)
    moderate: Mask = (magnitude == 0) | ((1 / limit <= magnitude) & (magnitude <= limit))
    return moderate


def pooled_edge_values(random: np.random.Generator, size: int, count: int) -> Lanes:
    """As `edge_values`, but quick for a few at a time."""
    pool = _pool(size)
    return pool[random.integers(0, len(pool), count)]


@cache
def _pool(size: int) -> Lanes:
    return edge_values(np.random.default_rng(size), size, _POOL_SIZE)


def edge_values(random: np.random.Generator, size: int, count: int) -> Lanes:
    """For an operand whose type is not known. Above 8 bits, some are two such values side by side."""
    kinds = [
        random.choice(integer_edges(size), count),
        random.choice(_limits(size), count),
        random_bits(random, size, count),
        random_bits(random, size, count) >> random.integers(0, size, count, np.uint64),
        random_bits(random, min(size, 6), count),
    ]
    if size in FLOAT_SIZES:
        kinds += [random.choice(float_edges(size), count), ordinary_floats(random, size, count)] * 2
        high, low = edge_values(random, size // 2, 2 * count).reshape(2, count)
        kinds.append(high << np.uint64(size // 2) | low)
    return np.array(kinds)[random.integers(0, len(kinds), count), np.arange(count)]
