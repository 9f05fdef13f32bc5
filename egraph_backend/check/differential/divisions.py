"""Finds the divisions that Mesa has lowered (nir_lower_idiv), and knows the operands on which each step matters.

The quotient is estimated from a float's reciprocal, so no solver finds its way back from there to the divisor.
"""

from collections.abc import Sequence

from ...nir.shader import Alu
from .symbolic import Symbolic, SymbolicGraph
from .trace import Event

_RECIPROCAL = ("iadd", "f2u32", "fmul", "frcp", "u2f32")
# The estimate is two short only if the divisor nearly divides 2**32, and the dividend is past its last multiple.
_HARD_DIVISOR, _HARD_DIVIDEND = 0x29D295, 1567 * 0x29D295


def division_operands(event: Event) -> list[tuple[Event, int]]:
    """The dividend and the divisor, if it estimates a quotient."""
    if not isinstance(event.node, Alu) or event.node.opcode != "umul_high":
        return []
    for at in (0, 1):
        if divisor := _behind(event.sources[1 - at], _RECIPROCAL):
            return [(event.sources[at], event.node.sources[at].swizzle[0]), divisor]
    return []


def _behind(event: Event, opcodes: Sequence[str]) -> tuple[Event, int] | None:
    if not isinstance(event.node, Alu) or event.node.opcode != opcodes[0]:
        return None
    if len(opcodes) == 1:
        return event.sources[0], event.node.sources[0].swizzle[0]
    return next(filter(None, (_behind(each, opcodes[1:]) for each in event.sources)), None)


def division_cases(graph: SymbolicGraph, dividend: Symbolic, divisor: Symbolic) -> list[Symbolic]:
    """One takes the second correction. The others have quotients that corrections alone do not reach."""
    op = graph.apply

    def within(value: Symbolic, low: int, end: int) -> Symbolic:
        return op("ult", op("isub", value, low), end - low)

    is_small = op("iand", within(divisor, 3, 40), op("ine", op("iand", divisor, op("isub", divisor, 1)), 0))
    pairs = [
        (is_small, within(dividend, 200, 1 << 16)),
        (is_small, op("uge", dividend, 1 << 30)),
    ]
    return [_is_hard(graph, dividend, divisor), *(op("iand", *each) for each in pairs)]


def as_integers(graph: SymbolicGraph, dividend: Symbolic, divisor: Symbolic, value: int) -> tuple[Symbolic, Symbolic]:
    """An estimate that is as short as this one, and when that holds. The corrections then give the true quotient."""
    quotient = graph.apply("udiv", dividend, divisor)
    holds = _is_hard(graph, dividend, divisor) if quotient.value == value + 2 else graph.apply("ine", divisor, 0)
    return graph.apply("iadd", quotient, value - quotient.value), holds


def _is_hard(graph: SymbolicGraph, dividend: Symbolic, divisor: Symbolic) -> Symbolic:
    return graph.apply("iand", graph.apply("ieq", divisor, _HARD_DIVISOR), graph.apply("uge", dividend, _HARD_DIVIDEND))
