"""Counts the small trees of instructions in a shader's chosen code."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...extract.choices.graph import ChoiceKind
from ...extract.chosen import Chosen
from ...lang.terms import Function, Term, subterms
from ...saturate.saturation import Saturated
from ...translate.uses import Place
from ..lineage import Application, Lineage
from .trees import VARIABLE_NAMES, Call, Number, Snippet, Tree, Variable, VariableFacts

_REGISTERS = (Place.VGPR, Place.SGPR, Place.MASK, Place.SCC)
_MOST_NUMBERS = 4
_SKELETON = -1  # as a user of a value


class _Pattern(NamedTuple):
    function: Function
    args: tuple["_Pattern | Number | int", ...]  # an int is a class


class _Selection(NamedTuple):
    """How a value is computed: the left side of the rule that selected it, with what was folded in."""

    pattern: _Pattern
    place: Place
    operands: tuple[int, ...]


def snippets(saturated: Saturated, chosen: Chosen, most_steps: int) -> Counter[tuple[int, Snippet]]:
    """Each with its number of steps. A step is one rule's worth of instructions, which is mostly one."""
    return Counter(_Miner(saturated, chosen).snippets(most_steps))


class _Miner:
    def __init__(self, saturated: Saturated, chosen: Chosen) -> None:
        self.graph, self.chosen = saturated.graph, chosen
        self.steps: dict[int, _Selection] = {}
        self.places: dict[int, Place] = {}  # where each value is first
        self.users: dict[int, set[int]] = defaultdict(set)
        lineage = Lineage(saturated, chosen)
        for number in chosen.needed:
            value, place = chosen.graph.keys[number]
            if not isinstance(value, int) or place not in _REGISTERS:
                continue
            self.places.setdefault(value, place)
            matches = lineage.selected_by(number, chosen.choice(number))
            if value not in self.steps and matches and self._is_computation(number, matches[0]):
                folded = {match.binding[0]: match for match in matches[1:] if match.binding[0] != value}
                pattern = self._pattern(matches[0], matches[0].action.instance.left, folded)
                assert isinstance(pattern, _Pattern)
                self.steps[value] = _Selection(pattern, place, tuple(dict.fromkeys(_classes(pattern))))
        self._find_users()

    def snippets(self, most_steps: int) -> Iterator[tuple[int, Snippet]]:
        for root in self.steps:
            windows: list[tuple[int, ...]] = [(root,)]
            for window in windows:  # the list grows as it is walked
                if snippet := self._snippet(window):
                    yield len(window), snippet
                if len(window) < most_steps:
                    for operand in (each for member in window for each in self.steps[member].operands):
                        wider = (root, *sorted({*window[1:], operand}))
                        if operand in self.steps and operand != root and wider not in windows:
                            windows.append(wider)

    def _is_computation(self, number: int, match: Application) -> bool:
        """Not a copy, a view of a register, or something that only marks a value."""
        functions = [term.function for term in subterms([match.action.instance.left]) if term.function]
        if not functions or any(each.undefined or "marker" in each.definition.traits for each in functions):
            return False
        choice = self.chosen.choice(number)
        is_nested = any(not isinstance(each.source, int) and each.place for each in choice.operands)
        return choice.kind is ChoiceKind.INSTRUCTION or is_nested

    def _pattern(self, match: Application, term: Term, folded: Mapping[int, Application]) -> _Pattern | Number | int:
        if term.function:
            return _Pattern(term.function, tuple(self._pattern(match, arg, folded) for arg in term.args))
        if term.op == "const":
            return Number(term.data, term.size)
        value = match.class_of(term)
        if (bits := self.graph.value_of(value)) is not None:
            return Number(bits, term.size)
        if inner := folded.get(value):
            rest = {key: each for key, each in folded.items() if key != value}
            return self._pattern(inner, inner.action.instance.left, rest)
        return value

    def _find_users(self) -> None:
        chosen = self.chosen
        owners: dict[int, set[int]] = defaultdict(set)  # by class: the values that it is a part of
        for root in chosen.problem.roots:
            owners[root].add(_SKELETON)
        for number in reversed(chosen.needed):
            value, owned_by = chosen.graph.keys[number][0], owners.pop(number)
            if isinstance(value, int):
                self.users[value] |= owned_by - {value}
                owned_by = {value}
            for child in chosen.children(number):
                owners[child] |= owned_by

    def _snippet(self, window: tuple[int, ...]) -> Snippet | None:
        graph, names = self.graph, dict[int, Variable]()
        shared: dict[Call, Place] = {}
        constants = set()

        def visit(node: _Pattern | Number | int, above: tuple[int, ...]) -> Tree:
            if isinstance(node, Number):
                constants.add(node)
                return node
            if isinstance(node, _Pattern):
                args = list(node.args)
                if "commutative" in node.function.definition.traits:
                    args[:2] = sorted(args[:2], key=rank)
                size = node.function.result_sizes[0]
                return Call(node.function.name, size, tuple([visit(arg, above) for arg in args]))
            if node in window and node not in above:
                tree = visit(self.steps[node].pattern, (*above, node))
                if isinstance(tree, Call) and above and not self.users[node] <= set(window):
                    shared[tree] = self.steps[node].place
                return tree
            name = VARIABLE_NAMES[len(names) % len(VARIABLE_NAMES)]
            return names.setdefault(node, Variable(name, graph.sizes[node]))

        def rank(node: _Pattern | Number | int) -> tuple[int, str]:
            if isinstance(node, int):
                return rank(self.steps[node].pattern) if node in window else (1 + graph.uniform[node], "")
            return (0, node.function.name) if isinstance(node, _Pattern) else (3, "")

        tree = visit(window[0], ())
        if not 0 < len(names) <= len(VARIABLE_NAMES) or len(constants) > _MOST_NUMBERS:
            return None
        assert isinstance(tree, Call)
        return Snippet(tree, self.steps[window[0]].place, tuple(map(self._operand, names)), tuple(shared.items()))

    def _operand(self, value: int) -> VariableFacts:
        graph = self.graph
        place = self.places.get(value, Place.SGPR if graph.uniform[value] else Place.VGPR)
        is_mask = graph.sizes[value] == 1 and place is not Place.SCC
        return VariableFacts(Place.MASK if is_mask else place, graph.bounds[value].zeros)


def _classes(node: _Pattern | Number | int) -> Iterator[int]:
    if isinstance(node, int):
        yield node
    elif isinstance(node, _Pattern):
        for arg in node.args:
            yield from _classes(arg)
