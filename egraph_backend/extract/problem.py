"""Extraction as a plain problem: pick a node for each class that the roots need, with no cycle, at least cost."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import field, frozen


class Option(NamedTuple):
    cost: float
    children: tuple[int, ...]  # classes, each once


class Label(NamedTuple):
    """What a node is, for a user's extractor."""

    opcode: str = ""  # of its instruction; or else "leaf", "view", "result", "join" or "address"
    unit: str = ""  # "valu" or "salu"; empty if it takes no instruction
    register_class: str = ""  # of its result: "vgpr", "sgpr", "mask" or "scc"; empty if there is no single one
    bits: int = 0  # of its result
    encoding: str = ""
    rule: str = ""  # that selected it; empty for an inner instruction of a rule's right side


class Node(Option):
    """It unpacks as its cost and its children, and has the attributes of a `Label` too."""

    opcode: str
    unit: str
    register_class: str
    bits: int
    encoding: str
    rule: str


Selection = list[int]  # for each class, the index of its node; UNCHOSEN where it has none
UNCHOSEN = -1


class Bounded(Selection):
    """A selection, with a cost that no other is below."""

    def __init__(self, selection: Selection, bound: float) -> None:
        super().__init__(selection)
        self.bound = bound


@frozen(eq=False, slots=False)
class Problem:
    classes: Sequence[Sequence[Option]]
    roots: Sequence[int]
    label: Callable[[int, int], Label] | None = field(default=None, repr=False)  # by class and index

    def labelled(self) -> "Problem":
        """A copy whose options are `Node`s."""

        def node(number: int, index: int, option: Option) -> Node:
            vars(made := Node(*option)).update((self.label(number, index) if self.label else Label())._asdict())
            return made

        numbered = enumerate(map(enumerate, self.classes))
        return Problem(tuple(tuple(node(n, *each) for each in options) for n, options in numbered), tuple(self.roots))

    @cached_property
    def components(self) -> list[list[int]]:
        """The strongly connected components that the roots reach, children first (Tarjan's, without recursion)."""
        finished = len(self.classes)
        order, lowest = [-1] * finished, [0] * finished
        components: list[list[int]] = []
        stack: list[int] = []
        count = 0
        path = [(-1, iter(self.roots))]
        while True:
            current, children = path[-1]
            for child in children:
                if order[child] < 0:
                    order[child] = lowest[child] = count
                    count += 1
                    stack.append(child)
                    path.append((child, iter([each for node in self.classes[child] for each in node[1]])))
                    break
                if current >= 0 and order[child] < lowest[current]:
                    lowest[current] = order[child]
            else:
                path.pop()
                if not path:
                    return components
                if lowest[current] == order[current]:
                    components.append([])
                    while order[current] != finished:
                        order[stack[-1]] = finished
                        components[-1].append(stack.pop())
                elif lowest[current] < lowest[parent := path[-1][0]]:
                    lowest[parent] = lowest[current]

    def needed(self, selection: Selection) -> list[int]:
        """The classes that the selection uses, children first. Raises ValueError if it is not a valid one."""
        state = [0] * len(self.classes)  # 1: being visited, 2: done
        needed: list[int] = []
        path = [(-1, iter(self.roots))]
        while path:
            for child in path[-1][1]:
                if state[child] == 1:
                    raise ValueError(f"class {child} is computed from itself")
                if not state[child]:
                    if not 0 <= selection[child] < len(self.classes[child]):
                        raise ValueError(f"class {child} is needed, but has no node chosen")
                    state[child] = 1
                    path.append((child, iter(self.classes[child][selection[child]][1])))
                    break
            else:
                if (done := path.pop()[0]) >= 0:
                    state[done] = 2
                    needed.append(done)
        return needed

    def is_solved_by(self, selection: Selection) -> bool:
        try:
            self.needed(selection)
        except ValueError:
            return False
        return True

    def cost(self, selection: Selection) -> float:
        """Each class is paid for once, however often it is used."""
        return sum(self.classes[each][selection[each]].cost for each in self.needed(selection))


Extractor = Callable[[Problem], Selection]
