"""The places where a rule that never fired came nearest to it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeVar

from ...lang.declarations import Rule
from ...lang.instances import Instance, instances
from ...lang.terms import Function, Term, subterms
from ...saturate.queries import shape
from ...saturate.rulebook import RuleBook
from .matching import Attempt, Fault, NearMatcher, stem
from .obstacles import AND, obstacle, without_guards
from .places import Places, constant_text
from .records import Miss

_T = TypeVar("_T")
_MOST_FAULTS = 2
_MOST_DESCRIBED = 12
_MOST_SPELLINGS = 8  # to try with faults
_MOST_WAYS = 4  # to match one value, as when operands commute
_OTHER_SIZE = 0.5  # as a distance; each other fault counts 1, and up to 0.5 for the parts that were not found
_OTHER_CONSTANT = 1.1
_FARTHER = 0.25  # for a fault at the root, and for one in another spelling


class _Form(NamedTuple):
    rule: Rule
    instance: Instance
    is_respelled: bool = False
    has_conditions: bool = False  # only some constants have this spelling, as with a shift for a product


class _Found(NamedTuple):
    distance: float
    root: int  # a term
    form: _Form
    attempt: Attempt


def nearest_misses(versions: Sequence[Rule], places: Places, most: int) -> list[Miss]:
    """`versions` are the rules of one name."""
    book = places.saturated.book
    present = frozenset(node.function for node in places.saturated.graph.nodes if node.function)
    forms = [form for rule in versions for form in _forms(rule, book, present) if form.instance.left.function]
    by_class: dict[int, list[_Found]] = defaultdict(list)
    for faults in range(_MOST_FAULTS + 1):
        if all(found.form.has_conditions for each in by_class.values() for found in each):
            for found in _attempts(forms, places, faults):
                by_class[places.graph.find(found.root)].append(found)
    ranked = (sorted(each, key=lambda found: found[:2])[:_MOST_WAYS] for each in by_class.values())
    misses = []
    for ways in sorted(ranked, key=lambda ways: ways[0][:2])[:_MOST_DESCRIBED]:
        described = (_described(each, forms, places) for each in ways if each.distance == ways[0].distance)
        misses.append(min(described, key=lambda each: each.cause.count(AND)))
    return varied(((each.kind, each) for each in misses), most)


def _attempts(forms: Sequence[_Form], places: Places, faults: int) -> Iterator[_Found]:
    matcher, graph = NearMatcher(places), places.graph
    worth_trying = cache(lambda function: _worth_trying(forms, function, faults))
    for term in sorted(term for terms in places.terms.values() for term in terms):
        if graph.value_of(term) is None and (not faults or places.line(term)):
            for form in worth_trying(graph.nodes[term].function):
                for attempt in matcher.attempts(form.instance, term, faults):
                    if attempt.found >= len(attempt.faults) * (1 + form.is_respelled):
                        yield _Found(_distance(form, attempt, places), term, form, attempt)


def varied(ranked: Iterable[tuple[object, _T]], most: int) -> list[_T]:
    """The first few, where one of a new sort goes before another of the same."""
    pairs, firsts = list(ranked), dict[object, int]()
    for index, (sort, _) in enumerate(pairs):
        firsts.setdefault(sort, index)
    kept = sorted(range(len(pairs)), key=lambda index: firsts[pairs[index][0]] != index)[:most]
    return [pairs[index][1] for index in sorted(kept)]


@lru_cache(maxsize=1024)
def _forms(rule: Rule, book: RuleBook, present: frozenset[Function]) -> list[_Form]:
    """In each spelling, and also where the machine, the float controls or a guard on sizes leave it no action."""
    written = instances(rule, book.meanings)
    known = {(each.sizes, each.left.size) for each in written}
    unguarded = [each for each in without_guards(rule, book) if (each.sizes, each.left.size) not in known]
    usual = {(frozenset(each.name for each in form.variables), len(form.guards)) for form in written}
    found = [_Form(rule, each) for each in (*written, *unguarded)]
    for spelled in (action.instance for _, action in book.other_spellings(rule, present)):
        if all(shape(spelled.left, {}) != shape(each.left, {}) for each in written):
            has_conditions = (frozenset(each.name for each in spelled.variables), len(spelled.guards)) not in usual
            found.append(_Form(rule, spelled, True, has_conditions))
    return found


def _worth_trying(forms: Sequence[_Form], function: Function, faults: int) -> list[_Form]:
    roots = [(form, form.instance.left.function) for form in forms if not (faults and form.has_conditions)]
    found = [form for form, root in roots if root is function]
    found = found or [form for form, root in roots if root and stem(root) == stem(function)]
    if not found and faults == 1:
        return [form for form, _ in roots if form.instance.left.size == function.result_sizes[0]][:1]
    return found[:_MOST_SPELLINGS] if faults else found


def _distance(form: _Form, attempt: Attempt, places: Places) -> float:
    distance = _OTHER_SIZE * bool(_other_size(attempt, places)) + _OTHER_CONSTANT * form.has_conditions
    if attempt.faults:
        parts = sum(len(term.args) for term in subterms([form.instance.left])) + 1
        distance += len(attempt.faults) + 0.5 * (1 - attempt.found / parts)
        distance += _FARTHER * ((not attempt.faults[0].user) + form.is_respelled)
    return round(distance, 3)


def _other_size(attempt: Attempt, places: Places) -> tuple[Term, int] | None:
    return next((each for each in attempt.terms if places.graph.nodes[each[1]].function is not each[0].function), None)


def _described(found: _Found, forms: Sequence[_Form], places: Places) -> Miss:
    distance, root, (rule, instance, *_), attempt = found
    causes = [_fault_text(each, instance, attempt, places) for each in attempt.faults]
    if other := _other_size(attempt, places):
        causes.append(_size_text(*other, forms, places))
    if causes:
        kind, cause = "operand" if attempt.faults else "size", AND.join(causes)
    else:
        kind, cause = obstacle(rule, instance, attempt, places)
    return Miss(places.line(root), places.term(root), kind, cause, distance)


def _fault_text(fault: Fault, instance: Instance, attempt: Attempt, places: Places) -> str:
    pattern, value, user, position = fault
    if not user:
        assert pattern.function
        return f"the operands fit, but the opcode is not `{pattern.function.name}`"
    is_constant = places.graph.value_of(value) is not None
    found = places.operand(value, user.name, position) if is_constant else places.term(value)
    if pattern.function:
        wanted = f"`{_pattern_text(pattern, instance.constants)}`"
    elif pattern.op == "const":
        wanted = constant_text(pattern.data, pattern.size, user.name, position)
    elif attempt.binding.get(pattern.name, value) != value:
        bound = places.operand(attempt.binding[pattern.name], user.name, position)
        wanted = f"`{pattern.name}` again, which is {bound}"
    else:
        wanted = f"a constant for `{pattern.name}`"
    return f"`{user.name}` has the operand {found}, where the rule wants {wanted}"


def _pattern_text(pattern: Term, constants: Collection[str], user: str = "", position: int = 0) -> str:
    if pattern.op == "const":
        return constant_text(pattern.data, pattern.size, user, position)
    if not pattern.function:
        return "#" * (pattern.name in constants) + pattern.name
    name = pattern.function.name
    return f"{name}({', '.join(_pattern_text(arg, constants, name, at) for at, arg in enumerate(pattern.args))})"


def _size_text(pattern: Term, term: int, forms: Sequence[_Form], places: Places) -> str:
    ours, theirs = pattern.function, places.graph.nodes[term].function
    assert ours and theirs

    def sizes(function: Function) -> list[int]:
        return [*function.result_sizes[:1], *(each.size for each in function.parameters)]

    at = next(at for at, pair in enumerate(zip(sizes(ours), sizes(theirs), strict=True)) if pair[0] != pair[1])
    functions = (each.function for form in forms for each in subterms([form.instance.left]) if each.function)
    allowed = sorted({sizes(each)[at] for each in functions if stem(each) == stem(ours)} - {sizes(theirs)[at]})
    verb = "reads" if at else "has"
    return f"{places.term(term)} {verb} {sizes(theirs)[at]} bits, where the rule wants {' or '.join(map(str, allowed))}"
