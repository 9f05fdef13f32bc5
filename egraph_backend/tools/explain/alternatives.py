"""What the code would cost if one class had another of its nodes, and all the other choices stood."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from ...extract.chosen import Chosen
from ...extract.problem import UNCHOSEN, Option, Problem
from ...extract.solvers.area_flow import extract_tree


class Swap(NamedTuple):
    node: int  # its index in the class
    cost: float  # of the node, and of the classes that only it would need
    extra: float  # that, less what would no longer be needed
    added: Mapping[int, int]  # those classes, each with its node
    dropped: list[int]  # the classes whose nodes would no longer be needed


class Swaps:
    def __init__(self, chosen: Chosen, only: Mapping[int, Sequence[int]] = MappingProxyType({})) -> None:
        """`only` has, for some classes, the nodes to choose from if a swap adds that class."""
        self._chosen = chosen
        self._classes = classes = chosen.problem.classes
        self._order = {number: at for at, number in enumerate(chosen.needed)}
        self._users = Counter(child for number in chosen.needed for child in chosen.children(number))
        self._users.update(chosen.problem.roots)
        given = [[Option(0, ())] if number in self._order else nodes for number, nodes in enumerate(classes)]
        for number in only.keys() - self._order.keys():
            nodes = enumerate(classes[number])
            given[number] = [node if index in only[number] else node._replace(cost=math.inf) for index, node in nodes]
        self._cheapest = extract_tree(Problem(given, range(len(classes))))

    def of(self, number: int) -> Iterator[Swap]:
        """For a class of the chosen code. Left out are nodes that cannot be computed, or only from that class."""
        for index, node in enumerate(self._classes[number]):
            if index != self._chosen.selection[number] and (needs := self._needs(number, node)):
                added, users = needs
                cost = node.cost + sum(self._classes[each][at].cost for each, at in added.items())
                dropped = self._dropped(number, users)
                freed = sum(self._classes[each][self._chosen.selection[each]].cost for each in dropped)
                yield Swap(index, cost, cost - freed, added, dropped)

    def _needs(self, number: int, node: Option) -> tuple[dict[int, int], Counter[int]] | None:
        """The classes that it would add to the code, and the users that each class would gain."""
        added: dict[int, int] = {}
        wanted = list(node.children)
        for each in wanted:  # the list grows as it is walked
            if each not in self._order and each not in added:
                if self._cheapest[each] == UNCHOSEN:
                    return None
                added[each] = self._cheapest[each]
                wanted += self._classes[each][added[each]].children
        return None if self._depends_on(wanted, number) else (added, Counter(wanted))

    def _depends_on(self, classes: list[int], number: int) -> bool:
        pending, seen = list(classes), set()
        while pending:
            if (each := pending.pop()) not in seen and self._order.get(each, -1) >= self._order[number]:
                seen.add(each)
                pending += self._chosen.children(each)
        return number in seen

    def _dropped(self, number: int, gained: Counter[int]) -> list[int]:
        dropped = [number]
        for each in dropped:
            for child in self._chosen.children(each):
                gained[child] -= 1
                if not self._users[child] + gained[child]:
                    dropped.append(child)
        return dropped
