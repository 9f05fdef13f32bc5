"""Inputs that are likely to tell two circuits apart."""

import math
from collections import defaultdict
from functools import cache

import numpy as np

from ..lang.lane_floats import to_bits
from ..lang.lane_integers import Lanes
from ..lang.lanes import compile_lanes
from ..lang.primitives import FLOAT_SIZES
from .claims import Claim
from .graph import FRACTION_BITS, GateGraph, infinity

_POOL = 1024
_FEW = 20
_PLAIN_FLOATS = (0.0, 1.0, 2.0, 3.0, 0.5, -1.0, -2.0, 4.0, 5.0, -3.0, 1.5, -0.5, 0.25, 7.0)


def samples(claim: Claim, count: int) -> list[Lanes]:
    rng = np.random.default_rng(0)
    constants = np.array([0, *(gate.data for gate in claim.circuit.gates if gate.op == "const")], np.uint64)
    columns: list[Lanes] = []
    shared_kind = rng.integers(0, 12, count)  # in half of the lanes, all inputs are of one kind
    for position, size in enumerate(claim.circuit.input_sizes):
        pools = _pools(size, claim.has_floats)
        kinds = np.where(shared_kind < len(pools), shared_kind, rng.integers(0, len(pools), count))
        column = pools[kinds, rng.integers(0, _POOL, count)]
        delta = rng.choice(np.array([0, 0, 0, 1, -1]), count).astype(np.uint64)
        chance = rng.integers(0, 32, count)
        column = np.where(chance < 3, rng.choice(constants, count) + delta, column)
        column = np.where(chance == 3, rng.integers(0, 1 << 64, count, np.uint64), column)
        if alike := [columns[at] for at in range(position) if claim.circuit.input_sizes[at] == size]:
            other = np.array(alike)[rng.integers(0, len(alike), count), np.arange(count)] + delta
            related = [other, other, -other, other ^ np.uint64(1 << size - 1)]
            column = np.select([chance == 4 + at for at in range(len(related))], related, column)
        if claim.real:
            column = np.where(shared_kind % 2, column, rng.choice(_exact_values(size), count))
        columns.append(column & np.uint64((1 << size) - 1))
    return _meeting_guards(claim, columns)


def _meeting_guards(claim: Claim, columns: list[Lanes]) -> list[Lanes]:
    """Where guards speak of one input alone, its samples are drawn again from those that meet them."""
    graph = GateGraph(claim.circuit.input_sizes)
    pending, guards = graph.inline(claim.circuit, graph.inputs)[:1], defaultdict(list)
    for fact in pending:  # it grows
        if graph.gates[fact].op == "&":
            pending += [arg for arg in graph.gates[fact].args if arg not in pending]
        elif len(read := set(graph.cone([fact])).intersection(graph.inputs)) == 1:
            guards[read.pop()].append(fact)
    if guards:
        tests = graph.circuit([graph.all_of(facts) for facts in guards.values()])
        for at, meets in zip(guards, compile_lanes(tests)(*columns), strict=True):
            if meets.any():
                columns[at] = np.where(meets, columns[at], np.resize(columns[at][meets != 0], len(meets)))
    return columns


def plain_samples(claim: Claim, count: int) -> list[Lanes]:
    rng = np.random.default_rng(0)
    choices = (plain_values(size, claim.has_floats)[:_FEW] for size in claim.circuit.input_sizes)
    return [rng.choice(np.array(each, np.uint64), count) for each in choices]


def plain_values(size: int, floats: bool) -> list[int]:
    """The values that are easiest to read, best first."""
    values = [*range(65), -1, 1 << size - 1]
    if floats and size in FLOAT_SIZES:
        whole = 2.0 ** (FRACTION_BITS[size] + 1)  # adding 1 to this has to round
        values = [*_float_bits(size, [*_PLAIN_FLOATS, -0.0, whole, -whole, math.inf, -math.inf, math.nan]), *values]
    return list(dict.fromkeys(value & (1 << size) - 1 for value in values))


def _float_bits(size: int, values: list[float]) -> list[int]:
    with np.errstate(all="ignore"):
        bits: list[int] = to_bits(size, np.array(values)).tolist()
    return bits


@cache
def _exact_values(size: int) -> Lanes:
    """Floats, and pairs of halves, whose sums and products need no rounding."""
    values = _float_bits(size, list(_PLAIN_FLOATS)) if size in FLOAT_SIZES else list(range(8))
    if size == 32:
        halves = _float_bits(16, list(_PLAIN_FLOATS))
        values += [high << 16 | low for high, low in zip(halves, halves[3:], strict=False)]
    return np.array(values, np.uint64)


@cache
def _pools(size: int, floats: bool) -> Lanes:
    """One row for each kind of value."""
    rng = np.random.default_rng(size)
    ones, top = (1 << size) - 1, 1 << size - 1

    def drawn(values: list[int]) -> Lanes:
        return rng.choice(np.array([value & ones for value in values], np.uint64), _POOL)

    def noise() -> Lanes:
        return rng.integers(0, ones, _POOL, np.uint64, endpoint=True)

    edges = drawn([0, 0, 1, 2, -1, -1, -2, top, top, top - 1, top + 1])
    powers = drawn([sign * (1 << bit) + by for bit in range(size) for sign in (1, -1) for by in (-1, 0, 1)])
    small = drawn([*range(-4, 67), *range(9), 7, 8, 15, 16, 24, 31, 32, 33, 63, 64])
    short = noise() >> drawn(list(range(size)))
    if floats and size in FLOAT_SIZES:
        fraction, inf = FRACTION_BITS[size], infinity(size)
        limits = [0, 0, 1, (1 << fraction) - 1, 1 << fraction, (1 << fraction) + 1, inf - 1, inf, inf + 1, top - 1]
        special = drawn([*limits, *_float_bits(size, [1.0, 1.0, 0.5, 2.0, math.nan])]) | drawn([0, top])
        scales = [2.0**power for power in (*range(-3, 4), -25, -24, -15, -14, 7, 8, 11, 15, 16, 23, 24, 31, 32, 63)]
        tails = noise() & drawn([0, 1, (1 << fraction) - 1, (1 << fraction) - 1, 7 << fraction - 3])
        ordinary = drawn(_float_bits(size, scales)) + tails - drawn([0, 0, 0, 1]) & np.uint64(ones) | drawn([0, top])
        packed = noise() if size == 16 else _packed(size, floats, rng)
        return np.array([special, ordinary, packed, np.where(noise() & 1, edges, small), powers, noise()])
    packed = noise() & noise() if size not in FLOAT_SIZES else _packed(size, floats, rng)
    return np.array([edges, powers, small, short, packed, noise()])


def _packed(size: int, floats: bool, rng: np.random.Generator) -> Lanes:
    halves = _pools(size // 2, floats)[:3].ravel()
    packed: Lanes = rng.choice(halves, _POOL) << np.uint64(size // 2) | rng.choice(halves, _POOL)
    return packed
