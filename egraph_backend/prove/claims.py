"""What one instance of a rule claims, as a circuit: where `given` is true, so is `goal`."""

from collections.abc import Iterator
from functools import cached_property

from attrs import field, frozen

from ..lang.instances import Instance
from ..lang.meanings import Meanings
from ..lang.primitives import is_float
from ..lang.terms import Circuit, Term, subterms
from .encoder import RuleEncoder
from .freedoms import agreement, assumptions
from .graph import GateGraph
from .promises import accuracies, is_kept, promise_of, roundings


@frozen(slots=False, cache_hash=True)
class Claim:
    """The circuit's outputs are `given`, `goal`, whether the right side is undefined, and the value of each of `shown`.

    The claim is for any NaN that a float primitive may make, and for any function in place of an approximate one that
    has what verify/approximations.defs assumes.
    """

    circuit: Circuit
    real: bool = False  # its floats stand for real numbers
    steps: tuple["Claim", ...] = ()  # if the rule has `have` clauses: claims that together imply this one
    names: tuple[str, ...] = field(default=(), eq=False)  # of the inputs
    shown: tuple[Term, ...] = field(default=(), eq=False, repr=False)

    @cached_property
    def has_floats(self) -> bool:
        return any(is_float(gate.op) for gate in self.circuit.gates)

    def vacuity(self) -> "Claim":
        """The claim that `given` is never true, so that the rule can never fire."""
        graph = GateGraph(self.circuit.input_sizes)
        given = graph.inline(self.circuit, graph.inputs)[0]
        return Claim(graph.circuit([given, graph.const(0, 1)]), self.real)


def claim_of(instance: Instance, meanings: Meanings) -> Claim:
    encoder = RuleEncoder(instance, meanings)
    graph, sides = encoder.graph, (instance.left, instance.right)
    shown = tuple(term for term in subterms(sides) if term.op not in ("input", "const") or term in sides)
    values = list(map(encoder.value, shown))
    promise = promise_of(encoder)
    guards = [*map(encoder.value, instance.guards), *(accuracies(encoder) if promise else ())]
    if instance.rule.is_range and instance.left.function:
        guards += roundings(encoder, instance.left.args[0])
    given = graph.all_of([*guards, *assumptions(encoder), graph.negation(encoder.undefined(instance.left))])
    undefined = encoder.undefined(instance.right)
    agrees = is_kept(encoder, promise) if promise else agreement(encoder)
    goal = graph.all_of([graph.negation(undefined), agrees])
    circuit, names = graph.circuit([given, goal, undefined, *values]), tuple(encoder.names)
    steps = tuple(_steps(encoder, given, agrees)) if instance.steps else ()
    return Claim(circuit, encoder.is_real, steps, names, shown)


def _steps(encoder: RuleEncoder, given: int, agrees: int) -> Iterator[Claim]:
    """Each `have` follows from those before it. After it, the `let`s that it names are abstracted to free inputs."""
    graph = encoder.graph
    opaque: dict[int, int] = {}
    known: list[int] = []

    def claim(goal: int) -> Claim:
        *facts, premise, goal = graph.substitute([*known, given, goal], opaque)
        wanted = set(graph.cone([goal]))
        for fact in reversed(facts):  # a fact about values that the goal does not reach only slows z3
            subjects = set(graph.cone([fact])).intersection(opaque.values())
            if not subjects or subjects & wanted:
                premise, wanted = graph.apply("&", premise, fact), wanted | subjects
        return Claim(graph.circuit([premise, goal]), encoder.is_real)

    yield claim(graph.negation(encoder.undefined(encoder.instance.right)))
    for step in encoder.instance.steps:
        yield claim(encoder.value(step.condition))
        known.append(encoder.value(step.condition))
        for node in map(encoder.value, step.subjects):
            if node not in opaque and graph.gates[node].args:
                opaque[node] = graph.input(graph.size(node))
    yield claim(agrees)
