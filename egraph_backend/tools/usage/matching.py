"""Matches a left side against an e-graph, allowing a few faults. Bit sizes are left for later."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...lang.instances import Instance
from ...lang.terms import Function, Term
from .places import Places, constant_text

_MOST_STEPS = 50_000  # for one rule in one shader


class Fault(NamedTuple):
    pattern: Term
    value: int  # the term that is there instead
    user: Function | None  # None at the root
    position: int


class Attempt(NamedTuple):
    binding: Mapping[str, int]
    terms: tuple[tuple[Term, int], ...] = ()  # the opcodes of the pattern that were found, the root first
    faults: tuple[Fault, ...] = ()
    found: int = 0  # how many opcodes, constants and repeated variables were there


def stem(function: Function) -> str:
    """Conversions that differ only in their size have the same."""
    return re.sub(r"^(.2.)\d+$", r"\1", function.name)


class NearMatcher:
    def __init__(self, places: Places) -> None:
        self._places, self._graph = places, places.graph
        self._steps = 0

    def attempts(self, instance: Instance, root: int, faults: int) -> Iterator[Attempt]:
        """At one term, with at most so many faults. They end when the steps are spent."""
        return self._at_term(instance, instance.left, root, Attempt({}), faults, (None, 0))

    def _at_term(
        self, rule: Instance, pattern: Term, term: int, so_far: Attempt, most: int, place: tuple[Function | None, int]
    ) -> Iterator[Attempt]:
        function, args = self._graph.nodes[term]
        assert function and pattern.function
        if stem(function) == stem(pattern.function):
            so_far = so_far._replace(terms=(*so_far.terms, (pattern, term)), found=so_far.found + 1)
        elif len(args) == len(pattern.args) and len(so_far.faults) < most:
            so_far = so_far._replace(faults=(*so_far.faults, Fault(pattern, term, *place)))
        else:
            return
        yield from self._operands(rule, pattern, args, 0, so_far, most)
        if any("commutative" in each.definition.traits for each in (function, pattern.function)):
            yield from self._operands(rule, pattern, (args[1], args[0], *args[2:]), 0, so_far, most)

    def _operands(
        self, rule: Instance, user: Term, args: tuple[int, ...], position: int, so_far: Attempt, most: int
    ) -> Iterator[Attempt]:
        if position == len(args):
            yield so_far
            return
        for attempt in self._operand(rule, user, position, self._graph.find(args[position]), so_far, most):
            yield from self._operands(rule, user, args, position + 1, attempt, most)

    def _operand(
        self, rule: Instance, user: Term, position: int, value: int, so_far: Attempt, most: int
    ) -> Iterator[Attempt]:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            return
        assert user.function
        pattern, bits, opcode = user.args[position], self._graph.value_of(value), user.function.name
        if pattern.function:
            for term in self._places.terms.get(value, ()) if bits is None else ():
                yield from self._at_term(rule, pattern, term, so_far, most, (user.function, position))
        elif pattern.op == "const":
            wanted = constant_text(pattern.data, pattern.size, opcode, position)
            if self._places.operand(value, opcode, position) == wanted:
                yield so_far._replace(found=so_far.found + 1)
                return
        elif so_far.binding.get(pattern.name, value) == value and (
            bits is not None or pattern.name not in rule.constants
        ):
            is_telling = pattern.name in so_far.binding or pattern.name in rule.constants
            yield so_far._replace(binding={**so_far.binding, pattern.name: value}, found=so_far.found + is_telling)
            return
        if len(so_far.faults) < most:
            yield so_far._replace(faults=(*so_far.faults, Fault(pattern, value, user.function, position)))
