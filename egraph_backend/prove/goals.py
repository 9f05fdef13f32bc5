"""What the strategies work on, and what they have in common."""

from collections.abc import Mapping
from enum import Enum
from typing import Protocol

from attrs import frozen

from .graph import GateGraph
from .simplifier import Simplifier
from .solver import Solver
from .testing import Tester, Witness


class Refuted(Exception):
    def __init__(self, witness: Witness) -> None:
        super().__init__(witness)
        self.witness = witness


@frozen(eq=False)
class ProofContext:
    """What all the goals of one claim share."""

    graph: Simplifier
    solver: Solver
    tester: Tester
    use_lemmas: bool

    def try_as_counterexample(self, values: Mapping[int, int]) -> None:
        """A solver's model may rest on an abstraction. It counts only if the claim, evaluated, is false there."""
        inputs = self.graph.inputs[: self.tester.claim.circuit.inputs]  # a strategy may add more
        if witness := self.tester.confirm([values.get(node, 0) for node in inputs]):
            raise Refuted(witness)


@frozen
class Goal:
    """Booleans that cannot all be true, if the claim holds: what is given, and last the negation of what follows."""

    facts: tuple[int, ...]

    def compared(self, graph: GateGraph) -> tuple[int, ...] | None:
        """If what follows is that two words are equal, those words."""
        denial = graph.gates[self.facts[-1]]
        return graph.gates[denial.args[0]].args if denial.op == "~" and graph.gates[denial.args[0]].op == "==" else None


class Progress(Enum):
    PROVED = "proved"
    NEEDS_WORK = "needs more work"
    STUCK = "no amount of work will do"


class Tactic(Protocol):
    def attempt(self, work: int) -> Progress:
        """Raises Refuted on finding a counterexample. It may be called again, with more work."""

    @property
    def methods(self) -> list[str]:
        """How it proved the goal."""
