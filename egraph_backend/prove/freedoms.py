"""What a rule may assume of its floats, and when its two sides agree."""

from collections.abc import Iterator
from itertools import islice, product

from ..lang.instances import float_lanes
from ..lang.primitives import is_float
from ..lang.terms import Circuit, Function, Term, subterms
from .encoder import RuleEncoder
from .graph import GateGraph, float_operands, gives_float

_MOST_VALUES = 64  # leaving one out only makes the claim harder


def assumptions(encoder: RuleEncoder) -> Iterator[int]:
    graph = encoder.graph
    for freedom, test in (("no_nan", graph.is_nan), ("no_inf", graph.is_inf)):
        if freedom in encoder.instance.rule.freedoms:
            yield from (graph.negation(test(node)) for node in _floats(encoder, encoder.instance.left))


def agreement(encoder: RuleEncoder) -> int:
    instance = encoder.instance
    either_mode = "any_denormal" in instance.rule.freedoms and not encoder.is_real
    values_of = _in_either_mode(encoder) if either_mode else [encoder.value(instance.left)]
    return encoder.graph.any_of([_agree(encoder, left, encoder.value(instance.right)) for left in values_of])


def _agree(encoder: RuleEncoder, left: int, right: int) -> int:
    graph, instance, freedoms = encoder.graph, encoder.instance, encoder.instance.rule.freedoms
    arithmetic = _result_floats(instance.left)
    size = arithmetic or _result_floats(instance.right) or _sign_floats(instance.left) or _sign_floats(instance.right)
    if not size:
        return graph.equal(left, right)

    def equalities(a: int, b: int) -> Iterator[int]:
        yield graph.equal(a, b)
        if arithmetic:
            yield graph.all_of([graph.is_nan(a), graph.is_nan(b)])
        if "any_denormal" in freedoms:
            a = graph.flushed(a)
            yield graph.equal(a, b)
        if "no_signed_zero" in freedoms:
            yield graph.all_of([graph.is_zero(a), graph.is_zero(b)])
        if encoder.is_real:
            yield graph.node("ieee_eq", 1, a, b)

    pairs = zip(_halves(graph, left, size), _halves(graph, right, size), strict=True)
    return graph.all_of([graph.any_of(list(equalities(a, b))) for a, b in pairs])


def _in_either_mode(encoder: RuleEncoder) -> list[int]:
    """The values of the left side, if each of its operations may flush or not."""
    modes = [encoder.with_flush(*flushes) for flushes in product((False, True), repeat=2)]
    values_of: dict[Term, list[int]] = {}
    for term in subterms([encoder.instance.left]):
        values_of[term] = [encoder.value(term)]
        if term.function:
            functions = [mode.function(term.function.name, [arg.size for arg in term.args]) for mode in modes]
            operands = islice(product(*(values_of[arg] for arg in term.args)), _MOST_VALUES)
            values = [encoder.within(each, each.results[term.data], args) for args in operands for each in functions]
            values_of[term] = list(dict.fromkeys([*values_of[term], *values]))[:_MOST_VALUES]
    return values_of[encoder.instance.left]


def _floats(encoder: RuleEncoder, root: Term) -> Iterator[int]:
    """The float operands and results of each operation; not those inside its meaning, which it may discard."""
    graph = encoder.graph
    for term in subterms([root]):
        size = _result_floats(term) or _sign_floats(term)
        if size:
            yield from _halves(graph, encoder.value(term), size)
        args = list(map(encoder.value, term.args))
        if term.function and (operands := graph.inline(_float_parameters(term.function), args)):
            yield from operands
        elif term.function and size and not _reads_integers(term.function):
            # A meaning in bit operations alone is taken to read floats like those that it gives.
            yield from (half for arg in args if graph.size(arg) == term.size for half in _halves(graph, arg, size))
        elif is_float(term.op):
            yield from float_operands(graph.gates[encoder.value(term)])


def _halves(graph: GateGraph, node: int, size: int) -> list[int]:
    return [graph.bits(node, low, size) for low in range(0, graph.size(node), size)]


def _float_parameters(function: Function) -> Circuit:
    """The floats that the meaning reads from its parameters, through bit operations alone."""
    circuit = function.circuit
    moved, computed = set(range(circuit.inputs)), set[int]()
    found = []
    for at, gate in enumerate(circuit.gates):
        if not moved.isdisjoint(gate.args):
            moved.add(at)
        if is_float(gate.op) or not computed.isdisjoint(gate.args):
            computed.add(at)
        found += [arg for arg in float_operands(gate) if arg in moved and arg not in computed]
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
    return any(gate.op.startswith("ieee_from_") for gate in function.circuit.gates)
