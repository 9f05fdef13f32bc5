"""The classes that a node needs, however its descendants are chosen.

An integer program that knows only of children has a weak relaxation: two half-chosen nodes that reach one class by
different ways pay for only half of it.
"""

from collections.abc import Iterator

from ..problem import Option, Problem


def shared_needs(problem: Problem) -> Iterator[tuple[int, list[int], int]]:
    """A class, two or more of its nodes, and a class that each of them needs. Every class must be computable."""
    order = [each for component in problem.components for each in component]
    needs = _needs(problem, order)
    for current in order:
        groups: list[tuple[int, list[int]]] = []  # a set of classes, and just the nodes that need them
        seen = 0
        for index, node in enumerate(problem.classes[current]):
            own = _of_node(node, needs)
            split = [part for bits, nodes in groups for part in ((bits & own, [*nodes, index]), (bits & ~own, nodes))]
            groups = [(bits, nodes) for bits, nodes in (*split, (own & ~seen, [index])) if bits]
            seen |= own
        for bits, nodes in groups:
            while bits and len(nodes) > 1:
                needed = order[bits.bit_length() - 1]
                yield current, nodes, needed
                bits &= ~needs[needed]  # these follow from it


def _needs(problem: Problem, order: list[int]) -> dict[int, int]:
    """For each class, itself and what all of its nodes need: a bit for each place in `order`."""
    places = {each: place for place, each in enumerate(order)}
    needs = dict.fromkeys(order, -1)  # on a cycle this falls to the greatest fixed point
    for component in problem.components:
        changed = True
        while changed:
            changed = False
            for current in reversed(component):
                common = -1
                for node in problem.classes[current]:
                    common &= _of_node(node, needs)
                common |= 1 << places[current]
                changed |= common != needs[current] and len(component) > 1
                needs[current] = common
    return needs


def _of_node(node: Option, needs: dict[int, int]) -> int:
    bits = 0
    for child in node.children:
        bits |= needs[child]
    return bits
