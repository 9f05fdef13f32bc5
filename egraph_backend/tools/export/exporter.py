"""Writes a rule as Mesa's tuples, reads those back, and proves them."""

import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from attrs import evolve

from ...algebraic.opcodes import Unsupported
from ...algebraic.patterns import Variable, parse_pattern, parts_of
from ...algebraic.sizes import size_choices
from ...algebraic.source import MesaRule
from ...algebraic.translation import translate
from ...algebraic.writing import as_python, with_condition, with_freedoms, with_variable
from ...lang.declarations import Rule
from ...lang.instances import Instance, float_lanes, instances
from ...lang.library import Library
from ...lang.meanings import Meanings, Settings
from ...lang.terms import subterms
from ...prove.api import ProofOptions, prove_rules
from ...prove.coverage import every_settings
from ...prove.mesa_rules import MesaVersion, versions_of
from .guards import Condition, conditions_of
from .terms import NoMesaForm, TupleWriter

_MODE = "(info->float_controls_execution_mode, {})"
# For each setting: the tests that show it to be false, and to be true.
_MODE_TESTS = {
    "flush": (f"nir_is_denorm_preserve{_MODE}", f"nir_is_denorm_flush_to_zero{_MODE}"),
    "rtz": (f"!nir_is_rounding_mode_rtz{_MODE}", f"nir_is_rounding_mode_rtz{_MODE}"),
}


class Exported(NamedTuple):
    tuples: list[str]
    narrower: list[str]  # the conditions that let less through than the guards do


class _Form(NamedTuple):
    """One instance."""

    generic: list[Any]  # with no sizes
    sized: list[Any]
    narrower: list[str]
    float_sizes: set[int]


def export(rule: Rule, library: Library, options: ProofOptions) -> Exported:
    """Raises NoMesaForm."""
    if isinstance(rule, MesaVersion):
        return Exported([as_python(rule.source.parts)], [])
    if rule.kind not in ("rule", "lower"):
        raise NoMesaForm("it is a fact, and Mesa's analyses are written in C")
    groups: dict[str, list[tuple[_Form, list[str]]]] = defaultdict(list)
    for form, settings in _forms(rule, library):
        tests = list(_mode_tests(settings, form.float_sizes))
        groups[as_python([form.generic, tests])].append((form, tests))
    found = []
    for group in groups.values():
        (first, tests), *others = group
        search = parse_pattern(first.generic[0])
        is_generic = others and "any_denormal" not in rule.freedoms and len(group) == _count_sizes(search)
        for form, tests in group[:1] if is_generic else group:
            sides = form.generic if is_generic else form.sized
            found.append(_proved(sides, [*tests], form.float_sizes, rule, library, options))
    narrower = (each for group in groups.values() for form, _ in group for each in form.narrower)
    return Exported(found, list(dict.fromkeys(narrower)))


def _count_sizes(search: Any) -> int:
    return len(list(size_choices(search, search)))


def _forms(rule: Rule, library: Library) -> Iterator[tuple[_Form, set[Settings]]]:
    """Each with the settings under which the rule has it."""
    by_settings_read: dict[tuple[tuple[str, int], ...], list[_Form]] = {}
    found: dict[str, tuple[_Form, set[Settings]]] = {}
    for settings in every_settings():
        read = next((key for key in by_settings_read if all(getattr(settings, n) == v for n, v in key)), None)
        if read is None:
            meanings = Meanings(library, settings)
            forms = [_form(each, meanings) for each in instances(rule, meanings)]
            read = tuple((name, getattr(settings, name)) for name in meanings.settings_read)
            by_settings_read[read] = forms
        for form in by_settings_read[read]:
            found.setdefault(as_python(form.sized), (form, set()))[1].add(settings)
    return iter(found.values())


