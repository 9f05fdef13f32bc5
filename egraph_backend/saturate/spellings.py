"""The other ways to spell the left side of a user's rule, by the proved equalities of rules/spellings.rules.

Where a part of the pattern unifies with the right side of a spelling, its left side may take that part's place. The
e-graph gains no terms, so a rule that never fires changes nothing.
"""

from collections.abc import Hashable, Iterable, Iterator, Set
from functools import cache

from attrs import define, evolve, field

from ..lang.declarations import Rule
from ..lang.expressions import Apply, walk
from ..lang.instances import Instance, float_lanes, instances
from ..lang.meanings import Meanings
from ..lang.terms import Function, Term, subterms, variable
from .guards import is_opcode
from .queries import MOST_COLUMNS, shape, side_conditions

MOST_SPELLINGS = 64  # of one instance; those with the fewest changes come first
_MOST_CHANGES = 2  # at one place

_Changes = dict[Term, int]  # how often each part of a pattern has been respelled


class Spellings:
    def __init__(self, rules: Iterable[Rule], meanings: Meanings) -> None:
        self._meanings = meanings
        self._rules = [rule for rule in rules if rule.kind == "spelling"]
        self._giving = cache(self._instances_giving)
        self._apart = cache(_renamed)
        self._stand_ins = cache(self._opcodes_for)

    def of(self, instance: Instance) -> list[Instance]:
        """The instance itself comes first."""
        found: dict[Hashable, Instance] = {_key(instance): instance}
        pending: list[tuple[Instance, _Changes]] = [(instance, {})]
        if instance.left.size == 1 and instance.left.function and _is_nir(instance.right):
            # Where a shader has only the opposite comparison, the rule gives the opposite answer.
            left, right = (self._negated(each) for each in (instance.left, instance.right))
            for other, changes in self._one_change(evolve(instance, left=left, right=right), {}):
                if other.left.function is not left.function and found.setdefault(_key(other), other) is other:
                    pending.append((other, changes))
        for each, changes in pending:  # the list grows as it is walked
            if len(found) >= MOST_SPELLINGS:
                break
            for other, its_changes in self._one_change(each, changes):
                if len(found) < MOST_SPELLINGS and found.setdefault(_key(other), other) is other:
                    pending.append((other, its_changes))
        return list(found.values())

    def may_match(self, instance: Instance, present: Set[tuple[str, int]]) -> bool:
        """Whether these opcodes and sizes have something for each operation of the pattern. Respelling is slow."""
        functions = (term.function for term in subterms([instance.left]) if term.function)
        return all(
            size_of(each) == 1 or any((name, size_of(each)) in present for name in self._stand_ins(each.name))
            for each in functions
        )

    def _opcodes_for(self, opcode: str) -> set[str]:
        names = {opcode}
        for _ in range(_MOST_CHANGES):
            giving = (
                rule
                for rule in self._rules
                for each in walk(rule.right)
                if isinstance(each, Apply) and each.name in names
            )
            names = names.union(*(rule.called_on_left for rule in giving))
        return names

    def _negated(self, term: Term) -> Term:
        return Term("call", 1, (term,), function=self._meanings.function("inot", [1]))

    def _instances_giving(self, opcode: str) -> list[Instance]:
        rules = (rule for rule in self._rules if isinstance(rule.right, Apply) and rule.right.name == opcode)
        return [each for rule in rules for each in instances(rule, self._meanings)]

    def _one_change(self, instance: Instance, changes: _Changes) -> Iterator[tuple[Instance, _Changes]]:
        fresh = 1 + max((int(each.name.partition("'")[2] or 0) for each in instance.variables), default=0)
        for part in subterms([instance.left]):
            if not part.function or changes.get(part, 0) >= _MOST_CHANGES:
                continue
            for spelling in self._giving(part.function.name):
                if spelling.right.function is part.function and spelling.rule.freedoms <= instance.rule.freedoms:
                    apart = self._apart(spelling, fresh)
                    for unifier in _Unifier(instance, apart, changes).matches(apart.right, part):
                        if made := unifier.respelled(part):
                            yield made


