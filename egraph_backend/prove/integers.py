"""Proves a goal in integer arithmetic."""

from enum import Enum, auto

from .goals import Progress, Workspace
from .solver import Answer
from .translation import Translation


class Products(Enum):
    """What z3 is told of a product of unknowns."""

    BOUNDED = auto()
    MULTIPLIED = auto()  # also each comparison, times each factor
    EXACT = auto()


class Integers:
    def __init__(self, workspace: Workspace, translation: Translation, products: Products) -> None:
        self._workspace, self._translation = workspace, translation
        self._script = translation.script(products is not Products.EXACT, products is Products.MULTIPLIED)
        self.methods = ["integers" if products is Products.BOUNDED else "nonlinear integers"]

    def attempt(self, work: int) -> Progress:
        answer = self._workspace.solver.solve(self._script, "ALL", work // 2)
        if isinstance(answer, Answer):
            return Progress.PROVED if answer is Answer.IMPOSSIBLE else Progress.NEEDS_WORK
        self._workspace.try_as_counterexample(self._translation.inputs(answer))
        return Progress.STUCK
