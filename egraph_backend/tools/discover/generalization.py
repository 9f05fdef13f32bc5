"""Turns one cheaper tree into the most general rule that still proves.

The constants of the left side become variables, as many as possible. On samples in which they vary, guards are added
one by one until the two sides always agree. Each counterexample from the prover joins the samples.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ...lang.lane_integers import Lanes
from ...prove.results import Counterexample, ProofResult
from .formulas import derivations, guards_on_constants, guards_on_variables
from .trees import Number, Snippet, Tree, named_constants, number_text, numbers, text, variables, walk
from .vectors import Evaluator, any_values, mixture, needs_facts, sample

_SAMPLES = 8192
_MOST_GUARDS = 3
_MOST_SPELLINGS = 32
_MOST_PROOFS = 3  # for each choice of constants that vary
_MOST_TIMEOUTS = 2
_FEWEST_VALUES = 3  # that the guards must leave to a constant, for it to be worth a name

_Flags = NDArray[np.bool_]


@frozen
class Draft:
    """A rule without its name."""

    left: str
    right: str
    guards: tuple[str, ...] = ()

    def named(self, name: str) -> str:
        rule = f"rule {name}: {self.left} => {self.right}"
        return f"{rule}\n    if {' and '.join(self.guards)}" if self.guards else rule


class Conjecture(NamedTuple):
    snippet: Snippet
    replacement: Tree
    evaluator: Evaluator
    prove: Callable[[Draft], ProofResult]


def generalized(conjecture: Conjecture) -> Draft | None:
    """A proved rule that covers the snippet, if one is found."""
    constants = named_constants(conjecture.snippet.tree)
    is_conditional = needs_facts(conjecture.snippet, conjecture.replacement, conjecture.evaluator)
    timeouts = 0

    def proved(names: Sequence[str]) -> Draft | None:
        nonlocal timeouts
        attempt = _Attempt(conjecture, {name: constants[name] for name in names}, is_conditional)
        for draft in islice(attempt.drafts(), _MOST_PROOFS):
            if (result := conjecture.prove(draft)).proved:
                return draft
            if not result.counterexample:
                timeouts += 1
                break
            attempt.add_counterexample(result.counterexample)
        return None

    if not (literal := proved(())):
        return None
    choices = (names for count in range(len(constants), 0, -1) for names in combinations(constants, count))
    return next((draft for names in choices if timeouts < _MOST_TIMEOUTS and (draft := proved(names))), literal)


class _Attempt:
    def __init__(self, conjecture: Conjecture, constants: Mapping[str, Number], is_conditional: bool) -> None:
        self.snippet, self.replacement, self.evaluator, _ = conjecture
        self.constants = constants
        self.scope = _samples(self.snippet, constants)
        self.on_settings: list[str] = []
        self.spellings = max(islice(self._spellings(), _MOST_SPELLINGS), key=lambda each: self._agreement(each).sum())
        known = zip(variables(self.snippet.tree), self.snippet.operands, strict=True)
        zeros = {name: Number(operand.zeros, size) for (name, size), operand in known if size > 1 and is_conditional}
        observed = sample(self.snippet, _SAMPLES // 8) | {
            name: (size, np.array([value], np.uint64)) for name, (value, size) in constants.items()
        }
        self.guards = [
            guard
            for guard in (*guards_on_constants(list(constants)), *guards_on_variables(zeros, list(constants)))
            if (holds := self.evaluator.formula(guard, 1, observed)) is not None and holds.all()
        ]

    def drafts(self) -> Iterator[Draft]:
        tree = self.snippet.tree
        while True:
            holds = {guard: np.asarray(self.evaluator.formula(guard, 1, self.scope), np.bool_) for guard in self.guards}
            if (guards := _separating_guards(self._agreement(self.spellings), holds)) is None:
                return
            allowed = _all(holds, guards, len(next(iter(self.scope.values()))[1]))
            if any(len(np.unique(self.scope[name][1][allowed])) < _FEWEST_VALUES for name in self.constants):
                return
            left = text(tree, {number: f"#{name}" for name, number in self.constants.items()}, set(variables(tree)))
            yield Draft(left, text(self.replacement, self.spellings), (*self.on_settings, *guards))

    def add_counterexample(self, example: Counterexample) -> None:
        """One under other settings than the shader's says nothing about the values."""
        own = self.evaluator.meanings.settings
        inputs = {each.name: each.bits for each in example.inputs}
        self.scope = {
            name: (size, np.append(values, np.uint64(inputs[name]))) for name, (size, values) in self.scope.items()
        }
        if self._agreement(self.spellings)[-1]:
            for name, value in example.settings:
                if value != (ours := getattr(own, name)):
                    guard = name if ours is True else f"not {name}" if ours is False else f"{name} == {ours}"
                    self.on_settings.append(guard)

    def _spellings(self) -> Iterator[dict[Number, str]]:
        """A number inside a NIR term of the right side is the left side's own."""
        own = {number: name for name, number in self.constants.items()}
        inherited = {
            number for tree, _ in self.snippet.shared if tree in walk(self.replacement) for number in numbers(tree)
        }
        options = {}
        for number in numbers(self.replacement):
            if number in inherited:
                options[number] = [own.get(number, number_text(number))]
            else:
                formulas = derivations(self.constants, number.size, self.evaluator) if number.size > 1 else {}
                options[number] = [number_text(number), *formulas.get(number, [])]
        return (dict(zip(options, each, strict=True)) for each in product(*options.values()))

    def _agreement(self, spellings: Mapping[Number, str]) -> _Flags:
        evaluator, scope = self.evaluator, self.scope
        left = evaluator.tree(self.snippet.tree, scope, {each: scope[name][1] for name, each in self.constants.items()})
        computed = {
            number: values
            for number, formula in spellings.items()
            if formula != number_text(number) and (values := evaluator.formula(formula, number.size, scope)) is not None
        }
        agreement: _Flags = left == evaluator.tree(self.replacement, scope, computed)
        return agreement


