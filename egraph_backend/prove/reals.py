"""Proves a goal whose floats stand for real numbers.

A float keeps its bits, so that negation, packing and selection work as ever, and gains a real value. The bits of a
result are left open: only its value is computed.
"""

from collections.abc import Iterator
from itertools import combinations

from ..lang.primitives import is_float
from .bit_blasting import congruences
from .goals import Goal, Progress, ProofContext
from .graph import float_magnitude, float_operands, gives_float, infinity, may_make_nan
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


class Reals:
    methods = ["real arithmetic"]  # noqa: RUF012

    def __init__(self, ctx: ProofContext, goal: Goal) -> None:
        self._ctx, self._graph, self._goal = ctx, ctx.graph, goal

    def attempt(self, work: int) -> Progress:
        answer = self._ctx.solver.solve(self._script(), "ALL", work)
        if isinstance(answer, Answer):
            return Progress.PROVED if answer is Answer.UNSAT else Progress.NEEDS_WORK
        return Progress.STUCK

    def _script(self) -> str:
        graph = self._graph
        operations = [node for node in graph.cone(self._goal.facts) if is_float(graph.gates[node].op)]
        floats = {arg for node in operations for arg in float_operands(graph.gates[node])}
        floats |= {node for node in operations if gives_float(graph.gates[node].op)}
        floats |= self._choices(floats)
        unknown = [node for node in operations if graph.gates[node].op not in _RELATIONS]
        facts = [*self._goal.facts, *congruences(graph, unknown)]
        for node in sorted(floats):
            if graph.value(node) is None:
                facts.append(graph.negation(graph.any_of([graph.is_nan(node), graph.is_inf(node)])))
        lines = [script(graph, facts, operations), *(f"(declare-const r{node} Real)" for node in sorted(floats))]
        relations = [*self._values(sorted(floats)), *self._operations(operations, unknown)]
        return "\n".join([*lines, *(f"(assert {relation})" for relation in relations)])

    def _choices(self, floats: set[int]) -> set[int]:
        """The constants that a float may be by way of selects."""
        found, stack = set(), list(floats)
        while stack:
            gate = self._graph.gates[node := stack.pop()]
            if gate.op == "select":
                stack += gate.args[1:]
            elif gate.op == "const":
                found.add(node)
        return found

    def _values(self, floats: list[int]) -> Iterator[str]:
        graph = self._graph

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

    def _operations(self, operations: list[int], unknown: list[int]) -> Iterator[str]:
        gates = self._graph.gates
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
