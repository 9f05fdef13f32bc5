"""Symbolic values for concolic execution: NIR operations on a run's inputs, each with its value in that run."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from operator import or_

import numpy as np
from attrs import define, field

from ...interpret.arithmetic import operator_circuit
from ...interpret.state import ones
from ...lang.lane_integers import Lanes
from ...lang.lanes import LanesFunction, compile_lanes
from ...lang.meanings import Settings
from ...lang.primitives import is_float
from ...lang.scalar import ScalarFunction, compile_scalar
from ...lang.terms import Circuit, Gate

_UNDEFINED = "undefined "
_FLOAT_COST = 5


@define(eq=False)
class Function:
    opcode: str  # of the NIR; or empty, for the meaning of a machine instruction or for a single gate
    circuit: Circuit
    size: int
    on_integers: ScalarFunction
    on_lanes: LanesFunction
    has_floats: bool


@cache
def _function(settings: Settings, opcode: str, sizes: tuple[int, ...]) -> Function:
    circuit = operator_circuit(settings, opcode.removeprefix(_UNDEFINED), sizes)
    if opcode.startswith(_UNDEFINED):
        return function_of(circuit._replace(outputs=circuit.outputs[1:]))
    return function_of(circuit, opcode)


@cache
def _gate(op: str, size: int, data: int, sizes: tuple[int, ...]) -> Function:
    return function_of(Circuit.of_gate(Gate(op, size, (), data), sizes))


def function_of(circuit: Circuit, opcode: str = "") -> Function:
    """Of its first output."""
    size, has_floats = circuit.gates[circuit.outputs[0]].size, any(is_float(each.op) for each in circuit.gates)
    return Function(opcode, circuit, size, compile_scalar(circuit), compile_lanes(circuit), has_floats)


@define(eq=False)
class Symbolic:
    size: int
    value: int
    inputs: int = 0  # a bit for each that it depends on
    float_inputs: int = 0  # those on which it depends through a float operation
    function: Function | None = None
    operands: Sequence["Symbolic"] = ()
    number: int = 0  # higher than its operands'


@define(eq=False)
class SymbolicGraph:
    """Hash-consed. What depends on no input is folded."""

    settings: Settings
    inputs: list[Symbolic] = field(factory=list)
    _nodes: dict[tuple[object, ...], Symbolic] = field(factory=dict)

    def input(self, size: int, value: int) -> Symbolic:
        self.inputs.append(Symbolic(size, value, 1 << len(self.inputs)))
        return self.inputs[-1]

    def constant(self, size: int, value: int) -> Symbolic:
        key = size, value & ones(size)
        return self._nodes.get(key) or self._nodes.setdefault(key, Symbolic(*key))

    def apply(self, opcode: str, first: Symbolic, *others: Symbolic | int, value: int | None = None) -> Symbolic:
        """An integer has the size of the first operand, or that of a shift count. `value` saves computing it."""
        size = 32 if opcode in ("ishl", "ushr") else first.size
        operands = first, *[self.constant(size, each) if isinstance(each, int) else each for each in others]
        if opcode == "bcsel" and not first.inputs:
            return operands[2 - first.value]
        return self.call(_function(self.settings, opcode, tuple([each.size for each in operands])), operands, value)

    def call(self, function: Function, operands: Sequence[Symbolic], value: int | None = None) -> Symbolic:
        if known := self._nodes.get(key := (function, *operands)):
            return known
        value = function.on_integers(*[each.value for each in operands])[0] if value is None else value
        inputs = floats = 0
        for each in operands:
            inputs, floats = inputs | each.inputs, floats | each.float_inputs
        if not inputs:
            return self.constant(function.size, value)
        floats = inputs if function.has_floats else floats
        self._nodes[key] = Symbolic(function.size, value, inputs, floats, function, operands, len(self._nodes) + 1)
        return self._nodes[key]

    def is_undefined(self, node: Symbolic) -> Symbolic | None:
        """None if its operation has a meaning for all operands."""
        if not node.function or len(node.function.circuit.outputs) == 1:
            return None
        return self.apply(_UNDEFINED + node.function.opcode, *node.operands)

    def inputs_of(self, nodes: Iterable[Symbolic]) -> list[Symbolic]:
        bits = reduce(or_, (each.inputs for each in nodes), 0)
        return [each for each in self.inputs[: bits.bit_length()] if each.inputs & bits]

    def resized(self, node: Symbolic, size: int) -> Symbolic:
        return node if node.size == size else self.gate("zext" if size > node.size else "slice", size, node)

    def bits(self, node: Symbolic, low: int, size: int) -> Symbolic:
        return node if node.size == size else self.gate("slice", size, node, data=low)

    def gate(self, op: str, size: int, *operands: Symbolic, data: int = 0) -> Symbolic:
        return self.call(_gate(op, size, data, tuple([each.size for each in operands])), operands)


def cone(roots: Iterable[Symbolic], inputs: int) -> list[Symbolic]:
    """The operations between these inputs and the roots, operands first."""
    seen, waiting = set(), list(roots)
    while waiting:
        node = waiting.pop()
        if node.function and node.inputs & inputs and node not in seen:
            seen.add(node)
            waiting += node.operands
    return sorted(seen, key=lambda each: each.number)


def cost_of(operations: Iterable[Symbolic]) -> int:
    """Of evaluating them, in integer operations."""
    return sum(_FLOAT_COST if each.function and each.function.has_floats else 1 for each in operations)


def nearest_inputs(root: Symbolic, count: int) -> list[Symbolic]:
    """Breadth first."""
    found, seen, waiting = list[Symbolic](), {root}, deque([root])
    while waiting and len(found) < count:
        node = waiting.popleft()
        found += [node] if node.inputs and not node.function else []
        fresh = [each for each in dict.fromkeys(node.operands) if each.inputs and each not in seen]
        seen.update(fresh)
        waiting += fresh
    return found


class Valuation(dict[Symbolic, Lanes]):
    """Values for many candidates at once. What it was not given, and has not computed, is as in the run."""

    def __init__(self, given: Mapping[Symbolic, Lanes], operations: Iterable[Symbolic]) -> None:
        super().__init__(given)
        for node in operations:
            assert node.function
            self[node] = node.function.on_lanes(*[self[each] for each in node.operands])[0]

    def __missing__(self, node: Symbolic) -> Lanes:
        self[node] = np.array([node.value], np.uint64)
        return self[node]
