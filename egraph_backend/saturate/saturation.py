"""Applies the rules to an e-graph, a round at a time, until nothing changes or a budget is spent."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from attrs import define, field, frozen

from ..lang.terms import Function
from ..support.temporary import temporary_folder
from .actions import Action, Binding, RuleEffect
from .cases import Shapes
from .freedoms import withheld_by
from .graph import EGraph
from .matcher import Matcher
from .queries import Query
from .rule_filter import RuleFilter
from .rulebook import IndexedRule, RuleBook
from .simplifier import Simplifier

# Lowering and selection go on past the budget, but must end even if a user's `lower` rule never would.
_MOST_ROUNDS = 64
_MOST_LOWERED_GROWTH = 64


class Stop(Enum):
    SATURATED = "saturated"
    ROUNDS = "round limit"
    TERMS = "term limit"
    MEMBERS = "class limit"


@frozen
class Budget:
    """Counts, not clocks, so that the output is the same on any machine."""

    rounds: int = 5
    growth: float = 3.0  # terms, as a multiple of the shader's own
    spare_terms: int = 400  # on top of that, for small shaders
    # Terms in one class. Where x = (x + k) - k, sums regroup without end, and matches grow with the cube of this.
    members: int = 12
    exploring: int = 100  # the most terms that a shader may have for the `explore` rules to run
    spare_rounds: int = 0  # on top of `rounds`, where they do


class Rewrite(NamedTuple):
    action: Action
    binding: Binding
    result: int


@define(eq=False)
class Saturated:
    graph: EGraph
    book: RuleBook
    stop: Stop = Stop.SATURATED
    rounds: int = 0
    rewrites: list[Rewrite] = field(factory=list)  # the unions that were made
    # By class: the matches of the rules that select or offer. Their guards are decided when they are looked at.
    candidates: dict[int, list[tuple[list[Action], Binding]]] = field(factory=lambda: defaultdict(list))
    withheld: dict[str, set[int]] = field(factory=dict)  # by freedom: the classes that a rule with it may not touch
    range_critical: set[int] = field(factory=set)  # a contraction could take these out of a range that is counted on
    # Every match, as the index of its query and then its binding; and by query, the actions that it serves.
    matches: set[tuple[int, ...]] = field(factory=set)
    actions: list[list[Action]] = field(factory=list)

    def grants(self, action: Action, binding: Binding) -> bool:
        """Whether a match may take the float freedoms that its rule assumes."""
        classes = action.float_classes(binding)
        if self.would_leave_range(action, classes):
            return False
        return all(self.withheld.get(freedom, set()).isdisjoint(classes) for freedom in action.freedoms)

    def would_leave_range(self, action: Action, classes: list[int]) -> bool:
        """An instruction for a single operation contracts nothing."""
        contracts = "real_arithmetic" in action.freedoms and (action.effect is RuleEffect.OFFER or len(classes) > 1)
        return contracts and not self.range_critical.isdisjoint(classes)


def saturate(graph: EGraph, book: RuleBook, budget: Budget) -> Saturated:
    with temporary_folder() as folder:
        return _Runner(Saturated(graph, book), Matcher(graph, folder), budget).run()


class _Runner:
    def __init__(self, result: Saturated, matcher: Matcher, budget: Budget) -> None:
        self.result, self.graph, self.matcher, self.budget = result, result.graph, matcher, budget
        self.term_limit = int(len(self.graph.nodes) * budget.growth) + budget.spare_terms
        self.optimizing = budget.rounds > 0
        self.exploring = len(self.graph.nodes) <= budget.exploring
        self.round_limit = budget.rounds + budget.spare_rounds * self.exploring
        self.shapes: Shapes | None = None  # as this round began
        self.hit_class_limit = False
        self.functions: set[Function] = set()
        self.operand_sizes: dict[str, set[int]] = defaultdict(set)  # of those, by opcode
        self.scanned = 0
        self.filter = RuleFilter(self.graph)
        self.unsized: set[IndexedRule] = set()  # until the e-graph has what their text needs
        self.admitted: set[Action] = set()
        self.waiting: list[tuple[Query, Action]] = []  # until the e-graph has their edges
        self.query_numbers: dict[Query, int] = {}
        self.eager: list[list[Action]] = []  # by query: the actions that change the graph
        self.lazy: list[list[Action]] = []
        self.simplifying: list[list[Action]] = []
        self.recurring: list[tuple[int, ...]] = []  # their matches, each of which may give more in any round
        self.searched: set[tuple[object, ...]] = set()  # each with what lay below it then
        self.essential: set[int] = set()  # the queries with an eager action that no budget holds back
        self.seen: set[tuple[int, ...]] = set()
        self.refused: dict[tuple[int, ...], None] = {}
        self.unrelated: dict[tuple[int, ...], None] = {}  # any union may relate two classes
        self.matches: list[tuple[int, ...]] = []
        self.derived: list[tuple[list[int], list[int]]] = []  # float operations that were matched, and made from them
        self.rounded_otherwise: list[tuple[int, int]] = []  # values, and what real arithmetic offers for them

    def run(self) -> Saturated:
        result = self.result
        if not self.optimizing:
            result.stop = Stop.ROUNDS
        while self.matcher.is_behind and result.rounds < _MOST_ROUNDS:
            if self.optimizing and result.rounds >= self.round_limit:
                self.optimizing, result.stop = False, Stop.ROUNDS
            if len(self.graph.nodes) > self.term_limit * _MOST_LOWERED_GROWTH:
                break
            self._load_rules()
            new = sorted(set(self.matcher.new_matches()) - self.seen)
            self.seen.update(new)
            self.matches += [match for match in new if self.lazy[match[0]]]
            self.recurring += [match for match in new if self.simplifying[match[0]]]
            self.shapes = Shapes(self.graph, result.book.steps.has) if self.exploring and self.optimizing else None
            self._simplify()
            self._apply(self._worth_retrying() + new)
            self.graph.refresh()
            self.graph.ranges.start_over()
            result.rounds += 1
        if self.hit_class_limit and result.stop is Stop.SATURATED:
            result.stop = Stop.MEMBERS
        find = self.graph.classes().__getitem__
        for query, *binding in dict.fromkeys((match[0], *map(find, match[1:])) for match in self.matches):
            result.candidates[binding[0]].append((self.lazy[query], binding))
        result.withheld, result.range_critical = self._withheld(), set(self._leaving_their_ranges())
        result.matches = self.seen
        result.actions = [a + b + c for a, b, c in zip(self.simplifying, self.eager, self.lazy, strict=True)]
        return result

    def _load_rules(self) -> None:
        """Gives egglog only the queries that could match by now: each costs it more to load than to run."""
        self.filter.update()
        self._admit_rules()
        waiting, self.waiting = self.waiting, []
        for query, action in waiting:
            if not all(edge in self.filter for edge in query.edges):
                self.waiting.append((query, action))
            elif self.optimizing or action.is_essential:
                self._load(query, action)

    def _admit_rules(self) -> None:
        """Queues the rules whose opcodes the e-graph now holds."""
        book = self.result.book
        new = {node.function for node in self.graph.nodes[self.scanned :] if node.function} - self.functions
        self.scanned = len(self.graph.nodes)
        self.functions |= new
        for function in new:
            self.operand_sizes[function.name].update(each.size for each in function.parameters)
        names = set(self.operand_sizes)
        indexed = (each for name in {function.name for function in new} for each in book.by_opcode.get(name, ()))
        self.unsized |= {
            each for each in indexed if each.opcodes <= names and (self.exploring or not each.rule.is_exploring)
        }
        rules = [each for each in self.unsized if all(map(self.filter.has, book.needs(each.rule)))]
        self.unsized.difference_update(rules)
        rules = [each for each in sorted(rules) if self.optimizing or not book.only_optimizes(each.rule)]
        pairs = [pair for each in rules for pair in book.actions_at(each.rule, self._sizes_taken(each.opcodes))]
        for rule in book.respelled_rules if new else ():
            pairs += book.other_spellings(rule, self.functions) if self.exploring or not rule.is_exploring else ()
        for query, action in pairs:
            wanted = action not in self.admitted and (self.optimizing or action.is_essential)
            if wanted and self.functions.issuperset(query.functions):
                self.admitted.add(action)
                self.waiting.append((query, action))

    def _sizes_taken(self, opcodes: frozenset[str]) -> set[int]:
        return {size for opcode in opcodes for size in self.operand_sizes[opcode]}

    def _load(self, query: Query, action: Action) -> None:
        index = self.query_numbers.setdefault(query, len(self.query_numbers))
        if index == len(self.eager):
            self.matcher.add_query(query)
            self.eager.append([])
            self.lazy.append([])
            self.simplifying.append([])
        if action.simplifies:
            self.simplifying[index].append(action)
        elif action.effect is RuleEffect.UNION or action.adds_terms:
            self.eager[index].append(action)
            if action.is_essential:
                self.essential.add(index)
        if action.effect is not RuleEffect.UNION:
            self.lazy[index].append(action)

    def _simplify(self) -> None:
        """The unions come last, as a simplifier counts on the classes staying as they are."""
        if not (self.optimizing and self.recurring):
            return
        graph, found = self.graph, []
        steps = self.result.book.steps
        shapes = self.shapes or Shapes(graph, steps.has)
        simplifier = Simplifier(shapes, steps)
        self.recurring = list(dict.fromkeys((query, *map(graph.find, rest)) for query, *rest in self.recurring))
        for query, *binding in self.recurring:
            for action in self.simplifying[query] if len(graph.nodes) <= self.term_limit else ():
                search = action, *binding[1:], *map(shapes.digests.get, binding[1:])
                if (
                    search not in self.searched
                    and self._may_optimize(action, binding)
                    and action.allows(graph, binding)
                ):
                    self.searched.add(search)
                    found.append(Rewrite(action, binding, simplifier.run(action.simplified, binding, action.name)))
        self.result.rewrites += [each for each in found if graph.union(each.binding[0], each.result)]

    def _apply(self, matches: list[tuple[int, ...]]) -> None:
        graph, find = self.graph, self.graph.find
        for match in matches:
            if not (actions := self.eager[match[0]]):
                continue
            if self.optimizing and len(graph.nodes) > self.term_limit:
                self.optimizing, self.result.stop = False, Stop.TERMS
            if not (self.optimizing or match[0] in self.essential):
                continue
            binding = list(map(find, match[1:]))
            for action in actions:
                if (action.is_essential or self._may_optimize(action, binding)) and action.allows(graph, binding):
                    self._fire(action, binding)
                    binding = [find(column) for column in binding]
                elif any(name == "related" for name, _ in action.instance.hints):
                    self.unrelated[match] = None
                elif action.instance.guards:
                    self.refused[match] = None

    def _worth_retrying(self) -> list[tuple[int, ...]]:
        """The matches that failed a guard, and may pass it with what is known by now."""
        tightened, self.graph.tightened = self.graph.tightened, set()
        again = [match for match in self.refused if not tightened.isdisjoint(match[2:])] if tightened else []
        for match in again:
            del self.refused[match]
        again, self.unrelated = again + list(self.unrelated), {}
        return again

    def _may_optimize(self, action: Action, binding: Binding) -> bool:
        if not (self.optimizing and action.adds_terms):
            return self.optimizing
        if self.graph.members[binding[0]] >= self.budget.members:
            self.hit_class_limit = True
            return False
        return not (
            action.instance.rule.is_exploring and self.shapes and self.shapes.is_detour(binding[0], binding[1:])
        )

    def _fire(self, action: Action, binding: Binding) -> None:
        graph = self.graph
        built = action.build(graph, binding)
        if graph.flags and action.builds_floats:
            self.derived.append((action.float_classes(binding), action.float_operations(graph, binding)))
        if action.effect is RuleEffect.UNION and isinstance(built, int) and graph.union(binding[0], built):
            self.result.rewrites.append(Rewrite(action, binding, built))
        elif "real_arithmetic" in action.freedoms and isinstance(built, int) and action.builds_floats:
            self.rounded_otherwise.append((binding[0], built))

    def _withheld(self) -> dict[str, set[int]]:
        """Flags pass from the operations that a rule matched to those that it made."""
        find = self.graph.find
        made_from: dict[int, list[int]] = defaultdict(list)
        for matched, made in self.derived:
            for term in matched:
                made_from[find(term)] += made
        withheld: dict[str, set[int]] = defaultdict(set)
        pending = [(freedom, term) for term, flags in self.graph.flags.items() for freedom in withheld_by(flags)]
        while pending:
            freedom, term = pending.pop()
            if (term := find(term)) not in withheld[freedom]:
                withheld[freedom].add(term)
                pending += [(freedom, made) for made in made_from.get(term, ())]
        return dict(withheld)

    def _leaving_their_ranges(self) -> Iterator[int]:
        """Values that a contraction could take out of a range that some rule counts on, as to just below zero."""
        graph, ranges = self.graph, self.graph.ranges
        for candidates in self.result.candidates.values() if self.rounded_otherwise else ():
            for actions, binding in candidates:
                for action in actions:
                    if action.floats_asked:
                        action.allows(graph, binding)
        trusted = set(ranges.behind_trusted()) if ranges.trusted else set()
        for term, offered in self.rounded_otherwise:
            value = graph.find(term)
            if value in trusted and not ranges.of(offered).lies_within(ranges.of(value), graph.sizes[value]):
                yield value
