"""Goals, and the interface of the tactics that prove them."""

from collections.abc import Callable, Mapping
from enum import Enum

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
        inputs = self.graph.inputs[: self.tester.claim.circuit.inputs]  # a tactic may add more
        if witness := self.tester.confirm([values.get(node, 0) for node in inputs]):
            raise Refuted(witness)


@frozen
class Goal:
    """Booleans that are unsatisfiable together if the claim holds: the premises, then the negated conclusion."""

    facts: tuple[int, ...]

    def compared(self, graph: GateGraph) -> tuple[int, ...] | None:
        """If the conclusion is an equality, its two sides."""
        negated = graph.gates[self.facts[-1]]
        return (
            graph.gates[negated.args[0]].args if negated.op == "~" and graph.gates[negated.args[0]].op == "==" else None
        )


class Failure(Enum):
    NEEDS_WORK = "z3 ran out of its resource limit"
    STUCK = "no limit would do"


Outcome = list[str] | Failure  # on success, the names of the methods that proved the goal
# It takes a resource limit for z3, and may be called again with a higher one. A counterexample raises Refuted.
Tactic = Callable[[int], Outcome]