@define(eq=False)
class _Unifier:
    """Makes the right side of a spelling and a part of a pattern equal."""

    instance: Instance
    spelling: Instance
    changes: _Changes
    bound: dict[str, Term] = field(factory=dict)
    equal: tuple[tuple[Term, Term], ...] = ()  # constants, of the pattern and of the spelling, that a guard compares

    def matches(self, theirs: Term, ours: Term) -> Iterator["_Unifier"]:
        constants = self.instance.constants
        if theirs.op == "input":
            if theirs.name in self.bound:
                yield from [self] if shape(self.bound[theirs.name], {}) == shape(ours, {}) else []
            elif not ours.function or theirs.name not in self.spelling.constants:
                yield evolve(self, bound=self.bound | {theirs.name: ours})
        elif ours.function:
            if theirs.function is ours.function and self.changes.get(ours, 0) < _MOST_CHANGES:
                is_commutative = "commutative" in ours.function.definition.traits
                for args in [ours.args, *[(*ours.args[1::-1], *ours.args[2:])] * is_commutative]:
                    yield from self._match_all(theirs.args, args)
        elif theirs.op == ours.op == "const":
            yield from [self] if theirs.data == ours.data else []
        elif ours.op == "const" or ours.name in constants or _names(theirs) <= self.spelling.constants:
            yield evolve(self, equal=(*self.equal, (ours, theirs)))
        elif ours not in self.changes and ours.name not in self.bound:
            yield evolve(self, bound=self.bound | {ours.name: theirs})  # only where our variable is such a term

    def _match_all(self, theirs: tuple[Term, ...], ours: tuple[Term, ...]) -> Iterator["_Unifier"]:
        if not theirs:
            yield self
        for unifier in self.matches(theirs[0], ours[0]) if theirs else ():
            yield from unifier._match_all(theirs[1:], ours[1:])

    def respelled(self, part: Term) -> tuple[Instance, _Changes] | None:
        instance, spelling, bound = self.instance, self.spelling, dict(self.bound)
        if any(name in _names(each, bound) for name, each in bound.items()):
            return None
        # A constant of ours that the new pattern lacks is computed from the spelling's. Any other is compared with it.
        kept, compared = _names(_Substitution(bound, {part: spelling.left})(instance.left)), []
        for ours, theirs in self.equal:
            if ours.op == "input" and ours.name not in kept and ours.name not in bound:
                bound[ours.name] = theirs
            else:
                compared.append(Term("==", 1, (ours, theirs)))
        renew = _Substitution(bound, {})
        in_left = _Substitution(bound, {part: spelling.left})
        left = in_left(instance.left)
        variables = {each.name: each for each in subterms([left]) if each.op == "input"}
        right, guards = renew(instance.right), tuple(map(renew, (*instance.guards, *spelling.guards, *compared)))
        hints = tuple((name, tuple(map(renew, args))) for name, args in instance.hints)

        def now(names: Iterable[str]) -> frozenset[str]:
            return frozenset(each for name in names for each in _names(renew(variable(name, 1))))

        in_equalities = (name for pair in self.equal for each in pair for name in _names(each))
        constants = now([*instance.constants, *spelling.constants, *in_equalities])
        times = 1 + self.changes.get(part, 0)
        is_usable = (
            all(_names(each) <= variables.keys() for each in (right, *guards))
            and _is_nir(left)
            and all(_names(arg).isdisjoint(bound) for _, args in instance.hints for arg in args)
            and len(variables) + sum(bool(float_lanes(each)) for each in subterms([left])) < MOST_COLUMNS
            and shape(left, {}) != shape(right, {})
            and (times == 1 or _count(left) <= _count(instance.left))
        )
        if not is_usable:
            return None
        changes = {in_left(each): before for each, before in self.changes.items() if each is not part}
        changes |= {in_left(each): times for each in subterms([spelling.left]) if each.name not in self.bound}
        made = evolve(
            instance,
            variables=tuple(variables.values()),
            left=left,
            right=right,
            guards=guards,
            constants=constants,
            uniform=now(instance.uniform),
            divergent=now(instance.divergent),
            hints=hints,
            steps=(),
        )
        return made, changes


@define(eq=False)
class _Substitution:
    variables: dict[str, Term]
    parts: dict[Term, Term]
    _done: dict[Term, Term] = field(factory=dict)

    def __call__(self, term: Term) -> Term:
        if term not in self._done:
            if other := self.parts.get(term) or (term.op == "input" and self.variables.get(term.name)):
                self._done[term] = self(other)
            else:
                args = tuple(map(self, term.args))
                self._done[term] = term if args == term.args else evolve(term, args=args)
        return self._done[term]


def size_of(function: Function) -> int:
    """Of its result, or of what it compares."""
    return function.result_sizes[0] if function.result_sizes[0] > 1 else function.parameters[0].size


def _renamed(spelling: Instance, number: int) -> Instance:
    """With variables that no rule can have."""
    names = {each.name: variable(f"{each.name}'{number}", each.size) for each in spelling.variables}
    rename = _Substitution(names, {})
    constants = frozenset(names[name].name for name in spelling.constants)
    left, right, *guards = map(rename, (spelling.left, spelling.right, *spelling.guards))
    return Instance(spelling.rule, tuple(names.values()), left, right, tuple(guards), constants)


def _names(term: Term, bound: dict[str, Term] | None = None) -> set[str]:
    """Its variables, with those that the bound ones stand for."""
    found = [each.name for each in subterms([term]) if each.op == "input"]
    for name in found if bound else ():  # the list grows as it is walked
        found += _names(bound[name]) - set(found) if bound and name in bound else ()
    return set(found)


def _count(term: Term) -> int:
    return len({each.name or each for each in subterms([term]) if each.op != "const"})


def _is_nir(root: Term) -> bool:
    return all(each.op in ("input", "const") or is_opcode(each) for each in subterms([root]))


def _key(instance: Instance) -> Hashable:
    """Equal for two that differ only in the names of their variables, as far as that is quick to see."""
    names = {each.name: str(number) for number, each in enumerate(subterms([instance.left])) if each.name}
    return shape(instance.left, names), shape(instance.right, names), frozenset(side_conditions(instance, names))
