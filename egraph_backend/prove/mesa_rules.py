"""The rules of a file in Mesa's form, ready to prove and to use. A tuple gives a rule for each choice of sizes.

Mesa's marks say what a rule may assume. Tests pick the least of that which it needs; the proof comes later.
"""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from attrs import evolve, frozen

from ..algebraic.conditions import KNOWN, guards_on
from ..algebraic.opcodes import OperandType, Unsupported, operand_type
from ..algebraic.patterns import Expression, Variable, parts_of
from ..algebraic.source import MesaRule, read_mesa_rules
from ..algebraic.translation import SizedRule, TranslatedRule, rule_at, translate
from ..algebraic.writing import as_python, with_condition, with_freedoms, with_variable
from ..lang.declarations import Rule
from ..lang.instances import instances
from ..lang.library import shipped_meanings
from ..lang.meanings import Meanings, Settings
from ..support.errors import InputError, UnsupportedError, suggestion
from ..support.files import TextFile
from .cache import ProofCache
from .coverage import coverage
from .prover import Prover
from .suggestions import freedom_ladder
from .testing import Tester

_LESSER = ("no_inf", "no_nan", "no_signed_zero")
_KEEPING_DENORMALS = (Settings(flush32=False),)
_SECONDS = 10  # to show that a condition does not matter
_SECONDS_FOR_SUGGESTIONS = 4
_MOST_SUGGESTIONS = 3
# The conditions to suggest, the weakest first.
_ON_FLOATS = (
    *("is_a_number", "is_finite", "is_not_zero", "is_not_negative", "is_not_positive", "is_a_number_not_zero"),
    *("is_finite_not_zero", "is_a_number_not_negative", "is_a_number_gt_zero", "is_a_number_zero_to_one"),
    "is_integral",
)
_ON_INTEGERS = (
    *("is_not_uint_zero", "is_not_uint_max", "is_5lsb_not_zero", "is_odd", "is_unsigned_multiple_of_2"),
    *("is_unsigned_multiple_of_4", "is_upper_half_zero", "is_ult_32", "is_const_bitmask", "is_pos_power_of_two"),
)


@frozen(eq=False, slots=False)
class MesaVersion(Rule):
    source: MesaRule
    conditions: Mapping[str, str]  # by guard: what the tuple has for it


@lru_cache(maxsize=8)
def mesa_rules(file: TextFile) -> tuple[Rule, ...]:
    """A rule is named by its opcode and its line, as in `iadd-12`; the second of a loop is `iadd-12.2`."""
    rules: list[Rule] = []
    counts: Counter[str] = Counter()
    for source in read_mesa_rules(file):
        try:
            translation = translate(source)
            name = f"{translation.opcode}-{source.at.line or 0}"
            counts[name] += 1
            rules += versions_of(source, translation, f"{name}.{counts[name]}" if counts[name] > 1 else name)
        except Unsupported as error:
            raise UnsupportedError(f"{error}{error.detail}", source.at) from None
        except InputError as error:  # its column is one of our text
            raise InputError(error.cause, source.at) from None
    return tuple(rules)


def versions_of(source: MesaRule, translation: TranslatedRule, name: str) -> Iterator[Rule]:
    """Raises Unsupported if the rule may rest on a condition that has no guard."""
    for condition in translation.dropped:
        if condition.isidentifier() and condition not in KNOWN:
            raise Unsupported(f"the condition `{condition}` is not known", suggestion(condition, KNOWN))
    for version in translation.versions:
        rule = _least_assuming(source, translation, version, name)
        instances(rule, Meanings(shipped_meanings()))  # for its errors
        if translation.dropped and not Prover(shipped_meanings(), _SECONDS, ProofCache.of_user()).decide(rule).proved:
            raise Unsupported(f"no guard can stand for `{'` or `'.join(translation.dropped)}`, and the rule needs it")
        yield MesaVersion(rule.kind, rule.name, rule.statement, source=source, conditions=version.guards)


