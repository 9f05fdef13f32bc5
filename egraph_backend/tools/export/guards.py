"""Finds the conditions of Mesa's that stand for a rule's guards, by comparing their values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...algebraic.conditions import FLOAT_CLASSES, guards_on
from ...algebraic.opcodes import OperandType, operand_type
from ...algebraic.translation import constant_bits
from ...lang.expressions import parse_expression
from ...lang.instances import Instance
from ...lang.lane_integers import Lanes
from ...lang.lanes import compile_lanes
from ...lang.meanings import Meanings
from ...lang.primitives import FLOAT_SIZES
from ...lang.terms import Term, flatten, subterms
from .terms import NoMesaForm

_LEAST_SHARE = 0.75  # of the samples that meet a guard, which a narrower condition must let through
_FLOATS = (0.0, 1e-3, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 255.0, 1000.5, 6e4, float("inf"), float("nan"))
_NOT_IN_MESA_26 = ("is_negative_zero", "is_const_zero", "is_any_comp_nan", "is_not_const")


class Condition(NamedTuple):
    name: str
    needs_constant: bool = False
    is_narrower: bool = False


def conditions_of(instance: Instance, meanings: Meanings) -> dict[str, Condition]:
    """By variable. Mesa gives each one condition."""
    for kind, names in (("uniform", instance.uniform), ("divergent", instance.divergent)):
        if names:
            raise NoMesaForm(f"Mesa has no condition for `{kind}({min(names)})`")
    by_variable: dict[str, list[Term]] = defaultdict(list)
    for guard in instance.guards:
        first, *others = sorted({term.name for term in subterms([guard]) if term.op == "input"}) or [""]
        if others or not first:
            raise NoMesaForm("a guard relates several variables, and each of Mesa's conditions sees one")
        by_variable[first].append(guard)
    found = {
        variable.name: _closest(variable, by_variable[variable.name], instance, meanings)
        for variable in instance.variables
        if variable.name in by_variable
    }
    for hint, args in instance.hints:
        if hint != "variable" or args[0].name in found:
            raise NoMesaForm(f"Mesa has no condition for the hint `{hint}` here")
        found[args[0].name] = Condition("is_not_const")
    return found


def _closest(variable: Term, guards: Sequence[Term], instance: Instance, meanings: Meanings) -> Condition:
    samples = _samples(variable.size, guards)

    def holds(tests: Sequence[Term]) -> Lanes:
        results = compile_lanes(flatten([variable], tests))(samples)
        return np.array(np.all([np.broadcast_to(each, samples.shape) for each in results], axis=0), np.uint64)

    ours, fitting = holds(guards), []
    read_as = next(_types_of(variable, instance.left))
    for name, guard in guards_on(variable.name, variable.size, read_as).items():
        is_stale = name in FLOAT_CLASSES and not guard.text.startswith(name)  # Mesa 26 reads no integers so
        if name not in _NOT_IN_MESA_26 and not is_stale:
            test = parse_expression(guard.text, instance.rule.at)
            theirs = holds([meanings.term(test, {variable.name: variable}, 1)])
            if np.all(theirs <= ours) and theirs.sum() >= max(_LEAST_SHARE * ours.sum(), 1):
                is_lost = guard.needs_constant and variable.name not in instance.constants
                missed = int(ours.sum() - theirs.sum())
                fitting.append(((is_lost, missed), Condition(name, guard.needs_constant, is_lost or missed > 0)))
    if not fitting:
        raise NoMesaForm(f"nir_search_helpers.h has no condition like the guard on `{variable.name}`")
    return min(fitting)[1]


def _types_of(variable: Term, left: Term) -> Iterator[OperandType]:
    """In the order of the text."""
    for position, arg in enumerate(left.args):
        if arg.name == variable.name and left.function:
            yield operand_type(left.function.name, position)
        yield from _types_of(variable, arg)


def _samples(size: int, guards: Sequence[Term]) -> Lanes:
    named = [term.data for term in subterms(guards) if term.op == "const"]
    edges = [*range(65), *named, *(1 << bit for bit in range(size)), *(3 << bit for bit in range(size))]
    edges += [constant_bits(sign * each, size) for each in _FLOATS for sign in (1, -1) if size in FLOAT_SIZES]
    near = {(sign * each + step) % (1 << size) for each in edges for sign in (1, -1) for step in (-1, 0, 1)}
    anywhere = np.random.default_rng(0).integers(0, 1 << size, 1024, np.uint64)
    return np.concatenate([np.array(sorted(near), np.uint64), anywhere])