def _samples(snippet: Snippet, constants: Mapping[str, Number]) -> dict[str, tuple[int, Lanes]]:
    """Constants are as shaders have them: counts, powers and masks. Variables often fit inside or beside them."""
    random, one = np.random.default_rng(1), np.uint64(1)
    scope: dict[str, tuple[int, Lanes]] = {}
    for name, (value, size) in constants.items():
        count, other = random.integers(0, size + 1, (2, _SAMPLES)).astype(np.uint64)
        anything = any_values(random, size, [values for _, values in scope.values()], _SAMPLES)
        shaped = mixture(random, [one << count, (one << count) - one, -(one << count), (one << count) - one << other])
        usual = count if value <= size else shaped
        kinds = [np.full(_SAMPLES, value, np.uint64)] * 2 + [usual, usual, count, shaped, anything, anything]
        scope[name] = size, mixture(random, kinds) & np.uint64((1 << size) - 1)
    near = [values for _, values in scope.values()]
    for (name, size), operand in zip(variables(snippet.tree), snippet.operands, strict=True):
        values, ones = any_values(random, size, near, _SAMPLES), np.uint64((1 << size) - 1)
        kinds = [values, values, values & ~np.uint64(operand.zeros), values & ~np.uint64(operand.zeros)]
        if near:
            other = mixture(random, near)
            count = other % np.uint64(size)
            related = [values & other, values & ~other, values << count, values >> count, values & (one << count) - one]
            kinds += [mixture(random, related)] * 2
        scope[name] = size, mixture(random, kinds) & ones
        near.append(scope[name][1])
    return scope


def _separating_guards(agrees: _Flags, holds: Mapping[str, _Flags]) -> list[str] | None:
    """A few guards that leave no sample on which the sides differ, and many on which they agree."""

    def counts(guards: Sequence[str]) -> tuple[int, int]:
        allowed = _all(holds, guards, len(agrees))
        return int((allowed & agrees).sum()), int((allowed & ~agrees).sum())

    def gain(guard: str) -> float:
        """As in Quinlan's FOIL: the good samples that are kept, times the rise in their share."""
        kept, wrong = counts([*guards, guard])
        return float(kept * np.log(kept / (kept + wrong) * (good + bad) / good)) if kept else 0.0

    guards: list[str] = []
    good, bad = counts(guards)
    while bad:
        best = max(holds, key=gain, default=None) if good else None
        if best is None or gain(best) <= 0:
            return None
        guards.append(best)
        good, bad = counts(guards)
    for guard in list(guards):  # a later guard may have made an earlier one needless, or let a weaker one do
        rest = [each for each in guards if each != guard]
        enough = (each for each in (rest, *([*rest, other] for other in holds)) if not counts(each)[1])
        guards = max(enough, key=lambda each: counts(each)[0])
    return [each for each in holds if each in guards] if len(guards) <= _MOST_GUARDS else None


def _all(holds: Mapping[str, _Flags], guards: Sequence[str], count: int) -> _Flags:
    allowed = np.ones(count, np.bool_)
    for guard in guards:
        allowed &= holds[guard]
    return allowed
