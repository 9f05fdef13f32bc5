"""What a rule may take for granted of its floats, and when its two sides agree."""

from collections.abc import Iterator
from itertools import islice, product

from attrs import evolve

from ..lang.instances import float_lanes
from ..lang.meanings import Meanings
from ..lang.primitives import is_float
from ..lang.terms import Circuit, Function, Term, subterms
from .framing import Frame
from .graph import Graph, float_operands, gives_float

_MOST_READINGS = 64  # leaving one out only makes the claim harder


def assumptions(frame: Frame) -> Iterator[int]:
    graph = frame.graph
    for freedom, test in (("no_nan", graph.is_nan), ("no_inf", graph.is_inf)):
        if freedom in frame.instance.rule.freedoms:
            yield from (graph.negation(test(node)) for node in _floats(frame, frame.instance.left))


def agreement(frame: Frame) -> int:
    instance = frame.instance
    either_mode = "any_denormal" in instance.rule.freedoms and not frame.is_real
    readings = _in_either_mode(frame) if either_mode else [frame.value(instance.left)]
    return frame.graph.any_of([_agree(frame, left, frame.value(instance.right)) for left in readings])


def _agree(frame: Frame, left: int, right: int) -> int:
    graph, instance, freedoms = frame.graph, frame.instance, frame.instance.rule.freedoms
    arithmetic = _result_floats(instance.left)
    size = arithmetic or _result_floats(instance.right) or _sign_floats(instance.left) or _sign_floats(instance.right)
    if not size:
        return graph.equal(left, right)

    def ways(a: int, b: int) -> Iterator[int]:
        yield graph.equal(a, b)
        if arithmetic:
            yield graph.all_of([graph.is_nan(a), graph.is_nan(b)])
        if "any_denormal" in freedoms:
            a = graph.flushed(a)
            yield graph.equal(a, b)
        if "no_signed_zero" in freedoms:
            yield graph.all_of([graph.is_zero(a), graph.is_zero(b)])
        if frame.is_real:
            yield graph.node("ieee_eq", 1, a, b)

    pairs = zip(_halves(graph, left, size), _halves(graph, right, size), strict=True)
    return graph.all_of([graph.any_of(list(ways(a, b))) for a, b in pairs])


def _in_either_mode(frame: Frame) -> list[int]:
    """The values of the left side, if each of its operations may flush or not."""
    own = frame.meanings
    modes = [
        Meanings(own.library, evolve(own.settings, flush32=flush32, flush16=flush16), own.settings_read)
        for flush32, flush16 in product((False, True), repeat=2)
    ]
    readings: dict[Term, list[int]] = {}
    for term in subterms([frame.instance.left]):
        readings[term] = [frame.value(term)]
        if term.function:
            functions = [mode.function(term.function.name, [arg.size for arg in term.args]) for mode in modes]
            operands = islice(product(*(readings[arg] for arg in term.args)), _MOST_READINGS)
            values = [frame.within(each, each.results[term.data], args) for args in operands for each in functions]
            readings[term] = list(dict.fromkeys([*readings[term], *values]))[:_MOST_READINGS]
    return readings[frame.instance.left]


def _floats(frame: Frame, root: Term) -> Iterator[int]:
    """The float operands and results of each operation; not those inside its meaning, which it may discard."""
    graph = frame.graph
    for term in subterms([root]):
        size = _result_floats(term) or _sign_floats(term)
        if size:
            yield from _halves(graph, frame.value(term), size)
        args = list(map(frame.value, term.args))
        if term.function and (operands := graph.inline(_float_parameters(term.function), args)):
            yield from operands
        elif term.function and size and not _reads_integers(term.function):
            # A meaning in bit operations alone is taken to read floats like those that it gives.
            yield from (half for arg in args if graph.size(arg) == term.size for half in _halves(graph, arg, size))
        elif is_float(term.op):
            yield from float_operands(graph.steps[frame.value(term)])


def _halves(graph: Graph, node: int, size: int) -> list[int]:
    return [graph.bits(node, low, size) for low in range(0, graph.size(node), size)]


def _float_parameters(function: Function) -> Circuit:
    """The floats that the meaning reads from its parameters, through bit operations alone."""
    circuit = function.circuit
    moved, computed = set(range(circuit.inputs)), set[int]()
    found = []
    for at, step in enumerate(circuit.steps):
        if not moved.isdisjoint(step.args):
            moved.add(at)
        if is_float(step.op) or not computed.isdisjoint(step.args):
            computed.add(at)
        found += [arg for arg in float_operands(step) if arg in moved and arg not in computed]
    return circuit._replace(outputs=tuple(found))


def _result_floats(term: Term) -> int:
    """Like `float_lanes`, for the primitives of a lemma too."""
    return term.size if gives_float(term.op) else float_lanes(term)


def _sign_floats(term: Term) -> int:
    """If the term only changes signs, the size of its floats."""
    if not term.function or "sign" not in term.function.definition.traits:
        return 0
    return term.size // 2 if term.function.results[0].op == "concat" else term.size


def _reads_integers(function: Function) -> bool:
    return any(step.op.startswith("ieee_from_") for step in function.circuit.steps)
