"""The rules that apply to one machine and float mode. Each is sized and compiled when a shader first needs it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache, lru_cache, partial
from itertools import count
from typing import NamedTuple

from ..lang.declarations import Rule
from ..lang.expressions import Apply, Name, Number, walk
from ..lang.instances import Instance, instance_at, instances, size_choices
from ..lang.library import Library
from ..lang.meanings import Meanings, SizeError
from ..lang.primitives import CONTEXTS, PLACEMENT
from ..lang.terms import Function, subterms
from ..machine.machine import Machine
from ..support.errors import Location
from .actions import Action, RuleEffect
from .bounds import Facts
from .freedoms import Freedoms
from .outlines import Need, needs_of
from .queries import Query, query_of
from .simplifier import Steps
from .spellings import Spellings, size_of

_Sizing = tuple[set[int], Callable[[], Action | None]]  # the sizes of a rule's variables, and its action at those


class IndexedRule(NamedTuple):
    position: int
    rule: Rule
    opcodes: frozenset[str]  # that an e-graph must hold before the rule can match


class RuleBook:
    def __init__(self, rules: Iterable[Rule], meanings: Meanings, machine: Machine, freedoms: Freedoms) -> None:
        self.meanings = meanings
        self.machine = machine
        self.facts = Facts(meanings)
        self.steps = Steps(meanings, self.facts)
        self.by_opcode: dict[str | None, list[IndexedRule]] = defaultdict(list)  # under None, those with no opcode
        self._sizings = cache(self._make_sizings)
        self.actions = cache(lambda rule: [(each.query, each) for each in self._actions(rule)])
        self.copies = cache(self._copies)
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

    def actions_at(self, rule: Rule, sizes: Set[int]) -> list[tuple[Query, Action]]:
        """At least those that can match where the operands of the rule's opcodes have only these sizes."""
        if not self.needs(rule):  # with a helper in the pattern, a variable may be of any size
            return self.actions(rule)
        found = (make() for needed, make in self._sizings(rule) if needed <= sizes)
        return [(each.query, each) for each in found if each]

    def only_optimizes(self, rule: Rule) -> bool:
        """Whether its text shows, with no sizing, that it neither lowers nor selects."""
        if rule.kind == "lower" or rule.lets:
            return False
        if isinstance(right := rule.right, Apply):
            definition = self.meanings.library.find(right.name, right.at)
            return bool(definition and definition.kind == "op") or right.name in CONTEXTS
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

    def _copies(self, size: int) -> list[Action]:
        """The rules whose left side is a bare variable: they move any value or constant to another place."""
        sizings = (sizing for each in self.by_opcode[None] for sizing in self._sizings(each.rule))
        actions = filter(None, (make() for needed, make in sizings if needed <= {size}))
        selecting = (each for each in actions if each.effect is RuleEffect.SELECT)
        return [each for each in selecting if (each.instance.left.op, each.instance.left.size) == ("input", size)]

    def _needs(self, rule: Rule) -> tuple[Need, ...]:
        """A user's rule need not have the text that its pattern has."""
        return () if rule in self.meanings.library.own_rules else needs_of(rule, self.meanings.library)

    def _opcodes_to_match(self, rule: Rule) -> Iterable[frozenset[str]]:
        """A user's rule may need others at each size. The text of a shipped one says enough, and sooner."""
        if rule not in self.meanings.library.own_rules:
            return [opcodes_on_left(rule, self.meanings.library)]
        lefts = (subterms([action.instance.left]) for action in self._actions(rule))
        return dict.fromkeys(frozenset(term.function.name for term in left if term.function) for left in lefts)

    def _actions(self, rule: Rule) -> list[Action]:
        return [action for _, make in self._sizings(rule) if (action := make())]

    def _make_sizings(self, rule: Rule) -> list[_Sizing]:
        """A user's rule does not wait: some mistakes show only when all sizes are tried."""
        if rule in self.meanings.library.own_rules:
            return [(set(), cache(partial(self._action, each))) for each in instances(rule, self.meanings)]
        return [
            ({sizes[name] for name in sizes if name.isidentifier()}, cache(partial(self._action_at, rule, sizes)))
            for sizes in size_choices(rule, self.meanings)
        ]

    def _action_at(self, rule: Rule, sizes: dict[str, int]) -> Action | None:
        try:
            instance = instance_at(rule, self.meanings, sizes)
        except SizeError:
            return None
        return self._action(instance) if instance else None

    def _action(self, instance: Instance) -> Action | None:
        definitions = [function.definition for function in instance.functions]
        is_there = all(each.name in self.machine.specs for each in definitions if each.kind == "instruction")
        return Action(instance, self.meanings, self.facts) if is_there and self.freedoms.allow(instance) else None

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
