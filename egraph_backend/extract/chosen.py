"""The answer of an extraction: one node for each class that the skeleton needs."""

from attrs import Factory, frozen

from .choices.graph import Choice, ChoiceGraph
from .problem import Problem, Selection


@frozen(eq=False)
class Chosen:
    graph: ChoiceGraph
    problem: Problem
    selection: Selection
    needed: list[int] = Factory(lambda self: self.problem.needed(self.selection), takes_self=True)  # children first

    def choice(self, number: int) -> Choice:
        return self.graph.classes[number][self.selection[number]]

    def children(self, number: int) -> tuple[int, ...]:
        return self.graph.children[number][self.selection[number]]

    @property
    def cost(self) -> float:
        return sum(self.problem.classes[each][self.selection[each]].cost for each in self.needed)
