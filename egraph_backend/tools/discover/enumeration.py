"""Tries every tree of up to two instructions that is cheaper than a snippet, on test vectors.

All ways to fill an instruction's operands are tried at once, on one vector. Few are left for the second.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...lang.lane_integers import Lanes
from ...lang.primitives import is_float
from .components import Component
from .formulas import derivations
from .trees import Call, Number, Snippet, Tree, named_constants, variables, walk
from .vectors import Evaluator, needs_facts, sample

_QUICK_VECTORS = 48
_VECTORS = 4096
_MOST_SURVIVORS = 24  # of one instruction, that go on to all the vectors
_MOST_NUMBERS = 2  # among the operands of an instruction; one fewer beside another instruction

_Indices = NDArray[np.intp]


class Replacement(NamedTuple):
    cost: float
    tree: Tree


class _Pool(NamedTuple):
    """Possible operands."""

    trees: list[Tree]
    values: Lanes  # by quick vector, then by operand
    sizes: _Indices
    reads: _Indices  # a bit for each variable; none for a number
    costs: NDArray[np.float64]


def cheaper(snippet: Snippet, limit: float, components: Sequence[Component], evaluator: Evaluator) -> list[Replacement]:
    """Those that agree with it on every vector and cost at most `limit`, best first."""
    search = _Search(snippet, limit, components, evaluator)
    found = list(search.of_operands()) or list(search.of_one()) or list(search.of_two())

    def rank(each: Replacement) -> tuple[float, bool, int]:
        return round(each.cost, 6), needs_facts(snippet, each.tree, evaluator), search.formula_length(each.tree)

    return sorted(found, key=rank)


class _Search:
    def __init__(self, snippet: Snippet, limit: float, components: Sequence[Component], evaluator: Evaluator) -> None:
        self.snippet, self.limit, self.evaluator = snippet, limit, evaluator
        self.variables = variables(snippet.tree)
        self.scope = sample(snippet, _VECTORS)
        self.wanted = evaluator.tree(snippet.tree, self.scope)
        self.quick = _discriminating_vectors(self.wanted)
        self.needed = sum(1 << at for at, each in enumerate(self.variables) if self._depends_on(each.name))
        sizes = sorted({each.size for each in walk(snippet.tree)} | {1})
        self.has_floats = any(self._is_float(each) for each in walk(snippet.tree) if isinstance(each, Call))
        self.components = [
            each
            for each in components
            if each.is_scalar == snippet.is_scalar and each.cost <= limit and each.is_float <= self.has_floats
            if {each.size, *each.operands} <= {*sizes}
        ]
        constants = named_constants(snippet.tree)
        self.formulas = {k: v for size in sizes[1:] for k, v in derivations(constants, size, evaluator).items()}
        self.pool = self._pool([*self.variables, *(tree for tree, _ in snippet.shared), *self.formulas])

    def of_operands(self) -> Iterator[Replacement]:
        trees = (*self.pool.trees, Number(int(self.wanted[0]), self.snippet.tree.size))
        return (Replacement(0, tree) for tree in dict.fromkeys(trees) if self._agrees(tree))

    def of_one(self) -> Iterator[Replacement]:
        return self._roots(self.pool, 0)

    def of_two(self) -> Iterator[Replacement]:
        """Floats are slow to evaluate and to prove, and have few identities."""
        if self.has_floats or not self.components or 2 * self.components[0].cost > self.limit:
            return iter(())
        return self._roots(self._with_instructions(), 1)

    def formula_length(self, tree: Tree) -> int:
        """The length of its constants' formulas: a short one is more likely to be the reason that it works."""
        used = (each for each in walk(tree) if isinstance(each, Number))
        return sum(len(self.formulas[each][0]) if self.formulas.get(each) else 1 for each in used)

    def _roots(self, pool: _Pool, instructions: int) -> Iterator[Replacement]:
        tuples: dict[tuple[int, ...], tuple[_Indices, NDArray[np.float64]]] = {}
        for component in (each for each in self.components if each.size == self.snippet.tree.size):
            if component.operands not in tuples:
                rows = _operand_tuples(pool, component.operands, instructions)
                rows = rows[:, np.bitwise_or.reduce(pool.reads[rows]) & self.needed == self.needed]
                tuples[component.operands] = rows, pool.costs[rows].sum(axis=0)
            rows, costs = tuples[component.operands]
            rows = rows[:, costs + component.cost <= self.limit]
            for values, wanted in zip(pool.values, self.wanted[self.quick], strict=True):
                if rows.size:
                    rows = rows[:, component.evaluate(*values[rows])[0] == wanted]
            for row in islice(rows.T, _MOST_SURVIVORS):
                if self._agrees(tree := _call(component, pool, row)):
                    yield Replacement(component.cost + float(pool.costs[row].sum()), tree)

    def _with_instructions(self) -> _Pool:
        """The pool, and each different value that one instruction of up to two operands makes from it."""
        base = self.pool
        trees, values = list(base.trees), list(base.values.T)
        reads, costs = list(base.reads), list(base.costs)
        seen = {(tree.size, column.tobytes()) for tree, column in zip(trees, values, strict=True)}
        for component in self.components:
            if len(component.operands) <= 2 and component.cost + self.components[0].cost <= self.limit:
                rows = _operand_tuples(base, component.operands, 0)
                (results,) = component.evaluate(*(base.values.T[row].ravel() for row in rows))
                for row, column in zip(rows.T, results.reshape(-1, len(self.quick)), strict=True):
                    if (key := (component.size, column.tobytes())) not in seen and column.min() != column.max():
                        seen.add(key)
                        trees.append(_call(component, base, row))
                        values.append(column)
                        reads.append(base.reads[row[0]] | base.reads[row[-1]])
                        costs.append(component.cost)
        sizes = np.array([tree.size for tree in trees])
        return _Pool(trees, np.array(values).T.copy(), sizes, np.array(reads), np.array(costs))

    def _pool(self, trees: list[Tree]) -> _Pool:
        scope = {name: (size, values[self.quick]) for name, (size, values) in self.scope.items()}
        values = [np.broadcast_to(self.evaluator.tree(tree, scope), len(self.quick)) for tree in trees]
        reads = [sum(1 << self.variables.index(each) for each in variables(tree)) for tree in trees]
        sizes = np.array([tree.size for tree in trees])
        return _Pool(trees, np.array(values).T.copy(), sizes, np.array(reads), np.zeros(len(trees)))

    def _agrees(self, tree: Tree) -> bool:
        same_size = tree.size == self.snippet.tree.size
        return same_size and bool((self.evaluator.tree(tree, self.scope) == self.wanted).all())

    def _depends_on(self, name: str) -> bool:
        size, values = self.scope[name]
        changed = {**self.scope, name: (size, np.roll(values, 1))}
        return bool((self.evaluator.tree(self.snippet.tree, changed) != self.wanted).any())

    def _is_float(self, call: Call) -> bool:
        function = self.evaluator.meanings.function(call.name, [arg.size for arg in call.args])
        return any(is_float(gate.op) for gate in function.circuit.gates)


