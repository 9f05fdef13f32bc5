"""Test vectors, and the values that trees and formulas take on them."""

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import define, field

from ...check.differential.edges import edge_values
from ...lang.expressions import parse_expression
from ...lang.instances import variables_of
from ...lang.lane_integers import Lanes
from ...lang.lanes import LanesFunction, compile_lanes
from ...lang.meanings import Meanings, SizeError
from ...lang.terms import flatten, variable
from ...support.errors import Location
from .trees import Call, Number, Snippet, Tree, numbers, variables

_SAMPLES = 2048

Scope = Mapping[str, tuple[int, Lanes]]  # the size and the values of each name


@define(eq=False)
class Evaluator:
    meanings: Meanings
    _names: dict[str, list[str]] = field(factory=dict)
    _compiled: dict[tuple[str, int, tuple[int, ...]], LanesFunction | None] = field(factory=dict)

    def tree(self, tree: Tree, scope: Scope, constants: Mapping[Number, Lanes] | None = None) -> Lanes:
        """`constants` has values to take in place of some of the tree's numbers."""
        if isinstance(tree, Number):
            return constants[tree] if constants and tree in constants else np.array([tree.value], np.uint64)
        if not isinstance(tree, Call):
            return scope[tree.name][1]
        function = self.meanings.function(tree.name, [arg.size for arg in tree.args])
        index = [each.name for each in function.definition.results].index(tree.result) if tree.result else 0
        return compile_lanes(function.circuit)(*(self.tree(arg, scope, constants) for arg in tree.args))[index]

    def formula(self, text: str, size: int, scope: Scope) -> Lanes | None:
        """Text in the language of rules. None if it makes no sense at these sizes."""
        if text not in self._names:
            self._names[text] = variables_of(parse_expression(text, Location("<formula>", 1, 1)))
        names = self._names[text]
        key = text, size, tuple(scope[name][0] for name in names)
        if key not in self._compiled:
            inputs = {name: variable(name, scope[name][0]) for name in names}
            try:
                term = self.meanings.term(parse_expression(text, Location("<formula>", 1, 1)), inputs, size)
                self._compiled[key] = compile_lanes(flatten(list(inputs.values()), [term]))
            except SizeError:
                self._compiled[key] = None
        function = self._compiled[key]
        return function(*(scope[name][1] for name in names))[0] if function else None


def sample(snippet: Snippet, count: int, *, within_facts: bool = True) -> dict[str, tuple[int, Lanes]]:
    """Values for the variables. Comparisons turn on values next to a constant or to one another, so many are."""
    random = np.random.default_rng(0)
    near = [np.full(count, each.value, np.uint64) for each in numbers(snippet.tree)]
    scope = {}
    for (name, size), operand in zip(variables(snippet.tree), snippet.operands, strict=True):
        values = any_values(random, size, near, count)
        scope[name] = size, values & ~np.uint64(operand.zeros if within_facts else 0)
        near.append(scope[name][1])
    return scope


def needs_facts(snippet: Snippet, replacement: Tree, evaluator: Evaluator) -> bool:
    """Whether the two differ once the variables may have any bits."""
    anywhere = sample(snippet, _SAMPLES, within_facts=False)
    return bool((evaluator.tree(snippet.tree, anywhere) != evaluator.tree(replacement, anywhere)).any())


def any_values(random: np.random.Generator, size: int, near: Sequence[Lanes], count: int) -> Lanes:
    kinds = [edge_values(random, size, count)] * 3 + [random.integers(0, 2**64 - 1, count, np.uint64)] * 2
    if near:
        step = random.integers(-1, 2, count).astype(np.uint64)
        kinds += [mixture(random, near) + step] * 2 + [step - mixture(random, near)]
    return mixture(random, kinds) & np.uint64((1 << size) - 1)


def mixture(random: np.random.Generator, kinds: Sequence[Lanes]) -> Lanes:
    count = len(kinds[0])
    mixed: Lanes = np.array(kinds)[random.integers(0, len(kinds), count), np.arange(count)]
    return mixed
