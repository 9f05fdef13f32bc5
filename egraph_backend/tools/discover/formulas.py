"""The vocabulary of discovered rules: how a right side may compute its constants, and what a guard may ask."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations

import numpy as np

from .trees import Number, number_text
from .vectors import Evaluator

# In each list the simpler come first, and win a tie.
_OF_ONE = (
    "{k}", "-{k}", "~{k}", "{k} + 1", "{k} - 1", "1@{size} << {k}", "-1@{size} << {k}", "-1@{size} >> {k}",
    "(1@{size} << {k}) - 1", "{size} - {k}", "ctz({k})", "popcount({k})", "zext({k}, {size})",
)  # fmt: skip
_OF_TWO_ALIKE = ("{j} + {k}", "{j} * {k}", "{j} & {k}", "{j} | {k}", "{j} ^ {k}")
_OF_TWO = ("{j} - {k}", "{j} << {k}", "{j} >> {k}", "{j} & ~{k}")
_ALWAYS = (0, 1, -1)

_ON_CONSTANT = (
    "{k} < 32", "{k} != 0", "{k} != -1", "is_power_of_two({k})", "is_low_mask({k})", "is_low_mask(~{k})",
    "{k} < 0x80000000", "{k} < 0x1000000", "{k} < 24", "{k} < 16", "{k} <= 8", "{k} >= 8", "{k} >= 16", "{k} >= 24",
)  # fmt: skip
_ON_TWO_ALIKE = ("{j} & {k} == 0", "{j} + {k} < 32", "{j} + {k} <= 32", "{j} + {k} == 32", "uadd_carry({j}, {k}) == 0")
_ON_TWO_CONSTANTS = (
    "{j} <= {k}", "{j} < {k}", "{j} & ~{k} == 0", "{j} >> {k} == 0", "{j} << {k} >> {k} == {j}",
    "{j} >> {k} << {k} == {j}", "{j} << {k} < 0x1000000", "is_low_mask({j} >> {k})",
)  # fmt: skip
# Known bits and ranges can show these.
_ON_VARIABLE = (
    "{a} < 0x80000000", "{a} < 0x1000000", "{a} < 0x800000", "{a} < 0x10000", "{a} < 0x100", "{a} < 32", "{a} < 2",
    "{a} & 1 == 0",
)  # fmt: skip
_ON_VARIABLE_AND_CONSTANT = (
    "{a} & {k} == 0", "{a} & ~{k} == 0", "{a} < {k}", "{a} <= {k}", "uadd_carry({a}, {k}) == 0",
    "{a} & -1@{size} << {k} == 0", "{a} & ~(-1@{size} << {k}) == 0", "{a} & ~(-1@{size} >> {k}) == 0",
)  # fmt: skip
_ON_TWO_VARIABLES = ("{a} & {b} == 0", "uadd_carry({a}, {b}) == 0")


def derivations(constants: Mapping[str, Number], size: int, evaluator: Evaluator) -> dict[Number, list[str]]:
    """The numbers of this size that can be had from the named ones, each with the formulas that give it."""
    texts = [each.format(k=k, size=size) for each in _OF_ONE for k in constants]
    texts += [each.format(j=j, k=k) for each in _OF_TWO_ALIKE for j, k in combinations(constants, 2)]
    texts += [each.format(j=j, k=k) for each in _OF_TWO for j, k in permutations(constants, 2)]
    scope = {name: (each.size, np.array([each.value], np.uint64)) for name, each in constants.items()}
    found: dict[Number, list[str]] = {Number(value % (1 << size), size): [] for value in _ALWAYS}
    for text in texts:
        if (value := evaluator.formula(text, size, scope)) is not None:
            found.setdefault(Number(int(value[0]), size), []).append(text)
    return found


def guards_on_constants(names: Sequence[str]) -> Iterator[str]:
    yield from (each.format(k=k) for each in _ON_CONSTANT for k in names)
    yield from (each.format(j=j, k=k) for each in _ON_TWO_CONSTANTS for j, k in permutations(names, 2))
    yield from (each.format(j=j, k=k) for each in _ON_TWO_ALIKE for j, k in combinations(names, 2))


def guards_on_variables(zeros: Mapping[str, Number], constants: Sequence[str]) -> Iterator[str]:
    """`zeros` has the bits of each variable that were known to be clear."""
    yield from (each.format(a=a, b=b) for each in _ON_TWO_VARIABLES for a, b in combinations(zeros, 2))
    for a, known in zeros.items():
        yield from (each.format(a=a, k=k, size=known.size) for each in _ON_VARIABLE_AND_CONSTANT for k in constants)
        yield from (each.format(a=a) for each in _ON_VARIABLE if known.size == 32)
        if not constants and known.value:
            yield f"{a} & {number_text(known)} == 0"
