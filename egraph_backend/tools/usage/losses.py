"""What the code has instead, where a rule fired and was not chosen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from ...extract.choices.graph import Choice, ChoiceKind
from ...saturate.actions import RuleEffect
from ..explain.alternatives import Swap, Swaps
from ..lineage import Application
from .obstacles import out_of_budget
from .places import Places
from .records import Code, Loss

_MOST_PRICED = 12


class Losses:
    def __init__(self, places: Places) -> None:
        self._places, self._graph, self._chosen, self._lineage = places, places.graph, places.chosen, places.lineage
        self._classes: dict[int, list[int]] = defaultdict(list)  # by value: a class for each place
        for number, (value, _) in enumerate(self._chosen.graph.keys):
            if isinstance(value, int):
                self._classes[value].append(number)

    def narrowest(self, applications: Sequence[Application], most: int) -> list[Loss]:
        """`applications` are of one rule."""
        by_root = {each.binding[0]: each for each in reversed(applications)}
        tried = [by_root[root] for root in sorted(by_root)[:_MOST_PRICED]]
        made = [self._made(each) for each in tried]
        # Where the rule's value is wanted, it has to come from the rule.
        only = {
            number: nodes
            for each, terms in zip(tried, made, strict=True)
            for number in self._classes[each.binding[0]]
            if (nodes := self._nodes_from(each, terms, number))
        }
        swaps = Swaps(self._chosen, only)
        losses = (self._loss(each, terms, swaps, only) for each, terms in zip(tried, made, strict=True))
        return sorted(losses, key=lambda each: each.distance)[:most]

    def _loss(self, match: Application, made: set[int], swaps: Swaps, only: dict[int, list[int]]) -> Loss:
        root, places = match.binding[0], self._places
        line, text = places.line(root), places.value(root)
        if cause := self._no_news(match, made):
            return Loss(line, text, cause, self._in_the_code(root))
        own = {number for number in self._classes[root] if number in only}
        found = [
            (number, swap)
            for number in self._holders[root]
            for swap in swaps.of(number)
            if own & swap.added.keys() or self._is_from(match, made, number, self._node(number, swap))
        ]
        if found:
            number, swap = min(found, key=lambda each: each[1].extra)
            won = self._code(number, self._chosen.choice(number), swap.cost - swap.extra, swap, is_new=False)
            lost = self._code(number, self._node(number, swap), swap.cost, swap, is_new=True)
            cause = "other code is cheaper" if lost.cost > won.cost else "other code costs the same"
            return Loss(line, text, "the extractor missed this gain" if lost.cost < won.cost else cause, won, lost)
        if not self._holders[root]:
            return Loss(line, text, "the code does not need this value")
        return Loss(line, text, "what the rule gives cannot be computed where it is needed", self._in_the_code(root))

    def _in_the_code(self, value: int) -> Code | None:
        for number in self._holders[value][:1]:
            cost = self._chosen.problem.classes[number][self._chosen.selection[number]].cost
            return self._code(number, self._chosen.choice(number), cost, None, is_new=False)
        return None

    def _made(self, match: Application) -> set[int]:
        """The terms that the rule added to the class, and those that other rules made of them."""
        root, graph = match.binding[0], self._graph
        made = {term for term in self._places.terms[root] if graph.made_by[term] == match.action.name}
        for action, binding, result in self._places.saturated.rewrites if made else ():
            if graph.find(result) == root and made.intersection(self._lineage.matched(Application(action, binding))):
                made |= {result} if graph.made_by[result] == action.name else set()
        return made

    def _no_news(self, match: Application, made: set[int]) -> str:
        """Why the rule added nothing, if it did not."""
        root, graph, action = match.binding[0], self._graph, match.action
        if graph.value_of(root) is not None:
            return "the value is known to be a constant anyway"
        if action.effect is not RuleEffect.UNION:
            count = len(graph.nodes)
            tile = action.build(graph, match.binding)
            if any(node.function for node in graph.nodes[count:]):
                return out_of_budget(self._places)
            if tile == root:
                return "the two sides are known to be equal anyway"
            first = next((each.rule for each in self._chosen.graph.matches.of(root) if each.tile == tile), "")
            return f"`{first}` gives the same" if first not in ("", action.name) else ""
        if made:
            return ""
        if graph.find(action.build(graph, match.binding)) != root:  # type: ignore[arg-type]
            return out_of_budget(self._places)
        rewrites = [each for each in self._places.saturated.rewrites if graph.find(each.result) == root]
        if any(each.action.name == action.name for each in rewrites):
            return ""
        function = action.instance.right.function
        makers = [graph.made_by[term] for term in self._places.terms[root] if graph.nodes[term].function is function]
        other = next(filter(None, [*makers, *(each.action.name for each in rewrites)]), "")
        return f"`{other}` gives the same" if other else "the two sides are known to be equal anyway"

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        """By value: the chosen classes that compute it, or else those whose instruction covers it."""
        computing: dict[int, list[int]] = defaultdict(list)
        covering: dict[int, list[int]] = defaultdict(list)
        for number in self._chosen.needed:
            if isinstance(value := self._chosen.graph.keys[number][0], int):
                computing[value].append(number)
            for covered in dict.fromkeys(map(self._graph.find, self._lineage.ancestry(number).terms)):
                covering[covered].append(number)
        return covering | computing

    def _nodes_from(self, match: Application, made: set[int], number: int) -> list[int]:
        choices = enumerate(self._chosen.graph.classes[number])
        return [index for index, choice in choices if self._is_from(match, made, number, choice)]

    def _is_from(self, match: Application, made: set[int], number: int, choice: Choice) -> bool:
        return any(
            each.rule is match.rule or not made.isdisjoint(self._lineage.matched(each))
            for each in self._lineage.selected_by(number, choice)
        )

    def _node(self, number: int, swap: Swap) -> Choice:
        return self._chosen.graph.classes[number][swap.node]

    def _code(self, number: int, choice: Choice, cost: float, swap: Swap | None, is_new: bool) -> Code:
        """It spells out the operands that its cost covers."""
        dropped = {each: self._chosen.selection[each] for each in swap.dropped[1:]} if swap else {}
        spelled = swap.added if swap and is_new else dropped
        rules = (each.match.rule for each in self._outermost(number, choice, dict(spelled)) if each.match)
        return Code(self._places.notation.node(number, choice, spelled), next(filter(None, rules), ""), round(cost, 3))

    def _outermost(self, number: int, choice: Choice, spelled: dict[int, int]) -> Iterator[Choice]:
        """The node, and if that takes no instruction, what it is a view of."""
        yield choice
        is_view = choice.kind is ChoiceKind.VIEW and choice.operands[0].place
        if is_view and (below := self._chosen.graph.class_of(choice.operands[0])) in spelled:
            yield from self._outermost(below, self._chosen.graph.classes[below][spelled[below]], spelled)
