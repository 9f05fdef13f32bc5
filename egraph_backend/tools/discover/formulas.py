"""The constants and the guards that formulas.toml offers to a discovered rule."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, permutations
from pathlib import Path

import numpy as np

from .trees import Number, number_text
from .vectors import Evaluator

_TEMPLATES: dict[str, list[str]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_ALWAYS = (0, 1, -1)


def derivations(constants: Mapping[str, Number], size: int, evaluator: Evaluator) -> dict[Number, list[str]]:
    """The numbers of this size that can be had from the named ones, each with the formulas that give it."""
    texts = _filled("of_one", "k", combinations(constants, 1), size)
    texts += _filled("of_two_commutative", "jk", combinations(constants, 2))
    texts += _filled("of_two", "jk", permutations(constants, 2))
    scope = {name: (each.size, np.array([each.value], np.uint64)) for name, each in constants.items()}
    found: dict[Number, list[str]] = {Number(value % (1 << size), size): [] for value in _ALWAYS}
    for text in texts:
        if (value := evaluator.formula(text, size, scope)) is not None:
            found.setdefault(Number(int(value[0]), size), []).append(text)
    return found


def guards_on_constants(names: Sequence[str]) -> Iterator[str]:
    yield from _filled("on_constant", "k", combinations(names, 1))
    yield from _filled("on_two_constants", "jk", permutations(names, 2))
    yield from _filled("on_two_constants_commutative", "jk", combinations(names, 2))


def guards_on_variables(zeros: Mapping[str, Number], constants: Sequence[str]) -> Iterator[str]:
    """`zeros` has the bits of each variable that were known to be clear."""
    yield from _filled("on_two_variables", "ab", combinations(zeros, 2))
    for a, known in zeros.items():
        yield from _filled("on_variable_and_constant", "ak", [(a, k) for k in constants], known.size)
        if known.size == 32:
            yield from _filled("on_variable", "a", [(a,)])
        if not constants and known.value:
            yield f"{a} & {number_text(known)} == 0"


def _filled(key: str, letters: str, choices: Iterable[Sequence[str]], size: int = 0) -> list[str]:
    """Each template of the list `key`, with each choice of names for its letters."""
    bindings = [dict(zip(letters, names, strict=True)) for names in choices]
    return [template.format(size=size, **each) for template in _TEMPLATES[key] for each in bindings]
