"""Proves a goal in integer arithmetic."""

from enum import Enum, auto

from .goals import Progress, ProofContext
from .int_encoding import IntEncoding
from .solver import Answer


class Products(Enum):
    """What z3 is told of a product of unknowns."""

    BOUNDED = auto()
    MULTIPLIED = auto()  # also each comparison, times each factor
    EXACT = auto()


class Integers:
    def __init__(self, ctx: ProofContext, int_encoding: IntEncoding, products: Products) -> None:
        self._ctx, self._translation = ctx, int_encoding
        self._script = int_encoding.script(products is not Products.EXACT, products is Products.MULTIPLIED)
        self.methods = ["integers" if products is Products.BOUNDED else "nonlinear integers"]

    def attempt(self, work: int) -> Progress:
        answer = self._ctx.solver.solve(self._script, "ALL", work // 2)
        if isinstance(answer, Answer):
            return Progress.PROVED if answer is Answer.UNSAT else Progress.NEEDS_WORK
        self._ctx.try_as_counterexample(self._translation.inputs(answer))
        return Progress.STUCK
