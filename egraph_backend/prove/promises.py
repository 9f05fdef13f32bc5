"""The claim of a rule that selects an approximate opcode: its code is as accurate as NIR promises."""

from collections.abc import Iterator

from ..lang.meanings import Meanings
from ..lang.terms import Term
from .encoder import RuleEncoder

_ROUNDED = ("ieee_add", "ieee_mul", "ieee_fma")


def promise_of(encoder: RuleEncoder) -> str | None:
    """The helper that the right side must meet, if the rule has instructions for a bare opcode that names one."""
    instance, left = encoder.instance, encoder.instance.left
    selects = any(function.definition.kind == "instruction" for function in instance.functions)
    if not (left.function and selects) or encoder.is_real or any(arg.op != "input" for arg in left.args):
        return None
    return next(map(str, left.function.definition.traits.get("promises", ())), None)


def accuracies(encoder: RuleEncoder) -> Iterator[int]:
    """What verify/accuracy.defs assumes of each approximation on the right side."""
    for node, (op, _, args, _) in encoder.graph.gates_under([encoder.value(encoder.instance.right)]):
        if op.startswith("approx_"):
            yield _holds(encoder, encoder.meanings, op.replace("approx_", "accuracy_of_"), [*args, node])


def roundings(encoder: RuleEncoder, operation: Term) -> Iterator[int]:
    """For a range: what verify/rounding.defs says of the arithmetic in the operation, and in the ends of its range."""
    graph, meanings = encoder.graph, encoder.meanings
    own = graph.cone([encoder.value(operation)])
    under_claim = graph.gates_under([encoder.value(encoder.instance.left)])
    gates = [(node, gate) for node, gate in under_claim if gate.op in _ROUNDED]
    for node, gate in gates:
        name = gate.op.removeprefix("ieee_")
        yield _holds(encoder, meanings, f"known_of_{name}", [*gate.args, node])
        for end, other in gates if node in own else ():
            if end not in own and (other.op, other.size, other.data) == (gate.op, gate.size, gate.data):
                yield _holds(encoder, meanings, f"order_of_{name}", [*gate.args, node, *other.args, end])
                yield _holds(encoder, meanings, f"order_of_{name}", [*other.args, end, *gate.args, node])


def is_kept(encoder: RuleEncoder, promise: str) -> int:
    instance, modes = encoder.instance, [encoder.meanings]
    if "any_denormal" in instance.rule.freedoms:
        modes = [encoder.with_flush(flush, flush) for flush in (False, True)]
    operands = [*map(encoder.value, instance.left.args), encoder.value(instance.right)]
    return encoder.graph.any_of([_holds(encoder, mode, promise, operands) for mode in modes])


def _holds(encoder: RuleEncoder, meanings: Meanings, name: str, operands: list[int]) -> int:
    function = meanings.function(name, list(map(encoder.graph.size, operands)))
    return encoder.within(function, function.results[0], operands)
