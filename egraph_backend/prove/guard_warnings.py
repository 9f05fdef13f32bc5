"""Warnings about guards: one that compares floats as integers, and one that no analysis can show."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from attrs import evolve

from ..lang.declarations import Rule
from ..lang.expressions import Apply, Expr, Name, Number, Sized, walk
from ..lang.instances import Instance
from ..lang.meanings import Meanings
from ..lang.primitives import FLOAT_SIZES
from ..lang.terms import Term, subterms
from ..nir.base_types import BaseType, base_types
from ..saturate.actions import Action
from ..saturate.bounds import Facts, exactly
from ..saturate.graph import EGraph
from ..saturate.ranges import of_bits


def integer_comparisons(rule: Rule) -> Iterator[str]:
    calls = [each for each in walk(rule.left) if isinstance(each, Apply)]
    floats = {
        _bare(arg)
        for call in calls
        for arg, base_type in zip(call.args, base_types(call.name, len(call.args))[0], strict=True)
        if base_type is BaseType.FLOAT
    }

    def is_float(expr: Expr) -> bool:
        if isinstance(expr, Apply):
            return base_types(expr.name, len(expr.args))[1] is BaseType.FLOAT and expr.name != "flush"
        return isinstance(expr.value, float) if isinstance(expr, Number) else expr in floats

    for each in (each for guard in rule.guards for each in walk(guard)):
        if isinstance(each, Apply) and each.name in ("<", "signed_lt") and len(each.args) == 2:
            sides = [_bare(arg) for arg in each.args]
            is_plain = all(is_float(side) or isinstance(side, Name) or side == Number(0, each.at) for side in sides)
            if is_plain and any(map(is_float, sides)):
                yield (
                    f"`{rule.name}` compares a float's bits as an integer, at line {each.at.line}, column "
                    f"{each.at.column}; to compare the numbers, write `flt(x, y)` or `fge(x, y)`"
                )


def _bare(expr: Expr) -> Expr:
    return _bare(expr.operand) if isinstance(expr, Sized) else expr


def unshowable_guard(instance: Instance, meanings: Meanings, witnesses: Sequence[Mapping[str, int]]) -> str:
    """Why one of the guards cannot be shown, or only for constants. The witnesses meet them all."""
    facts = Facts(meanings)
    for guard in instance.guards if witnesses else ():
        alone = evolve(instance, guards=(guard,), uniform=frozenset(), divergent=frozenset(), hints=())
        action = Action(alone, meanings, facts)
        read = {each.name for each in subterms([guard]) if each.op == "input"} - instance.constants
        free = [each for each in instance.variables if each.name in read]
        if not any(_shows(action, facts, values, None, 0) for values in witnesses):
            return (
                "can never fire: known bits and ranges cannot show its guard; mark the variables as constants, or use "
                "NIR opcodes and guards such as `is_a_number`"
            )
        trials = (
            _shows(action, facts, values, variable, other)
            for values, variable in product(witnesses, free)
            for other in _neighbours(values[variable.name], variable.size)
        )
        if any(each.size > 1 for each in free) and not any(trials):
            names = " and ".join(f"`#{each.name}`" for each in free)
            return f"can fire only on constants: no analysis can show its guard otherwise; if so meant, write {names}"
    return ""


def _neighbours(value: int, size: int) -> list[int]:
    return [(value + 1) % (1 << size), (value - 1) % (1 << size), *(value ^ 1 << bit for bit in reversed(range(size)))]


def _shows(action: Action, facts: Facts, values: Mapping[str, int], unsure: Term | None, other: int) -> bool:
    """Whether the guard is shown if all is known of the variables, but that `unsure` may have the other value too."""
    graph, binding = EGraph(facts), []
    for each in action.instance.variables:
        value, size = values[each.name], each.size
        if each is not unsure:
            binding.append(graph.constant(value, size))
            continue
        binding.append(graph.leaf(size, uniform=True, ready=0, bounds=exactly(value, size).join(exactly(other, size))))
        if size in FLOAT_SIZES:
            graph.ranges.assume(binding[-1], of_bits(value, value, size).join(of_bits(other, other, size), size))
    return action.allows(graph, [binding[0], *binding])
