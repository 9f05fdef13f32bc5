"""Concrete evaluation of a claim, as it was written: it finds most counterexamples, and confirms all of them."""

import math
import zlib
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from attrs import frozen

from ..lang.lane_floats import QUIET_NAN, to_doubles
from ..lang.lane_integers import Lanes
from ..lang.lanes import compile_lanes
from ..lang.primitives import FLOAT_SIZES
from ..lang.terms import Circuit, Step
from .claims import Claim
from .graph import FRACTION_BITS, Graph, float_operands, gives_float, may_make_nan
from .samples import plain_values, samples

# A value for each input, and last a number that picks the NaNs: 0 for the canonical ones.
Witness = tuple[int, ...]

_NAN_CHOICES = np.random.default_rng(0).integers(0, 1 << 64, 32, np.uint64) * (np.arange(32) > 0)
_MAX_EXACTNESS_CHECKS = 200


@frozen(eq=False, slots=False)
class Tester:
    claim: Claim

    @cached_property
    def _circuit(self) -> Circuit:
        return _with_chosen_nans(self.claim.circuit)

    def search(self, count: int = 2048, seed: int = 0) -> Witness | None:
        choices = np.where(np.arange(count) < count * 3 // 4, np.uint64(0), np.resize(_NAN_CHOICES, count))
        return self._first_failure([*samples(self.claim, count, seed), choices])

    def confirm(self, values: Sequence[int]) -> Witness | None:
        return self._first_failure([*(np.full(len(_NAN_CHOICES), each, np.uint64) for each in values), _NAN_CHOICES])

    def outputs(self, witness: Witness) -> list[int]:
        return [int(lanes[0]) for lanes in compile_lanes(self._circuit)(*_columns([witness]))]

    def shrink(self, witness: Witness) -> Witness:
        """A counterexample with inputs that are easier to read."""
        while True:
            before = witness
            for at, size in enumerate((*self.claim.input_sizes, 64)):
                simpler = _simpler(witness[at], size, self.claim.has_floats and at < len(witness) - 1)
                rows = [(*witness[:at], value, *witness[at + 1 :]) for value in simpler]
                witness = (self._first_failure(_columns(rows)) if rows else None) or witness
            if witness == before:
                return witness

    def _first_failure(self, columns: Sequence[Lanes]) -> Witness | None:
        given, goal, *_ = compile_lanes(self._circuit)(*columns)
        failures = np.flatnonzero(given > goal)
        witnesses = (tuple(int(column[lane]) for column in columns) for lane in failures[:_MAX_EXACTNESS_CHECKS])
        return next((each for each in witnesses if not self.claim.real or self._is_exact(each)), None)

    def _is_exact(self, witness: Witness) -> bool:
        """Whether the floats behave as real numbers here: all are finite, and nothing is rounded."""
        steps = self.claim.circuit.steps
        every_step = self.claim.circuit._replace(outputs=tuple(range(len(steps))))
        values = compile_lanes(every_step)(*_columns([witness[:-1]])) if witness[:-1] else compile_lanes(every_step)()
        for at, step in enumerate(steps):
            nodes = [*float_operands(step), *([at] if gives_float(step.op) else [])]
            with np.errstate(all="ignore"):
                numbers = [float(to_doubles(steps[node].size, values[node])[0]) for node in nodes]
            if not all(map(math.isfinite, numbers)) or not _needs_no_rounding(step.op, *map(Fraction, numbers)):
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


def _with_chosen_nans(circuit: Circuit) -> Circuit:
    """One more input, from which each NaN that is made gets its sign and payload."""
    graph = Graph(step.size for step in circuit.steps[: circuit.inputs])
    nodes, choice = list(graph.inputs), graph.input(64)
    for step in circuit.steps[circuit.inputs :]:
        step = step._replace(args=tuple(nodes[arg] for arg in step.args))
        node = graph.node(step.op, step.size, *step.args, data=step.data)
        nodes.append(
            graph.select(graph.is_nan(node), _nan(graph, step, choice), node) if may_make_nan(step.op) else node
        )
    return graph.circuit([nodes[output] for output in circuit.outputs])


def _nan(graph: Graph, step: Step, choice: int) -> int:
    """It depends only on the operation and its operands, in any order."""
    mixed = graph.const(zlib.crc32(step.op.encode()), 64)
    for arg in step.args:
        mixed = graph.apply("+", mixed, graph.resized(arg, 64))
    noise = graph.bits(
        graph.apply("mul_high", graph.apply("*", mixed, graph.const(0x9E3779B97F4A7C15, 64)), choice), 0, step.size
    )
    quiet = graph.const(QUIET_NAN[step.size], step.size)
    return graph.apply("|", quiet, noise)
