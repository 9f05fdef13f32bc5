"""Evaluates circuits on lanes with undefined bits. A set bit in a value's poison marks that bit as undefined.

It is sound: a result bit that is not marked is the same whatever the marked bits of the inputs hold.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from .lane_integers import Lanes
from .lanes import compile_lanes
from .terms import Circuit, Gate

PoisonFunction = Callable[[Sequence[Lanes], Sequence[Lanes]], tuple[tuple[Lanes, ...], tuple[Lanes, ...]]]


class _Poisoned(NamedTuple):
    value: Lanes
    poison: Lanes

    @property
    def least(self) -> Lanes:
        return self.value & ~self.poison

    @property
    def most(self) -> Lanes:
        return self.value | self.poison


_Rule = Callable[..., Lanes]
_CLEAN = np.zeros(1, np.uint64)
_ZERO = np.uint64(0)


@lru_cache(maxsize=8192)
def compile_poison(circuit: Circuit) -> PoisonFunction:
    """Like `compile_lanes`, from (values, poisons) of the inputs to (values, poisons) of the outputs."""
    plain = compile_lanes(circuit)

    def evaluate(values: Sequence[Lanes], poisons: Sequence[Lanes]) -> tuple[tuple[Lanes, ...], tuple[Lanes, ...]]:
        marked = [poison if np.count_nonzero(poison) else _CLEAN for poison in poisons]
        if all(poison is _CLEAN for poison in marked):
            results = plain(*values)
            return results, tuple([np.zeros(len(result), np.uint64) for result in results])
        every_gate, rules = _tracer(circuit)
        gates = every_gate(*values)
        for args, rule in rules:
            poison = _CLEAN
            if any(marked[arg] is not _CLEAN for arg in args):
                poison = rule(*[_Poisoned(gates[arg], marked[arg]) for arg in args])
            marked.append(poison if poison is _CLEAN or np.count_nonzero(poison) else _CLEAN)
        results = tuple([gates[at] for at in circuit.outputs])
        return results, tuple([marked[at] | np.zeros_like(gates[at]) for at in circuit.outputs])

    return evaluate


@lru_cache(maxsize=8192)
def _tracer(circuit: Circuit) -> tuple[Callable[..., tuple[Lanes, ...]], list[tuple[tuple[int, ...], _Rule]]]:
    every_gate = compile_lanes(circuit._replace(outputs=tuple(range(len(circuit.gates)))))
    gates = circuit.gates[circuit.inputs :]
    return every_gate, [(gate.args, _rule(gate, [circuit.gates[arg].size for arg in gate.args])) for gate in gates]


def _rule(gate: Gate, sizes: list[int]) -> _Rule:
    """The poison of the gate's result, from its operands."""
    ones = np.uint64((1 << gate.size) - 1)
    alone = Circuit.of_gate(gate, sizes)

    def apply(*operands: Lanes) -> Lanes:
        return compile_lanes(alone)(*operands)[0]

    def everything_if(condition: Lanes) -> Lanes:
        return np.where(condition, ones, _ZERO)

    match gate.op:
        case "~" | "^":
            return _any_poison
        case "&":
            return lambda a, b: (a.poison | b.poison) & a.most & b.most
        case "|":
            return lambda a, b: (a.poison | b.poison) & ~(a.least | b.least)
        case "+":
            return lambda a, b: (a.poison | b.poison | (a.least + b.least) ^ (a.most + b.most)) & ones
        case "-":
            return lambda a, b: (a.poison | b.poison | (a.least - b.most) ^ (a.most - b.least)) & ones
        case "*":
            return lambda a, b: (
                _upward(_lowest(a.poison) * _lowest(b.most) | _lowest(b.poison) * _lowest(a.most)) & ones
            )
        case "<<" | ">>" | "signed_shr":
            return lambda a, b: np.where(b.poison, everything_if(a.most), apply(a.poison, b.value))
        case "zext" | "sext" | "slice" | "concat" | "reverse":
            return lambda *operands: apply(*(each.poison for each in operands))
        case "==":
            return _equality
        case "<" | "signed_lt":
            sign = np.uint64(1 << sizes[0] - 1 if gate.op == "signed_lt" else 0)
            return lambda a, b: _order(_Poisoned(a.value ^ sign, a.poison), _Poisoned(b.value ^ sign, b.poison))
        case "select":
            return _select
        case "clz" | "ctz" | "popcount":  # setting a bit moves these one way only
            counts = np.uint64((1 << gate.size.bit_length()) - 1)
            return lambda a: np.where(apply(a.least) != apply(a.most), counts, _ZERO)
    return lambda *operands: everything_if(_any_poison(*operands))


def _any_poison(*operands: _Poisoned) -> Lanes:
    return reduce(or_, [each.poison for each in operands])


def _lowest(bits: Lanes) -> Lanes:
    return bits & -bits


def _upward(bits: Lanes) -> Lanes:
    return bits | -bits


def _equality(a: _Poisoned, b: _Poisoned) -> Lanes:
    poison = a.poison | b.poison
    return np.asarray((poison != 0) & ((a.value ^ b.value) & ~poison == 0), np.uint64)


def _order(a: _Poisoned, b: _Poisoned) -> Lanes:
    return np.asarray((a.least < b.most) != (a.most < b.least), np.uint64)


def _select(condition: _Poisoned, a: _Poisoned, b: _Poisoned) -> Lanes:
    chosen = np.where(condition.value, a.poison, b.poison)
    if condition.poison is _CLEAN:
        return chosen
    return np.where(condition.poison, a.poison | b.poison | a.value ^ b.value, chosen)
