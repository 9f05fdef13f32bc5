"""Writes a graph as SMT-LIB bit vectors."""

from collections.abc import Collection, Sequence

from ..lang.primitives import is_float
from ..lang.terms import Gate
from .graph import GateGraph

_SAME_SIZE = {
    "+": "bvadd", "-": "bvsub", "*": "bvmul", "&": "bvand", "|": "bvor", "^": "bvxor", "~": "bvnot",
    "/": "bvudiv", "%": "bvurem", "concat": "concat",
}  # fmt: skip
_TESTS = {"==": "=", "<": "bvult", "signed_lt": "bvslt"}
_SHIFTS = {"<<": "bvshl", ">>": "bvlshr", "signed_shr": "bvashr"}


def script(graph: GateGraph, facts: Sequence[int], free: Collection[int] = ()) -> str:
    """Asserts the facts. Node N is `vN`. Float operations, and the nodes in `free`, may have any value."""
    lines = [
        f"(declare-const v{node} (_ BitVec {gate.size}))"
        if gate.op == "input" or is_float(gate.op) or node in free
        else f"(define-fun v{node} () (_ BitVec {gate.size}) {_vector(graph, gate)})"
        for node, gate in graph.gates_under(facts)
    ]
    return "\n".join([*lines, *(f"(assert (= v{fact} #b1))" for fact in facts)])


def _number(value: int, size: int) -> str:
    return f"(_ bv{value & (1 << size) - 1} {size})"


def _extended(term: str, by: int, kind: str = "zero") -> str:
    return f"((_ {kind}_extend {by}) {term})" if by else term


def _extract(term: str, low: int, size: int) -> str:
    return f"((_ extract {low + size - 1} {low}) {term})"


def _vector(graph: GateGraph, gate: Gate) -> str:
    op, size, args, data = gate
    if op == "const":
        return _number(data, size)
    names = [f"v{arg}" for arg in args]
    a, operands = names[0], " ".join(names)
    if op in _SAME_SIZE:
        return f"({_SAME_SIZE[op]} {operands})"
    if op in _TESTS:
        return f"(ite ({_TESTS[op]} {operands}) #b1 #b0)"
    match op:
        case "select":
            return f"(ite (= {a} #b1) {names[1]} {names[2]})"
        case "slice":
            return _extract(a, data, size)
        case "<<" | ">>" | "signed_shr":
            wide = max(size, graph.size(args[1]))
            value = _extended(a, wide - size, "sign" if op == "signed_shr" else "zero")
            return _extract(f"({_SHIFTS[op]} {value} {_extended(names[1], wide - graph.size(args[1]))})", 0, size)
        case "mul_high" | "signed_mul_high":
            factors = (_extended(name, size, "zero" if op == "mul_high" else "sign") for name in names)
            return _extract(f"(bvmul {' '.join(factors)})", size, size)
        case "clz" | "ctz":
            width = size.bit_length()
            count = _number(size, width)
            for zeros in reversed(range(size)):
                bit = _extract(a, zeros if op == "ctz" else size - 1 - zeros, 1)
                count = f"(ite (= {bit} #b1) {_number(zeros, width)} {count})"
            return _extended(count, size - width)
    raise AssertionError(f"the simplifier leaves no `{op}`")
