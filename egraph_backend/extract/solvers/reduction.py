"""Shrinks a problem and splits it into independent parts, without changing its optimum."""

from collections.abc import Iterable, Mapping, Sequence

from attrs import frozen

from ..problem import UNCHOSEN, Option, Problem, Selection
from .area_flow import extract_tree

_MOST_PASSES = 6

# By class, the nodes that are still in question, by their index in the problem as it was given.
Nodes = dict[int, dict[int, Option]]


@frozen(eq=False)
class Subproblem:
    """A problem of its own, and what its classes and nodes are in the whole."""

    problem: Problem
    classes: Sequence[int]
    nodes: Sequence[Sequence[int]]

    @staticmethod
    def of(nodes: Mapping[int, Mapping[int, Option]], roots: Iterable[int]) -> "Subproblem":
        numbers = {each: number for number, each in enumerate(nodes)}
        classes = [
            [Option(cost, tuple([numbers[child] for child in children])) for cost, children in options.values()]
            for options in nodes.values()
        ]
        return Subproblem(
            Problem(classes, [numbers[each] for each in roots]), list(nodes), [[*n] for n in nodes.values()]
        )

    def copy_back(self, own: Selection, whole: Selection) -> None:
        for each in self.problem.needed(own):
            whole[self.classes[each]] = self.nodes[each][own[each]]


@frozen(eq=False)
class Reduced:
    """Any solutions of the parts, together with `decided`, are a solution of the whole."""

    decided: Selection
    cost: float  # of what is decided
    parts: Sequence[Subproblem]


def reduce(problem: Problem) -> Reduced:
    """The problem must have a solution."""
    feasible = extract_tree(problem)
    nodes: Nodes = {
        current: {
            index: node
            for index, node in enumerate(problem.classes[current])
            if all(child != current and feasible[child] != UNCHOSEN for child in node.children)
        }
        for component in problem.components
        for current in component
    }
    decided, required = [UNCHOSEN] * len(problem.classes), dict.fromkeys(problem.roots)
    for _ in range(_MOST_PASSES):
        size = _size(nodes)
        nodes = _simplified(nodes, required, decided)
        if _size(nodes) == size:
            break
    cost, parts = 0.0, []
    for group in _connected(nodes):
        if len(group) == 1 and group[0] in required:
            decided[group[0]], node = min(nodes[group[0]].items(), key=lambda item: item[1].cost)
            cost += node.cost
        elif roots := [each for each in group if each in required]:
            parts.append(Subproblem.of({each: nodes[each] for each in group}, roots))
    return Reduced(decided, cost, parts)


def _size(nodes: Nodes) -> int:
    return sum(1 + len(node.children) for options in nodes.values() for node in options.values())


def _simplified(nodes: Nodes, required: dict[int, None], decided: Selection) -> Nodes:
    """A node need not mention a child that is free, nor one that is paid for anyway and cannot lead back to it."""
    part = Subproblem.of(nodes, required)
    components = [[part.classes[each] for each in component] for component in part.problem.components]
    for component in reversed(components):
        members, pending = set(component), [each for each in component if each in required]
        while pending:
            first, *others = nodes[pending.pop()].values()
            for child in first.children:
                if child not in required and all(child in node.children for node in others):
                    required[child] = None
                    pending += members & {child}
    simple: Nodes = {}
    given: set[int] = set()
    for component in components:
        for current in component:
            options = {
                index: Option(cost, tuple([child for child in children if child not in given]))
                for index, (cost, children) in nodes[current].items()
            }
            simple[current] = options = _undominated(options)
            if list(options.values()) == [Option(0, ())]:
                (decided[current],) = options
                given.add(current)
        given.update(each for each in component if each in required)
    return simple


def _undominated(options: dict[int, Option]) -> dict[int, Option]:
    kept: dict[int, Option] = {}
    for index, node in sorted(options.items(), key=lambda item: (item[1].cost, len(item[1].children))):
        children = set(node.children)
        if not any(children.issuperset(other.children) for other in kept.values()):
            kept[index] = node
    return kept


def neighbours(classes: Mapping[int, Iterable[Option]]) -> dict[int, list[int]]:
    """The children and the users of each class."""
    found: dict[int, list[int]] = {each: [] for each in classes}
    for current, options in classes.items():
        for child in dict.fromkeys(child for node in options for child in node.children):
            found[current].append(child)
            found[child].append(current)
    return found


def _connected(nodes: Nodes) -> Iterable[list[int]]:
    unseen = neighbours({each: options.values() for each, options in nodes.items()})
    for start in nodes:
        group, pending = [], [start]
        while pending:
            if (current := pending.pop()) in unseen:
                group.append(current)
                pending += unseen.pop(current)
        if group:
            yield group