def _form(instance: Instance, meanings: Meanings) -> _Form:
    for function in instance.functions:
        if function.definition.kind != "op":
            raise NoMesaForm(f"it selects machine code (`{function.name}`), which in Mesa is ACO's work")
    if not instance.left.function:
        raise NoMesaForm("Mesa's patterns start with an opcode")
    names, conditions = _names(instance), conditions_of(instance, meanings)

    roots = [side.function.name for side in (instance.left, instance.right) if side.function]
    is_float = bool(float_lanes(instance.left) or float_lanes(instance.right)) or any("2f" in each for each in roots)
    # In Mesa, what `b2f` and its kin read may be a boolean of any size.
    converted = [term.args[0] for term in subterms([instance.left]) if term.function and "b2" in term.function.name]

    def sides(is_generic: bool) -> list[Any]:
        writer = TupleWriter(names, is_generic)
        search, replacement = writer.write(instance.left, is_float), writer.write(instance.right, is_float)
        if not is_generic:
            search = _with_sizes(search, {names[each.name]: each.size for each in instance.variables}, instance)
        for name in {names[each.name] for each in converted if each.op == "input" and each.size == 1}:
            search = with_variable(search, name, lambda variable: f"{variable.removesuffix('@1')}@1")
        for own, name in names.items():
            change = partial(_declared, is_constant=own in instance.constants, condition=conditions.get(own))
            search = with_variable(search, name, change)
        return [with_freedoms(search, instance.rule.freedoms), replacement]

    narrower = [f"{names[name]}({each.name})" for name, each in conditions.items() if each.is_narrower]
    sizes = {size for function in instance.functions for size in (function.parameters[0].size, *function.result_sizes)}
    return _Form(sides(True), sides(False), narrower, sizes & {16, 32, 64})


def _names(instance: Instance) -> dict[str, str]:
    """Mesa's have only letters."""
    own = [each.name for each in instance.variables]
    spare = (letter for letter in string.ascii_lowercase if letter not in own)
    return {name: name if name.isascii() and name.isalpha() else next(spare) for name in own}


def _with_sizes(search: Any, sizes: dict[str, int], instance: Instance) -> Any:
    """On the first variable, and then wherever a size is still open."""
    is_first = True
    for name, size in sizes.items():
        pattern = parse_pattern(search)
        variable = next(part for part in parts_of(pattern) if isinstance(part, Variable) and part.name == name)
        if (is_first and size > 1) or len({each[variable] for each in size_choices(pattern, pattern)}) > 1:
            search, is_first = with_variable(search, name, f"{{}}@{size}".format), False
    return search if _count_sizes(parse_pattern(search)) == 1 else [f"{search[0]}@{instance.left.size}", *search[1:]]


def _declared(variable: str, is_constant: bool, condition: Condition | None) -> str:
    variable = "#" * (is_constant or bool(condition and condition.needs_constant)) + variable
    return with_condition(variable, condition.name) if condition else variable


def _mode_tests(settings: set[Settings], float_sizes: set[int]) -> Iterator[str]:
    """The conditions in C that pick just these settings."""
    required = {}
    for name in ("flush32", "flush16", "rtz32", "rtz16"):
        if len(values := {getattr(each, name) for each in settings}) == 1:
            required[name] = values.pop()
    if settings != {evolve(each, **required) for each in every_settings()}:
        raise NoMesaForm("it depends on the chip, or on a mix of float modes; Mesa would need an option for that")
    for name, value in required.items():
        sizes = [32] if name.endswith("32") else sorted(float_sizes - {32}) or [16]
        yield from (_MODE_TESTS[name[:-2]][value].format(size) for size in sizes)


def _proved(
    sides: list[Any], tests: list[str], float_sizes: set[int], rule: Rule, library: Library, options: ProofOptions
) -> str:
    attempts = [tests]
    if "any_denormal" in rule.freedoms:
        preserves, flushes = (
            [f"!{test.format(size)}" for size in sorted(float_sizes)] for test in _MODE_TESTS["flush"]
        )
        attempts = [tests + flushes, tests + flushes + preserves]
    for attempt in attempts:
        parts = [*sides, " && ".join(attempt)] if attempt else sides
        if not (failure := _failure(MesaRule(rule.at, "", parts), library, options)):
            return as_python(parts)
    raise NoMesaForm(f"its nearest form, {as_python(parts)}, {failure}")


def _failure(source: MesaRule, library: Library, options: ProofOptions) -> str:
    try:
        versions: Sequence[Rule] = list(versions_of(source, translate(source), "exported"))
    except Unsupported as error:
        return f"does not read back: {error}"
    return next((f"is {each.verdict}" for each in prove_rules(library, versions, options) if not each.proved), "")
