"""Warnings about a proved rule: it cannot fire, does nothing, repeats another, or grows the e-graph without end."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, permutations, takewhile

from attrs import evolve

from ..lang.declarations import Rule
from ..lang.instances import Instance, instances
from ..lang.library import Library
from ..lang.meanings import Meanings
from ..lang.terms import Term, subterms
from ..saturate.actions import Action, RuleEffect
from ..saturate.bounds import Facts
from ..saturate.freedoms import Freedoms
from ..saturate.graph import EGraph
from ..saturate.queries import query_of, shape, side_conditions
from ..saturate.rulebook import RuleBook, opcodes_on_left
from ..saturate.saturation import Budget, Stop, saturate
from ..support.errors import InputError, UnsupportedError
from .coverage import Case, machines_with
from .guard_warnings import unshowable_guard
from .testing import Tester

_MOST_RENAMINGS = 120
_SAMPLES = 2048
_MOST_WITNESSES = 24
_TRIAL_ROUNDS = 16
_TRIAL_TERMS = 1000


def warnings_about(library: Library, rule: Rule, cases: Sequence[Case]) -> Iterator[str]:
    case = cases[0]
    meanings = Meanings(library, case.settings)
    meeting_guards = islice(Tester(case.claim.vacuity()).failures(_SAMPLES), _MOST_WITNESSES)
    witnesses = [dict(zip(case.claim.names, each, strict=False)) for each in meeting_guards]
    if obstacle := _obstacle(meanings, case.instance):
        yield f"`{rule.name}` can never fire: {obstacle}"
    elif trouble := unshowable_guard(case.instance, meanings, witnesses):
        yield f"`{rule.name}` {trouble}"
    elif all(shape(each.instance.left, {}) == shape(each.instance.right, {}) for each in cases):
        yield f"`{rule.name}` changes nothing: its two sides match the same terms"
    elif other := _repeated(library, rule, cases):
        yield f"`{rule.name}` repeats `{other.name}` at {other.at}"
    elif witnesses and _grows(meanings, case, witnesses[0]):
        yield f"`{rule.name}` grows the graph without bound, or nearly: it matches the terms that it makes"


def _obstacle(meanings: Meanings, instance: Instance) -> str:
    """Why the compiler cannot use the rule, if it cannot."""
    try:
        query_of(instance)
        action = Action(evolve(instance, divergent=frozenset(), hints=()), meanings, Facts(meanings))
        _ = action.build
    except UnsupportedError as error:
        return error.cause
    if instance.left.op == "input" and action.effect is not RuleEffect.SELECT:
        return "a bare variable matches only if the right side is machine code"
    return ""


def _repeated(library: Library, rule: Rule, cases: Sequence[Case]) -> Rule | None:
    """An earlier rule that does the same wherever this one fires."""
    opcodes = opcodes_on_left(rule, library)
    for other in takewhile(lambda each: each is not rule, library.rules):
        with suppress(InputError, RecursionError):  # that is reported for the other rule
            if (
                other.kind in ("fact", "spelling", "simplify")
                or not other.freedoms <= rule.freedoms
                or opcodes_on_left(other, library) != opcodes
            ):
                continue
            theirs = ((case.instance, instances(other, Meanings(library, case.settings))) for case in cases)
            if all(any(_covers(each, ours) for each in made) for ours, made in theirs):
                return other
    return None


def _covers(general: Instance, special: Instance) -> bool:
    if len(general.variables) != len(special.variables):
        return False
    sides, offered = [shape(each, {}) for each in (special.left, special.right)], side_conditions(special, {})
    for order in islice(permutations(special.variables), _MOST_RENAMINGS):
        names = {theirs.name: ours.name for theirs, ours in zip(general.variables, order, strict=True)}
        renamed = [shape(each, names) for each in (general.left, general.right)]
        if renamed == sides and side_conditions(general, names) <= offered:
            return True
    return False


def _grows(meanings: Meanings, case: Case, values: Mapping[str, int]) -> bool:
    """Applies the rule alone to its own left side, nested in itself."""
    instance = next(each for each in instances(case.instance.rule, meanings) if each.sizes == case.instance.sizes)
    left, right = (
        {term.function for term in subterms([side]) if term.function} for side in (instance.left, instance.right)
    )
    if not left or not left <= right:
        return False
    book = RuleBook([evolve(instance.rule, kind="rule")], meanings, machines_with(case.settings)[0], Freedoms())
    graph = EGraph(book.facts)

    def add(depth: int) -> int:
        classes: dict[Term, int] = {}
        for term in subterms([instance.left]):
            if term.function:
                classes[term] = graph.apply(term.function, tuple(classes[arg] for arg in term.args))
            elif term.op == "const" or term.name in instance.constants:
                value = term.data if term.op == "const" else values[term.name]
                classes[term] = graph.constant(value, term.size)
            elif depth and term.size == instance.left.size and term.name not in instance.uniform:
                classes[term] = add(depth - 1)
            else:
                classes[term] = graph.leaf(term.size, uniform=term.name in instance.uniform, ready=0)
        return classes[instance.left]

    add(1)
    return saturate(graph, book, Budget(_TRIAL_ROUNDS, 1, _TRIAL_TERMS)).stop is not Stop.SATURATED
