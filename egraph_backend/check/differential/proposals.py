"""Many random changes to a recipe, from which a forecast then picks the promising ones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...interpret.state import Mask, ones
from ...lang.lane_integers import Lanes
from .edges import float_edges, integer_edges, ordinary_floats, random_bits, small_bytes
from .forecast import CANDIDATES, INVOCATIONS
from .inputs import Inputs, Pattern
from .roles import Input, Role

NUMBERS = (0, 0, 1, 1, 1, 2, 3, 4, 5, 8, 16, 32, 37, 64, 100, 128, 256, 512, 1024, 2048, 4096, 10_000, 65536)
_KINDS = ("same", "often", "below", "rising")
_GROUP_LIMIT = np.uint64(2**15)


class Proposals(NamedTuple):
    """The arrays have a row for each input, and a column for each candidate."""

    inputs: list[Input]
    changed: Mask
    kinds: NDArray[np.int64]
    numbers: Lanes
    values: Lanes  # for the forecast, with one for each invocation in between

    def patterns(self, candidate: int) -> dict[Input, Pattern]:
        return {
            self.inputs[row]: Pattern(_KINDS[self.kinds[row, candidate]], int(self.numbers[row, candidate]))
            for row in self.changed[:, candidate].nonzero()[0]
        }

    def crossed(self, fittest: NDArray[np.intp], fresh: "Proposals", random: np.random.Generator) -> "Proposals":
        """Each new candidate has the changes of two of the fittest, and some fresh ones. The fittest stay too."""
        kept, rows = np.array([0, *fittest]), np.arange(len(self.inputs))[:, None]
        first, second = (np.append(kept, random.choice(fittest, CANDIDATES - len(kept))) for _ in range(2))
        source = np.where(self.changed[:, first] & (random.random(self.changed.shape) < 0.8), first, second)
        is_fresh = fresh.changed & (np.arange(CANDIDATES) >= len(kept)) & (random.random(CANDIDATES) < 0.7)
        inherited = np.take_along_axis(self.values, source[:, None], axis=2)
        return Proposals(
            self.inputs,
            is_fresh | self.changed[rows, source],
            np.where(is_fresh, fresh.kinds, self.kinds[rows, source]),
            np.where(is_fresh, fresh.numbers, self.numbers[rows, source]),
            np.where(is_fresh[:, None], fresh.values, inherited),
        )


def propose(
    given: Inputs, weights: Mapping[Input, float], compared: Sequence[int], random: np.random.Generator
) -> Proposals:
    """`weights` has the inputs that may change, and how readily."""
    roles, inputs = given.roles, given.roles.steering_inputs
    shape = len(inputs), CANDIDATES
    rates = np.maximum(random.choice([0, 0, 0.1, 0.25, 0.6], CANDIDATES), 1.5 / max(sum(weights.values()), 2))
    changed = random.random(shape) < rates * np.array([weights.get(each, 0) for each in inputs]).reshape(-1, 1)
    changed[:, 0] = False
    numbers, kinds = _numbers(shape, compared, random), np.zeros(shape, np.int64)
    values = np.zeros((len(inputs), INVOCATIONS, CANDIDATES), np.uint64)
    for row, each in enumerate(inputs):
        size, varies = roles.sizes.get(each, 32), each in roles.varying
        old = values[row] = given.sample(each, INVOCATIONS)[:, None]
        if each not in weights:
            continue
        if roles.float_size(each) == size:
            floats = ordinary_floats(random, size, CANDIDATES), random.choice(float_edges(size), CANDIDATES)
            numbers[row] = np.choose(random.integers(0, 3, CANDIDATES), [numbers[row], *floats])
            kinds[row] = varies
        else:
            kinds[row] = random.choice([0, 0, 1, 1, 1, 2, 2, 3], CANDIDATES) * varies
            share = 0.1 if roles.inputs[each] & Role.CONTROL else 0.6
            patched = _patched(old[0], numbers[row], size, random)
            numbers[row] = np.where(random.random(CANDIDATES) < share, patched, numbers[row])
        numbers[row] &= np.uint64(ones(size))
        if each.kind == "group":
            numbers[row] %= _GROUP_LIMIT
        new = numbers[row]
        if varies:
            noise, indices = random_bits(random, 64, INVOCATIONS)[:, None], np.arange(INVOCATIONS, dtype=np.uint64)
            often = np.where(indices[:, None] % 2, old, new)
            new = np.choose(kinds[row], [new, often, noise % np.maximum(new, 1), new * indices[:, None]])
        values[row] = np.where(changed[row], new & np.uint64(ones(size)), old)
    return Proposals(inputs, changed, kinds, numbers, values)


def _patched(old: Lanes, numbers: Lanes, size: int, random: np.random.Generator) -> Lanes:
    """For a word of packed fields: one of them is replaced, or all."""
    at, count = random.integers(0, max(size // 4, 1), CANDIDATES, np.uint64) * np.uint64(4), CANDIDATES
    field = random.choice(np.array([0xF, 0xFF, 0xFF, 0xFFFF], np.uint64), count) << at
    ways = [old & ~field | numbers << at & field] * 2 + [(numbers & np.uint64(0xFF)) * np.uint64(0x01010101)]
    ways += [small_bytes(random, size, count), old ^ np.uint64(1) << random.integers(0, size, count, np.uint64)]
    chosen: Lanes = np.choose(random.integers(0, len(ways), count), ways)
    return chosen


def _numbers(shape: tuple[int, int], compared: Sequence[int], random: np.random.Generator) -> Lanes:
    """A candidate draws most of its numbers in one way, as sizes and strides must often fit one another."""
    count = shape[0] * shape[1]
    near = random.choice(np.array([0, *compared], np.uint64), count) + random.integers(-1, 2, count).view(np.uint64)
    ways = [
        random.integers(1, 8, count, np.uint64),
        random.integers(2, 40, count, np.uint64),
        np.tile(random.choice(np.array(NUMBERS, np.uint64), shape[1]), shape[0]),
        random.choice(np.array(NUMBERS, np.uint64), count),
        random_bits(random, 13, count) >> random.integers(0, 8, count, np.uint64),
        near,
        near,
        random_bits(random, 32, count) >> random.integers(0, 20, count, np.uint64),
        random.choice(integer_edges(32), count),
    ]
    usual = np.tile(random.integers(0, 5, shape[1]), shape[0])
    chosen: Lanes = np.choose(np.where(random.random(count) < 0.5, usual, random.integers(0, len(ways), count)), ways)
    return chosen.reshape(shape)
