"""The rules that apply to one machine and float mode. Each is sized and compiled when a shader first needs it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from attrs import define, field

from ..lang.declarations import Rule
from ..lang.expressions import Apply, walk
from ..lang.instances import instances
from ..lang.meanings import Meanings
from ..machine.machine import Machine
from .actions import Action, RuleEffect
from .bounds import Facts
from .freedoms import Freedoms
from .queries import Query, query_of


@define(eq=False)
class IndexedRule:
    """A rule, with the opcodes that a graph must hold before it can match."""

    rule: Rule
    index: int
    opcodes: frozenset[str]
    actions: list[tuple[Query, Action]] | None = field(default=None, repr=False)


class RuleBook:
    def __init__(self, rules: Iterable[Rule], meanings: Meanings, machine: Machine, freedoms: Freedoms) -> None:
        self.meanings = meanings
        self.machine = machine
        self.facts = Facts(meanings)
        self.by_opcode: dict[str, list[IndexedRule]] = defaultdict(list)
        self._freedoms = freedoms
        self._copies: list[Rule] = []
        self._copy_actions: dict[int, list[Action]] | None = None
        for index, rule in enumerate(rules):
            if rule.kind != "fact":
                entry = IndexedRule(rule, index, frozenset(self._opcodes(rule.called_on_left)))
                for opcode in entry.opcodes:
                    self.by_opcode[opcode].append(entry)
                if not entry.opcodes:
                    self._copies.append(rule)

    def actions(self, entry: IndexedRule) -> list[tuple[Query, Action]]:
        if entry.actions is None:
            entry.actions = [(query_of(action.instance), action) for action in self._actions(entry.rule)]
        return entry.actions

    def copies(self, size: int) -> list[Action]:
        """The rules whose left side is a bare variable: they move any value, or any constant, to another place."""
        if self._copy_actions is None:
            found = defaultdict(list)
            for action in (action for rule in self._copies for action in self._actions(rule)):
                if action.effect is RuleEffect.SELECT and action.instance.left.op == "input":
                    found[action.instance.left.size].append(action)
            self._copy_actions = dict(found)
        return self._copy_actions.get(size, [])

    def _actions(self, rule: Rule) -> Iterator[Action]:
        for instance in instances(rule, self.meanings):
            definitions = [function.definition for function in instance.functions]
            is_there = all(each.name in self.machine.specs for each in definitions if each.kind == "instruction")
            if is_there and self._freedoms.allow(instance):
                yield Action(instance, self.meanings, self.facts)

    def _opcodes(self, called: Iterable[str]) -> Iterator[str]:
        for name in called:
            if definition := self.meanings.library.definitions.get(name):
                if definition.kind != "def":
                    yield name
                elif (body := definition.body.result) and isinstance(body, Apply) and body.name != "select":
                    yield from self._opcodes(each.name for each in walk(body) if isinstance(each, Apply))
