"""What stops a rule where its whole left side is there."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from attrs import evolve

from ...algebraic.opcodes import OperandType, operand_type
from ...lang.declarations import Rule
from ...lang.expressions import Name, parse_expression, walk
from ...lang.instances import Instance, instances
from ...lang.meanings import Settings
from ...lang.statements import Clause
from ...prove.mesa_rules import MesaVersion
from ...saturate.actions import Action
from ...saturate.freedoms import withheld_by
from ...saturate.rulebook import RuleBook
from ...support.errors import InputError
from .matching import Attempt
from .places import Places

AND = "; and "  # between two causes


def without_guards(rule: Rule, book: RuleBook) -> Sequence[Instance]:
    """Also at the sizes and in the modes that its guards rule out."""
    return _with_guard(rule, None, book)


def obstacle(rule: Rule, instance: Instance, attempt: Attempt, places: Places) -> tuple[str, str]:
    """Its kind and its cause."""
    book, root = places.saturated.book, places.graph.find(attempt.terms[0][1])
    for function in instance.functions:
        if function.definition.kind == "instruction" and function.name not in book.machine.specs:
            return "target", f"{book.machine.name} has no `{function.name}`"
    if cause := AND.join(_failed_guards(rule, instance, attempt, root, places)):
        return "guard", cause
    binding = [root, *(attempt.binding[each.name] for each in instance.variables)]
    action = Action(instance, book.meanings, book.facts)
    if not action.allows(places.graph, binding):  # another spelling's
        written = " ".join(rule.statement.text.partition(":")[2].split())
        return "guard", f"with these constants, it is not known to be another spelling of `{written}`"
    assumed = " and ".join(sorted(rule.freedoms))
    if not book.freedoms.allow(instance):
        who = "--exact forbids" if book.freedoms.exact else "the shader's float controls forbid"
        return "float controls", f"the rule assumes {assumed}, which {who}"
    for freedom in sorted(rule.freedoms):
        for _, term in attempt.terms:
            if places.graph.find(term) in places.saturated.withheld.get(freedom, ()):
                return "exact", f"the rule assumes {freedom}, but {_flagged(term, freedom, places)}"
    if places.saturated.would_leave_range(action, [places.graph.find(term) for _, term in attempt.terms]):
        return "exact", "rounding otherwise could take its result out of a range that another rule counts on"
    return "budget", out_of_budget(places)


def out_of_budget(places: Places) -> str:
    return f"saturation ended before it was applied ({places.saturated.stop.value}); try -O3 or --budget"


def _flagged(term: int, freedom: str, places: Places) -> str:
    flags = (flag for each in places.terms[places.graph.find(term)] for flag in places.graph.flags.get(each, ()))
    flag = min((each for each in flags if freedom in withheld_by([each])), default="")
    if not flag:
        return f"{places.term(term)} comes from an exact operation (`!`)"
    return f"{places.term(term)} is {'exact (`!`)' if flag == 'exact' else f'marked `{flag}`'}"


def _failed_guards(rule: Rule, instance: Instance, attempt: Attempt, root: int, places: Places) -> Iterator[str]:
    """Each guard is tried alone, in a copy of the rule, so that it is decided just as saturation decides it."""
    book, sizes = places.saturated.book, {each.name: each.size for each in instance.variables}

    def allows(candidates: Sequence[Instance]) -> bool | None:
        """None if sizes and settings decide that it does not."""
        for each in candidates:
            if each.left.size == instance.left.size and all(sizes.get(v.name) == v.size for v in each.variables):
                binding = [root, *(attempt.binding[variable.name] for variable in each.variables)]
                return Action(each, book.meanings, book.facts).allows(places.graph, binding)
        return None

    if (unguarded := allows(without_guards(rule, book))) is False:
        yield f"{places.notation.value(root)} is divergent, and the rule gives a scalar"
    for clause, label in _conjuncts(rule) if unguarded else ():
        if not (holds := allows(_with_guard(rule, clause, book))):
            names = list(dict.fromkeys(_names_in(clause, rule)))
            known = [_known(name, attempt, places) for name in names if name in attempt.binding]
            known += [_setting(name, book) for name in names if name in Settings.__match_args__]
            are_constants = all(places.graph.value_of(attempt.binding.get(n, root)) is not None for n in names)
            verdict = "is false" if holds is None or are_constants else "is not known to hold"
            yield f"the guard `{label}` {verdict}{': ' * bool(known)}{'; '.join(known)}"


def _known(name: str, attempt: Attempt, places: Places) -> str:
    graph, value = places.graph, attempt.binding[name]
    opcode, position = next(
        (pattern.function.name, at)
        for pattern, _ in attempt.terms
        for at, arg in enumerate(pattern.args)
        if pattern.function and arg.name == name
    )
    if graph.value_of(value) is not None:
        return f"{name} is {places.operand(value, opcode, position)}"
    facts = list(places.notation.facts(value))
    if operand_type(opcode, position) is OperandType.FLOAT:
        facts[2:] = list(graph.ranges.of(value).describe(graph.sizes[value])) or ["any float"]
    return f"{name} is {places.value(value)} ({', '.join(facts)})"


def _setting(name: str, book: RuleBook) -> str:
    return f"{name} is {str(getattr(book.meanings.settings, name)).lower()}"


def _names_in(clause: Clause, rule: Rule) -> Iterator[str]:
    lets, pending = dict(rule.lets), [parse_expression(clause.text, clause.at)]
    for expr in pending:  # the list grows as it is walked
        for name in (each.name for each in walk(expr) if isinstance(each, Name)):
            if name in lets:
                pending.append(lets.pop(name))
            else:
                yield name


def _conjuncts(rule: Rule) -> Iterator[tuple[Clause, str]]:
    """Each with the words in which the user wrote it."""
    for clause in (each for each in rule.statement.clauses if each.keyword == "if"):
        text = f"({' '.join(clause.text.split())})"
        tree = ast.parse(text, mode="eval").body
        for part in tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]:
            written = ast.get_source_segment(text, part) or text
            label = rule.conditions.get(text[1:-1]) if isinstance(rule, MesaVersion) else None
            yield evolve(clause, text=written), label or written


@lru_cache(maxsize=1024)
def _with_guard(rule: Rule, guard: Clause | None, book: RuleBook) -> Sequence[Instance]:
    clauses = (*(each for each in rule.statement.clauses if each.keyword != "if"), *filter(None, [guard]))
    with suppress(InputError):  # without its other guards, it may make no sense
        return instances(evolve(rule, statement=evolve(rule.statement, clauses=clauses)), book.meanings)
    return []