def _discriminating_vectors(wanted: Lanes) -> _Indices:
    """A few vectors, with as many different results as may be, and the rare results first."""
    _, kinds, counts = np.unique(wanted, return_inverse=True, return_counts=True)
    by_kind = np.argsort(kinds, kind="stable")
    repeats = np.empty(len(wanted), np.intp)
    repeats[by_kind] = np.arange(len(wanted)) - (np.cumsum(counts) - counts)[kinds[by_kind]]
    return np.lexsort((counts[kinds], repeats))[:_QUICK_VECTORS]


def _operand_tuples(pool: _Pool, sizes: Sequence[int], instructions: int) -> _Indices:
    """Columns of operands, with exactly this many instructions among them, and not only numbers."""
    plain = [np.flatnonzero((pool.sizes == size) & (pool.costs == 0)) for size in sizes]
    most_numbers = min(_MOST_NUMBERS - instructions, len(sizes) - 1)
    if not instructions:
        return _with_few_numbers(pool, plain, most_numbers)
    parts = []
    for at, size in enumerate(sizes):
        others = _with_few_numbers(pool, plain[:at] + plain[at + 1 :], most_numbers)
        made = np.flatnonzero((pool.sizes == size) & (pool.costs > 0))
        parts.append(np.insert(np.tile(others, len(made)), at, np.repeat(made, others.shape[1]), axis=0))
    return np.concatenate(parts, axis=1)


def _with_few_numbers(pool: _Pool, choices: Sequence[_Indices], most: int) -> _Indices:
    if not choices:
        return np.empty((0, 1), np.intp)
    rows = np.array([each.ravel() for each in np.meshgrid(*choices, indexing="ij")])
    return rows[:, (pool.reads[rows] == 0).sum(axis=0) <= most]


def _call(component: Component, pool: _Pool, row: _Indices) -> Call:
    return Call(component.name, component.size, tuple(pool.trees[each] for each in row), component.result)
