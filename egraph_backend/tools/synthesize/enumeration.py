"""Enumerates terms, cheapest first, and groups them by their values on test vectors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from ...lang.lane_integers import Lanes
from ...lang.lanes import compile_lanes
from ...lang.terms import Function
from ...support.errors import InputError
from ..discover.vectors import any_values
from .grammar import Call, Grammar, Leaf, Tree, leaves_of

MOST_TERMS = 3_000_000
_SAMPLES = 384
_MOST_AT_ONCE = 2048


class Candidate(NamedTuple):
    left: Tree
    right: Tree


class _Shelf:
    """Terms of one cost and size, with their values."""

    def __init__(self) -> None:
        self.trees: list[Tree] = []
        self.values: list[Lanes] = []

    def add(self, tree: Tree, values: Lanes) -> None:
        self.trees.append(tree)
        self.values.append(values.copy())


# By size, and by cost. Constants lie apart, at _LITERAL and _COMPUTED, as an operation needs another operand too.
_Shelves = dict[tuple[int, int], _Shelf]
_LITERAL, _COMPUTED = -1, -2
_Plan = list[tuple[Function, list[_Shelf]]]  # each opcode, with where its operands come from


class Enumeration:
    def __init__(self, grammar: Grammar) -> None:
        self.terms = 0
        self._grammar = grammar
        random = np.random.default_rng(0)
        self._weights = random.integers(0, 2**64 - 1, _SAMPLES, np.uint64) | np.uint64(1)
        self._cheapest: dict[tuple[int, int], Tree] = {}  # by size and the hash of the values
        self._lefts: _Shelves = defaultdict(_Shelf)  # each term that has no cheaper equal
        self._rights: _Shelves = defaultdict(_Shelf)  # one term for each value
        near: list[Lanes] = []
        for leaf in sorted(grammar.leaves, key=lambda each: bool(each.name)):
            values = (
                any_values(random, leaf.size, near, _SAMPLES) if leaf.name else np.full(_SAMPLES, leaf.value, np.uint64)
            )
            near += [values] * bool(leaf.name)
            self._cheapest[leaf.size, self._hashes(values[None])[0]] = leaf
            for shelves in (self._lefts, self._rights):
                shelves[leaf.size, _LITERAL if leaf.is_constant else 0].add(leaf, values)

    def candidates(self, size: int) -> Iterator[list[Candidate]]:
        """For each number of operations, the terms that have a cheaper equal. Their operands have none."""
        self._compute_constants()
        for level in range(1, size + 1):
            found = []
            for tree, values, key in self._built(_plan(self._grammar.on_left, self._lefts, level), size - level):
                if not self._grammar.allows(tree):
                    continue
                if (cheaper := self._cheapest.get(key)) is not None:
                    found.append(Candidate(tree, cheaper))
                elif level < size:
                    self._lefts[key[0], level].add(tree, values)
            yield found
            functions = [*self._grammar.on_right, *self._grammar.instructions * (level == 1)] if level < size else []
            for tree, values, key in self._built(_plan(functions, self._rights, level), 0):
                is_new = self._cheapest.setdefault(key, tree) is tree
                if is_new and level + 1 < size and tree.function not in self._grammar.instructions:
                    self._rights[key[0], level].add(tree, values)

    def _compute_constants(self) -> None:
        """One operation on the constants, and one more with a single operand."""
        for function in self._grammar.on_constants:
            self._add_constants(function, [(each.size, _LITERAL) for each in function.parameters])
        for function in self._grammar.on_constants:
            if function.name in ("inot", "ineg"):
                self._add_constants(function, [(function.parameters[0].size, _COMPUTED)])

    def _add_constants(self, function: Function, places: list[tuple[int, int]]) -> None:
        for tree, values, key in list(self._applied(function, [self._rights[place] for place in places])):
            if any(leaf.name for leaf in leaves_of(tree)) and self._cheapest.setdefault(key, tree) is tree:
                self._rights[key[0], _COMPUTED].add(tree, values)

    def _built(self, plan: _Plan, levels_left: int) -> Iterator[tuple[Call, Lanes, tuple[int, int]]]:
        """Refuses at once if this level, or those that will follow it, would be too large."""
        count = sum(prod(len(shelf.trees) for shelf in shelves) for _, shelves in plan)
        if count * (len(self._grammar.on_left) * len(self._grammar.leaves)) ** levels_left > MOST_TERMS:
            raise InputError(f"that makes over {MOST_TERMS:,} terms; ask for fewer opcodes, operations or constants")
        for function, shelves in plan:
            yield from self._applied(function, shelves)

    def _applied(self, function: Function, shelves: list[_Shelf]) -> Iterator[tuple[Call, Lanes, tuple[int, int]]]:
        shape = [len(shelf.trees) for shelf in shelves]
        indices = np.indices(shape).reshape(len(shape), -1)
        if "commutative" in function.definition.traits and shelves[0] is shelves[1]:
            indices = indices[:, indices[0] <= indices[1]]
        self.terms += indices.shape[1]
        evaluate, size = compile_lanes(function.circuit), function.result_sizes[0]
        tables = [np.array(shelf.values) for shelf in shelves] if indices.size else []
        for start in range(0, indices.shape[1], _MOST_AT_ONCE):
            some = indices[:, start : start + _MOST_AT_ONCE]
            values = evaluate(*(table[rows].ravel() for table, rows in zip(tables, some, strict=True)))[0]
            values = values.reshape(-1, _SAMPLES)
            operands = zip(
                *([shelf.trees[at] for at in rows] for shelf, rows in zip(shelves, some.tolist(), strict=True)),
                strict=True,
            )
            for args, row, hashed in zip(operands, values, self._hashes(values), strict=True):
                yield Call(function, args), row, (size, hashed)

    def _hashes(self, values: Lanes) -> list[int]:
        hashes: list[int] = ((values ^ values >> np.uint64(29)) * self._weights).sum(axis=1).tolist()
        return hashes


def _plan(functions: Sequence[Function], shelves: _Shelves, level: int) -> _Plan:
    plan = []
    for function in functions:
        for costs in product(reversed(range(_COMPUTED, level)), repeat=len(function.parameters)):
            is_mirrored = "commutative" in function.definition.traits and costs[0] < costs[1]
            fits = max(costs) >= 0 and sum(max(each, 0) for each in costs) == level - 1
            if fits and not is_mirrored and costs.count(_COMPUTED) < 2:
                places = zip((each.size for each in function.parameters), costs, strict=True)
                plan.append((function, [shelves[place] for place in places]))
    return plan


def is_canonical(tree: Tree, leaves: Sequence[Leaf]) -> bool:
    """Whether it names its variables from the first on, and its constants from the last back."""
    used = set(leaves_of(tree))
    groups: dict[tuple[int, bool], list[bool]] = defaultdict(list)
    for leaf in (each for each in leaves if each.name):
        groups[leaf.size, leaf.is_constant].append(leaf in used)
    return all(group == sorted(group, reverse=not constant) for (_, constant), group in groups.items())
