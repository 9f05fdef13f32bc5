"""Concrete evaluation of a claim, as it was written: it finds most counterexamples, and confirms all of them."""

import math
import zlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from attrs import frozen

from ..lang.lane_floats import QUIET_NAN, to_doubles
from ..lang.lane_integers import Lanes
from ..lang.lanes import compile_lanes
from ..lang.primitives import FLOAT_SIZES
from ..lang.terms import Circuit, Gate
from .claims import Claim
from .graph import FRACTION_BITS, GateGraph, float_operands, gives_float, infinity, may_make_nan
from .samples import plain_samples, plain_values, samples
from .unpacked import bias
from .words import Word

# A value for each input, and last a number that picks the NaNs and the reciprocals: 0 for the usual ones.
Witness = tuple[int, ...]

_CHOICES = np.random.default_rng(0).integers(0, 1 << 64, 32, np.uint64) * (np.arange(32) > 0)
_SAMPLES = 2048
_MOST_FAILURES = 200


@frozen(eq=False, slots=False)
class Tester:
    claim: Claim

    @cached_property
    def _circuit(self) -> Circuit:
        return _with_choices(self.claim.circuit, inexact=not self.claim.real)

    def search(self, count: int = _SAMPLES) -> Witness | None:
        return next(self.failures(count), None)

    def failures(self, count: int) -> Iterator[Witness]:
        """Some of those among this many samples."""
        choices = np.where(np.arange(count) < count * 3 // 4, np.uint64(0), np.resize(_CHOICES, count))
        return self._failures([*samples(self.claim, count), choices])

    def confirm(self, values: Sequence[int]) -> Witness | None:
        return self._first_failure([*(np.full(len(_CHOICES), each, np.uint64) for each in values), _CHOICES])

    def outputs(self, witness: Witness) -> list[int]:
        return [int(lanes[0]) for lanes in compile_lanes(self._circuit)(*_columns([witness]))]

    def shrink(self, witness: Witness) -> Witness:
        """A counterexample with inputs that are easier to read."""
        witness = self._first_failure([*plain_samples(self.claim, _SAMPLES), np.zeros(_SAMPLES, np.uint64)]) or witness
        while True:
            before = witness
            for at, size in enumerate((*self.claim.circuit.input_sizes, 64)):
                simpler = _simpler(witness[at], size, self.claim.has_floats and at < len(witness) - 1)
                rows = [(*witness[:at], value, *witness[at + 1 :]) for value in simpler]
                witness = (self._first_failure(_columns(rows)) if rows else None) or witness
            if witness == before:
                return witness

    def _first_failure(self, columns: Sequence[Lanes]) -> Witness | None:
        return next(self._failures(columns), None)

    def _failures(self, columns: Sequence[Lanes]) -> Iterator[Witness]:
        given, goal, *_ = compile_lanes(self._circuit)(*columns)
        failures = np.flatnonzero(given > goal)
        witnesses = (tuple(int(column[lane]) for column in columns) for lane in failures[:_MOST_FAILURES])
        return (each for each in witnesses if not self.claim.real or self._is_exact(each))

    def _is_exact(self, witness: Witness) -> bool:
        """Whether the floats behave as real numbers here: all are finite, and nothing is rounded."""
        gates = self.claim.circuit.gates
        every_gate = self.claim.circuit._replace(outputs=tuple(range(len(gates))))
        values = compile_lanes(every_gate)(*_columns([witness[:-1]]))
        for at, gate in enumerate(gates):
            nodes = [*float_operands(gate), *([at] if gives_float(gate.op) else [])]
            with np.errstate(all="ignore"):
                numbers = [float(to_doubles(gates[node].size, values[node])[0]) for node in nodes]
            if not all(map(math.isfinite, numbers)) or not _needs_no_rounding(gate.op, *map(Fraction, numbers)):
                return False
        return True


def _needs_no_rounding(op: str, *numbers: Fraction) -> bool:
    match op, numbers:
        case "ieee_add", (a, b, result):
            return a + b == result
        case "ieee_mul", (a, b, result):
            return a * b == result
        case "ieee_div", (a, b, result):
            return a == result * b
        case "ieee_fma", (a, b, c, result):
            return a * b + c == result
        case "ieee_convert", (a, result):
            return a == result
        case "ieee_ldexp", (a, result):
            return a == 0 or (abs(result) >= 2**-14 and abs(result) <= 2**15)
        case "ieee_from_signed" | "ieee_from_unsigned", (result,):
            return abs(result) < 2**11
        case "approx_rcp", (a, result):
            return a * result == 1
        case "approx_sqrt", (a, result):
            return a == result**2
        case "approx_rsq", (a, result):
            return a * result**2 == 1
    return not op.startswith("approx_")


def _columns(rows: Sequence[Witness]) -> list[Lanes]:
    return [np.array(column, np.uint64) for column in zip(*rows, strict=True)]


def _simpler(value: int, size: int, floats: bool) -> list[int]:
    plain = plain_values(size, floats)
    if value in plain:
        return plain[: plain.index(value)]
    if floats and size in FLOAT_SIZES:  # a smaller exponent would be no easier to read
        fewer = {value & ~(1 << bit) for bit in (*range(FRACTION_BITS[size]), size - 1)}
    else:
        fewer = {each for bit in range(size) for each in (value & ~(1 << bit), value >> bit, 1 << bit, (1 << bit) - 1)}
    return plain + sorted(each for each in fewer if each < value)


def _with_choices(circuit: Circuit, inexact: bool) -> Circuit:
    """One more input, from which each NaN that is made gets its sign and payload, and each reciprocal its error."""
    graph = GateGraph(circuit.input_sizes)
    nodes, choice = list(graph.inputs), graph.input(64)
    for gate in circuit.gates[circuit.inputs :]:
        gate = gate._replace(args=tuple(nodes[arg] for arg in gate.args))
        node = graph.node(gate.op, gate.size, *gate.args, data=gate.data)
        if gate.op == "approx_rcp" and inexact:
            node = _within_one_ulp(Word(graph, node), Word(graph, gate.args[0]), Word(graph, choice)).node
        if may_make_nan(gate.op):
            node = graph.select(graph.is_nan(node), _nan(graph, gate, choice), node)
        nodes.append(node)
    return graph.circuit([nodes[output] for output in circuit.outputs])


def _within_one_ulp(nearest: Word, operand: Word, choice: Word) -> Word:
    """The float below the exact reciprocal, or the one above it, where that is well within the normal range."""
    size = nearest.size
    one = nearest.const(bias(size) << FRACTION_BITS[size])
    lower = Word(one.graph, one.graph.node("ieee_div", size, one.node, operand.node, data=True))
    is_extreme = lower[:-1].below(2 << FRACTION_BITS[size]) | ~lower[:-1].below(infinity(size) - 1)
    return (lower + choice[0].resized(size)).unless(choice.equals(0) | is_extreme, nearest)


def _nan(graph: GateGraph, gate: Gate, choice: int) -> int:
    """It depends only on the operation and its operands, in any order."""
    mixed = graph.const(zlib.crc32(gate.op.encode()), 64)
    for arg in gate.args:
        mixed = graph.apply("+", mixed, graph.resized(arg, 64))
    noise = graph.apply("mul_high", graph.apply("*", mixed, graph.const(0x9E3779B97F4A7C15, 64)), choice)
    payload = graph.bits(noise, 0, gate.size)
    return graph.apply("|", graph.const(QUIET_NAN[gate.size], gate.size), payload)
