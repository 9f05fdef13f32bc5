"""The values that an instruction is tried on: all combinations of the sharpest edges, then random ones near edges."""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.random import Generator

from ...check.differential.edges import edge_values, float_edges, ordinary_floats, random_bits, small_bytes
from ...lang.declarations import Parameter
from ...lang.lane_floats import to_bits
from ...lang.lane_integers import Lanes
from .probes import ROUND

_FRACTION_BITS = {16: 10, 32: 23, 64: 52}
_AMOUNTS = ("count", "bit", "offset", "width", "index")  # as target/ names operands of which a few bits matter


def operand_values(parameters: Sequence[Parameter], cases: int, random: Generator) -> list[Lanes]:
    """A column for each parameter. Up to two thirds of the cases are combinations."""
    edges = [_edges(each) for each in parameters]
    most = max(n for n in range(1, cases) if np.prod([len(each[:n]) for each in edges]) <= 2 * cases // 3 or n == 1)
    combined = np.array(list(itertools.product(*(each[:most] for each in edges))), np.uint64).T
    rest = cases - combined.shape[1]
    return [np.append(sharp, _near_edges(each, rest, random)) for each, sharp in zip(parameters, combined, strict=True)]


def small_floats(kind: str, count: int, random: Generator) -> Lanes:
    """Words of small whole numbers, whose products and sums are exact however they are rounded."""
    values = random.choice([-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0], 4 * count)
    singles, halves = to_bits(32, values), to_bits(16, values)
    e4m3 = halves >> 8 & 0x80 | np.where(values, (halves >> 7 & 0xFF) - 0x40, 0)
    size, bits = {
        "f32": (4, singles),
        "f16": (2, halves),
        "bf16": (2, singles >> 16),
        "fp8": (1, e4m3),
        "bf8": (1, halves >> 8),
    }[kind]
    words: Lanes = bits.astype(f"<u{size}").view("<u4")[:count].astype(np.uint64)
    return words


def by_round(values: Lanes, random: Generator) -> Lanes:
    """For an operand that all lanes share."""
    return np.repeat(random.choice(values, len(values) // ROUND), ROUND)


def _float_size(parameter: Parameter) -> int:
    return int(parameter.size) if parameter.type in ("f16", "f32", "f64", "mix") else 0


@cache
def _edges(parameter: Parameter) -> list[int]:
    """The sharpest first."""
    size = int(parameter.size)
    if size == 1:
        return [0, 1]
    if parameter.type.startswith("pk_"):
        halves = _edges(Parameter(parameter.name, parameter.type.removeprefix("pk_"), 16))
        return [high << 16 | low for low, high in zip(halves, (*halves[1:], halves[0]), strict=True)]
    if _float_size(parameter):
        return _float_edges(size)
    if parameter.name == "field":
        return [width << 16 | offset for offset in (0, 31, 1, 63) for width in (0, 32, 1, 31, 33, 64)]
    if parameter.name == "classes":
        return [1 << bit for bit in range(10)]
    ones, top = (1 << size) - 1, 1 << size - 1
    if parameter.name in _AMOUNTS:
        return [0, 31, 32, 1, ones, 15, 16, 63, 64, 3, 4, 33]
    limits = [0, ones, top, top - 1, 1, 2, ones - 1, top + 1, 0xFF, 0x80, 0x8000, 0xFFFF]
    return list(dict.fromkeys(each & ones for each in (*limits, 1 << 23, 1 << 24, 1 << 31, 2**32 - 1, 1 << 32)))


def _float_edges(size: int) -> list[int]:
    sign, normal = 1 << size - 1, 1 << _FRACTION_BITS[size]
    one, half, infinity = map(int, to_bits(size, np.array([1.0, 0.5, np.inf])))
    quiet, signalling, largest = infinity | normal >> 1, infinity | 1, infinity - 1
    first = [0, sign, one, quiet, infinity, sign | normal - 1, sign | one, largest, 1, normal, sign | infinity]
    return [*first, signalling, sign | quiet | 1, half, one + 1, one - 1, sign | largest, sign | normal, normal - 1]


def _near_edges(parameter: Parameter, count: int, random: Generator) -> Lanes:
    size = int(parameter.size)
    if parameter.type.startswith("pk_"):
        half = Parameter(parameter.name, parameter.type.removeprefix("pk_"), 16)
        return _near_edges(half, count, random) << np.uint64(16) | _near_edges(half, count, random)
    if _float_size(parameter):
        kinds = [random.choice(float_edges(size), count), ordinary_floats(random, size, count)]
    else:
        kinds = [edge_values(random, size, count), small_bytes(random, size, count)]
    chosen: Lanes = np.choose(random.choice(3, count, p=(0.6, 0.3, 0.1)), [*kinds, random_bits(random, size, count)])
    return chosen