def _least_assuming(source: MesaRule, translation: TranslatedRule, version: SizedRule, name: str) -> Rule:
    def assuming(freedoms: Sequence[str], on_any_input: bool = False) -> Rule:
        return rule_at(version.text(name, freedoms, on_any_input=on_any_input), source.at)

    def choices(marks: Sequence[str]) -> Iterator[Sequence[str]]:
        lesser = _LESSER if translation.is_inexact else [each for each in marks if each in _LESSER]
        for freedoms in (lesser, *[(*lesser, "real_arithmetic")] * ("real_arithmetic" in marks)):
            yield freedoms
            # Mesa takes this for granted, where a shader says nothing of its denormals.
            if translation.is_inexact or _passes_tests(assuming(freedoms), _KEEPING_DENORMALS):
                yield (*freedoms, "any_denormal")

    freedoms: Sequence[str] = ()
    for freedoms in choices(translation.marks) if version.has_floats else ():
        if _passes_tests(assuming(freedoms)):
            break
    anywhere = assuming(freedoms, on_any_input=True)  # with guards that no analysis may show, it would seldom fire
    return anywhere if not version.defined or _passes_tests(anywhere) else assuming(freedoms)


def _passes_tests(rule: Rule, settings: Sequence[Settings] = ()) -> bool:
    return not any(Tester(case.claim).search() for case in coverage(shipped_meanings(), rule, settings).cases)


@lru_cache(maxsize=1)  # for the other versions of the rule
def mended_patterns(source: MesaRule) -> tuple[str, ...]:
    """Search patterns with which a refuted rule is proved. At most one changes each variable, the size or the marks."""
    deadline, found = time.thread_time() + _SECONDS_FOR_SUGGESTIONS, dict[str, str]()
    for subject, search in _changed_patterns(source):
        if len(found) == _MOST_SUGGESTIONS or (seconds := deadline - time.thread_time()) <= 0:
            break
        mended = evolve(source, parts=[search, *source.parts[1:]])
        with suppress(Unsupported, InputError):
            decide = Prover(shipped_meanings(), seconds, ProofCache.of_user()).decide
            if subject not in found and all(
                decide(each).proved for each in versions_of(mended, translate(mended), "_")
            ):
                found[subject] = as_python(search)
    return tuple(found.values())


def _changed_patterns(source: MesaRule) -> Iterator[tuple[str, Any]]:
    search, versions = source.parts[0], translate(source).versions
    if versions[0].has_floats:
        ladder = (each for each in freedom_ladder() if "any_denormal" not in each)
        yield from (("marks", with_freedoms(search, each)) for each in ladder)
    uses: dict[str, tuple[Variable, OperandType]] = {}
    for part in parts_of(versions[0].left):
        for position, operand in enumerate(part.operands if isinstance(part, Expression) else ()):
            if isinstance(part, Expression) and isinstance(operand, Variable):
                uses.setdefault(operand.name, (operand, operand_type(part.name, position)))
    for name, (variable, read_as) in sorted(uses.items(), key=lambda use: not use[1][0].is_constant):
        if len({each.sizes.get(variable) for each in versions}) > 1 and not variable.swizzle:
            yield "size", with_variable(search, name, partial(_with_size, name=name))
        guards = guards_on(name, versions[0].sizes[variable], read_as)
        for condition in () if variable.conditions else _ON_FLOATS if read_as is OperandType.FLOAT else _ON_INTEGERS:
            if condition in guards:
                change = partial(_with_guard, condition=condition, is_constant=guards[condition].needs_constant)
                yield name, with_variable(search, name, change)


def _with_size(variable: str, name: str) -> str:
    return variable.replace(name, f"{name}@32", 1)


def _with_guard(variable: str, condition: str, is_constant: bool) -> str:
    return with_condition("#" + variable.lstrip("#") if is_constant else variable, condition)
