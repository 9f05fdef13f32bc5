"""The rules that apply to one machine and float mode. Each is sized and compiled when a shader first needs it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cache, cached_property, lru_cache
from itertools import count
from typing import NamedTuple

from ..lang.declarations import Rule
from ..lang.expressions import Apply, Name, Number, walk
from ..lang.instances import instances
from ..lang.library import Library
from ..lang.meanings import Meanings
from ..lang.primitives import PLACEMENT
from ..lang.terms import Function, subterms
from ..machine.machine import Machine
from ..support.errors import Location
from .actions import Action, RuleEffect
from .bounds import Facts
from .freedoms import Freedoms
from .outlines import Need, needs_of
from .queries import Query, query_of
from .spellings import Spellings, size_of


class IndexedRule(NamedTuple):
    position: int
    rule: Rule
    opcodes: frozenset[str]  # that an e-graph must hold before the rule can match


class RuleBook:
    def __init__(self, rules: Iterable[Rule], meanings: Meanings, machine: Machine, freedoms: Freedoms) -> None:
        self.meanings = meanings
        self.machine = machine
        self.facts = Facts(meanings)
        self.by_opcode: dict[str | None, list[IndexedRule]] = defaultdict(list)  # under None, those with no opcode
        self._actions = cache(lambda rule: list(self._make_actions(rule)))
        self.actions = cache(lambda rule: [(query_of(each.instance), each) for each in self._actions(rule)])
        self.needs = cache(self._needs)
        self.freedoms = freedoms
        self.respelled_rules: list[Rule] = []  # a user's
        self._spellings = Spellings(meanings.library.rules, meanings)
        self._respelled = cache(self._respell)
        self._positions = count()
        for rule in rules:
            if rule.kind in ("rule", "lower"):
                self.add(rule)

    def add(self, rule: Rule) -> None:
        position = next(self._positions)
        if rule.kind == "rule" and rule in self.meanings.library.own_rules:
            self.respelled_rules.append(rule)
        for opcodes in self._opcodes_to_match(rule):
            for opcode in opcodes or [None]:
                self.by_opcode[opcode].append(IndexedRule(position, rule, opcodes))

    @cached_property
    def copies(self) -> dict[int, list[Action]]:
        """By size, the rules whose left side is a bare variable: they move any value or constant to another place."""
        found = defaultdict(list)
        for action in (action for each in self.by_opcode[None] for action in self._actions(each.rule)):
            if action.effect is RuleEffect.SELECT and action.instance.left.op == "input":
                found[action.instance.left.size].append(action)
        return found

    def only_optimizes(self, rule: Rule) -> bool:
        """Whether its text shows, with no sizing, that it neither lowers nor selects."""
        if rule.kind == "lower" or rule.lets:
            return False
        if isinstance(right := rule.right, Apply):
            definition = self.meanings.library.find(right.name, right.at)
            return bool(definition and definition.kind == "op")
        return isinstance(right, Number) or (isinstance(right, Name) and right.name not in PLACEMENT)

    def other_spellings(self, rule: Rule, functions: Set[Function]) -> Iterator[tuple[Query, Action]]:
        """Of a user's rule, at the sizes where one may match an e-graph with these functions."""
        present = {(each.name, size_of(each)) for each in functions}
        for action in self._actions(rule) if rule in self.respelled_rules else ():
            if self._spellings.may_match(action.instance, present):
                yield from self._respelled(action)

    def selects_scalar(self, opcode: str, size: int) -> bool:
        """Whether some rule for just this opcode leaves a result of this size in SGPRs."""
        rules = (
            each.rule
            for each in self.by_opcode.get(opcode, ())
            if len(each.opcodes) == 1 and not each.rule.is_exploring
        )
        return any(
            each.is_scalar and each.instance.left.size == size for rule in rules for _, each in self.actions(rule)
        )

    def _needs(self, rule: Rule) -> tuple[Need, ...]:
        """A user's rule need not have the text that its pattern has."""
        return () if rule in self.meanings.library.own_rules else needs_of(rule, self.meanings.library)

    def _opcodes_to_match(self, rule: Rule) -> Iterable[frozenset[str]]:
        """A user's rule may need others at each size. The text of a shipped one says enough, and sooner."""
        if rule not in self.meanings.library.own_rules:
            return [opcodes_on_left(rule, self.meanings.library)]
        lefts = (subterms([action.instance.left]) for action in self._actions(rule))
        return dict.fromkeys(frozenset(term.function.name for term in left if term.function) for left in lefts)

    def _make_actions(self, rule: Rule) -> Iterator[Action]:
        for instance in instances(rule, self.meanings):
            definitions = [function.definition for function in instance.functions]
            is_there = all(each.name in self.machine.specs for each in definitions if each.kind == "instruction")
            if is_there and self.freedoms.allow(instance):
                yield Action(instance, self.meanings, self.facts)

    def _respell(self, action: Action) -> list[tuple[Query, Action]]:
        others = self._spellings.of(action.instance)[1:]
        return [(query_of(each), Action(each, self.meanings, self.facts)) for each in others]


@lru_cache(maxsize=4096)
def opcodes_on_left(rule: Rule, library: Library) -> frozenset[str]:
    return frozenset(_opcodes(rule.called_on_left, rule.at, library))


def _opcodes(called: Iterable[str], at: Location, library: Library) -> Iterator[str]:
    for name in called:
        if definition := library.find(name, at):
            if definition.kind != "def":
                yield name
            elif isinstance(body := definition.body.result, Apply) and body.name != "select":
                yield from _opcodes((each.name for each in walk(body) if isinstance(each, Apply)), body.at, library)
