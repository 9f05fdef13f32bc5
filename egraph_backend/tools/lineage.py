"""Which rules a chosen node rests on. egglog gives no explanations, so they are pieced together afterwards.

The rewrites that merged terms into a class link those terms into a tree, whose root is the oldest. A node rests on the
rule that selected it, on the rewrites between that root and each term that the rule matched, and then on whatever those
rewrites matched in their turn.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..extract.choices.graph import Choice, ChoiceKind
from ..extract.choices.matches import Match
from ..extract.chosen import Chosen
from ..lang.declarations import Rule
from ..lang.terms import Term
from ..saturate.actions import Action, Binding, Tile
from ..saturate.graph import ENode
from ..saturate.saturation import Saturated

_MOST_FOLDED = 4  # modifiers and views, one inside the other


class Application(NamedTuple):
    action: Action
    binding: Binding

    @property
    def rule(self) -> Rule:
        return self.action.instance.rule

    def class_of(self, variable: Term) -> int:
        return self.binding[1 + [each.name for each in self.action.instance.variables].index(variable.name)]


class Ancestry(NamedTuple):
    rules: list[Rule]  # the one that selected the node comes first
    terms: list[int]  # all that they matched


class Lineage:
    def __init__(self, saturated: Saturated, chosen: Chosen) -> None:
        self.graph = graph = saturated.graph
        self._saturated = saturated
        self._chosen = chosen
        self._terms: dict[ENode, int] = {}
        # Terms that have become congruent are one term here: the oldest.
        self.oldest = [
            self._terms.setdefault(graph.canonical(function, args), term) if function else term
            for term, (function, args) in enumerate(graph.nodes)
        ]
        self._rewrites = [Application(each.action, each.binding) for each in saturated.rewrites]
        self._results: dict[str, list[tuple[int, int]]] = defaultdict(list)  # by rule: (new term, its rewrite)
        self._links: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by term: (other term, rewrite)
        for index, (action, _, result) in enumerate(saturated.rewrites):
            made = self._results[action.name]
            if graph.made_by[result] == action.name and (not made or made[-1][0] < result):
                made.append((result, index))
            if matched := self.matched(self._rewrites[index]):
                self._links[matched[-1]].append((self.oldest[result], index))
                self._links[self.oldest[result]].append((matched[-1], index))
        self._upward = self._root_trees()
        self._asked: dict[int, list[int]] = defaultdict(list)  # by class: the terms that the skeleton wants of it
        for use, number in chosen.graph.roots.items():
            self._asked[number].append(self.oldest[use.value])

    def rules_in_code(self) -> list[tuple[Rule, int]]:
        """Each rule with each value that it had a part in."""
        found: dict[tuple[Rule, int], None] = {}
        seen: set[int] = set()
        for number in self._chosen.needed:
            for match in self._behind(number, seen):
                found[match.rule, self.graph.find(match.binding[0])] = None
        return list(found)

    def ancestry(self, number: int) -> Ancestry:
        matches = list(self._behind(number, set()))
        terms = (term for match in matches for term in self.matched(match))
        return Ancestry(list(dict.fromkeys(match.rule for match in matches)), list(dict.fromkeys(terms)))

    def selected_by(self, number: int, choice: Choice) -> list[Application]:
        """The rule that gave a node of this class, then those that were folded into it as modifiers or views."""
        tile = choice.match.tile if choice.match else self._chosen.graph.keys[number][0]
        matches = [choice.match] if choice.match else []
        if choice.kind is not ChoiceKind.LEAF:
            matches += self._folded(tile, choice, _MOST_FOLDED) or []
        return [found for match in matches if (found := self._match(match))]

    def matched(self, match: Application) -> list[int]:
        """The terms under the opcodes of a left side, its root last."""
        found: list[int] = []

        def visit(pattern: Term) -> int | None:
            if pattern.op == "input":
                return match.class_of(pattern)
            if not pattern.function:
                return self.graph.constants.get((pattern.data, pattern.size))
            args = [arg for each in pattern.args if (arg := visit(each)) is not None]
            if len(args) < len(pattern.args):
                return None
            if (term := self._terms.get(self.graph.canonical(pattern.function, args))) is not None:
                found.append(term)
            return term

        return [] if visit(match.action.instance.left) is None else found

    def _behind(self, number: int, seen: set[int]) -> Iterator[Application]:
        """`seen` has the rewrites that are not wanted again."""
        matches = self.selected_by(number, self._chosen.choice(number))
        asked = self._asked.get(number, [])
        yield from matches
        pending = [*(term for match in matches for term in self.matched(match)), *asked]
        for term in pending:  # the list grows as it is walked
            written = () if term in asked else self.graph.written[term]
            ways_up = (index for each in (term, *written) for index in self._to_root(self.oldest[each]))
            for index in (*self._maker(term), *ways_up):
                if index not in seen:
                    seen.add(index)
                    pending += self.matched(self._rewrites[index])
                    yield self._rewrites[index]

    def _to_root(self, term: int) -> Iterator[int]:
        while term in self._upward:
            term, index = self._upward[term]
            yield index

    def _maker(self, term: int) -> list[int]:
        """A rewrite makes the root of its right side last."""
        results = self._results.get(self.graph.made_by[term], [])
        return [index for _, index in results[bisect_left(results, (term, 0)) :][:1]]

    def _root_trees(self) -> dict[int, tuple[int, int]]:
        """For each term, the next one toward the root and the rewrite between them. A constant is a root too."""
        upward: dict[int, tuple[int, int]] = {}
        reached: set[int] = set()
        for root in sorted(self._links, key=lambda term: (self.graph.nodes[term].function is not None, term)):
            tree = [] if root in reached else [root]
            reached.add(root)
            for term in tree:
                for other, index in self._links[term]:
                    if other not in reached:
                        reached.add(other)
                        upward[other] = term, index
                        tree.append(other)
        return upward

    def _folded(self, tile: Tile | int, choice: Choice, depth: int) -> list[Match] | None:
        """The ways that lead from the operands of a recipe to what the node really reads. None if there are none."""
        if any(form.source == tile for form in choice.operands):
            return []
        if not isinstance(tile, int):
            if tile.function and tile.op == "instruction" and not _is_the_node(tile, choice):
                return [] if choice.kind is ChoiceKind.RESULT else None
            parts = [self._folded(arg, choice, depth) for arg in tile.args]
            return None if None in parts else [match for part in parts for match in part or ()]
        if self.graph.value_of(tile) is not None:
            return []
        for match in self._chosen.graph.matches.of(tile) if depth else ():
            if (inner := self._folded(match.tile, choice, depth - 1)) is not None:
                return [match, *inner]
        return None

    def _match(self, match: Match) -> Application | None:
        if not match.rule:
            return None
        value = match.binding[0]
        offered = (each for actions, binding in self._saturated.candidates.get(value, ()) for each in actions
                   if binding is match.binding)  # fmt: skip
        for actions in (offered, self._saturated.book.copies(self.graph.sizes[value])):
            for action in actions:
                if action.name == match.rule:
                    return Application(action, match.binding)
        return None


def _is_the_node(tile: Tile, choice: Choice) -> bool:
    return bool(
        tile.function and choice.kind is ChoiceKind.INSTRUCTION and choice.priced[0][0].spec.name == tile.function.name
    )
