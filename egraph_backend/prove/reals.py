"""Proves a goal whose floats stand for real numbers.

A float keeps its bits, so that negation, packing and selection work as ever, and gains a real value. The bits of a
result are left open: only its value is computed.
"""

from collections.abc import Iterator
from itertools import combinations

from ..lang.primitives import is_float
from .bit_blasting import congruences
from .goals import Failure, Goal, Outcome, ProofContext
from .graph import GateGraph, float_magnitude, float_operands, gives_float, infinity, may_make_nan
from .smt import script
from .solver import Answer

# r: the result; a, b, c: the operands.
_RELATIONS = {
    "ieee_add": "(= {r} (+ {a} {b}))",
    "ieee_mul": "(= {r} (* {a} {b}))",
    "ieee_fma": "(= {r} (+ (* {a} {b}) {c}))",
    "ieee_div": "(or (= {b} 0.0) (= (* {r} {b}) {a}))",
    "ieee_convert": "(= {r} {a})",
    "ieee_min": "(= {r} (ite (< {a} {b}) {a} {b}))",
    "ieee_max": "(= {r} (ite (< {a} {b}) {b} {a}))",
    "ieee_eq": "(= (= {bits} #b1) (= {a} {b}))",
    "ieee_lt": "(= (= {bits} #b1) (< {a} {b}))",
    "ieee_floor": "(= {r} (to_real (to_int {a})))",
    "ieee_ceil": "(= {r} (- (to_real (to_int (- {a})))))",
    "ieee_trunc": "(= {r} (ite (< {a} 0.0) (- (to_real (to_int (- {a})))) (to_real (to_int {a}))))",
    "approx_rcp": "(or (= {a} 0.0) (= (* {r} {a}) 1.0))",
    "approx_sqrt": "(or (< {a} 0.0) (and (>= {r} 0.0) (= (* {r} {r}) {a})))",
    "approx_rsq": "(or (<= {a} 0.0) (and (> {r} 0.0) (= (* {r} {r} {a}) 1.0)))",
}


def over_reals(ctx: ProofContext, goal: Goal, work: int) -> Outcome:
    answer = ctx.solver.solve(_script(ctx.graph, goal), "ALL", work)
    if answer is Answer.UNSAT:
        return ["real arithmetic"]
    return Failure.NEEDS_WORK if answer is Answer.UNKNOWN else Failure.STUCK


def _script(graph: GateGraph, goal: Goal) -> str:
    operations = [node for node in graph.cone(goal.facts) if is_float(graph.gates[node].op)]
    floats = {arg for node in operations for arg in float_operands(graph.gates[node])}
    floats |= {node for node in operations if gives_float(graph.gates[node].op)}
    floats |= _choices(graph, floats)
    unknown = [node for node in operations if graph.gates[node].op not in _RELATIONS]
    facts = [*goal.facts, *congruences(graph, unknown)]
    for node in sorted(floats):
        if graph.value(node) is None:
            facts.append(graph.negation(graph.any_of([graph.is_nan(node), graph.is_inf(node)])))
    lines = [script(graph, facts, operations), *(f"(declare-const r{node} Real)" for node in sorted(floats))]
    relations = [*_values(graph, sorted(floats)), *_operations(graph, operations, unknown)]
    return "\n".join([*lines, *(f"(assert {relation})" for relation in relations)])


def _choices(graph: GateGraph, floats: set[int]) -> set[int]:
    """The constants that reach these floats through selects."""
    found, stack = set(), list(floats)
    while stack:
        gate = graph.gates[node := stack.pop()]
        if gate.op == "select":
            stack += gate.args[1:]
        elif gate.op == "const":
            found.add(node)
    return found


def _values(graph: GateGraph, floats: list[int]) -> Iterator[str]:
    def magnitude(node: int) -> str:
        return f"((_ extract {graph.size(node) - 2} 0) v{node})"

    def is_negative(node: int) -> str:
        return f"(bvslt v{node} (_ bv0 {graph.size(node)}))"

    for node in floats:
        size, bits = graph.size(node), graph.value(node)
        yield f"(= (= r{node} 0.0) (= {magnitude(node)} (_ bv0 {size - 1})))"
        yield f"(ite {is_negative(node)} (<= r{node} 0.0) (>= r{node} 0.0))"
        if bits is not None and bits & infinity(size) != infinity(size):
            value = float_magnitude(bits, size)
            yield f"(= (abs r{node}) (/ {value.numerator}.0 {value.denominator}.0))"
    for a, b in combinations(floats, 2):
        if graph.size(a) == graph.size(b):
            alike = f"(= r{a} (ite (= {is_negative(a)} {is_negative(b)}) r{b} (- r{b})))"
            yield f"(=> (= {magnitude(a)} {magnitude(b)}) {alike})"


def _operations(graph: GateGraph, operations: list[int], unknown: list[int]) -> Iterator[str]:
    gates = graph.gates
    for node in operations:
        if relation := _RELATIONS.get(gates[node].op):
            operands = {letter: f"r{arg}" for letter, arg in zip("abc", gates[node].args, strict=False)}
            yield relation.format(r=f"r{node}", bits=f"v{node}", **operands)
    functions = [node for node in unknown if may_make_nan(gates[node].op) and len(gates[node].args) == 1]
    for a, b in combinations(functions, 2):
        if gates[a].op == gates[b].op:
            yield f"(=> (= r{gates[a].args[0]} r{gates[b].args[0]}) (= r{a} r{b}))"
    conversions = [node for node in unknown if gates[node].op.startswith("ieee_from_")]
    for a, b in combinations(conversions, 2):
        if (gates[a].op, gates[a].args) == (gates[b].op, gates[b].args):
            yield f"(= r{a} r{b})"
