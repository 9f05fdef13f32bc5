"""Circuits of one primitive, and inputs for them."""

import random

import numpy as np

from egraph_backend.lang.primitives import FLOAT_SIZES, PRIMITIVES, is_float
from egraph_backend.lang.terms import Term, flatten, variable

FRACTION_BITS = {16: 10, 32: 23, 64: 52}


def lanes(values):
    return np.array(values, np.uint64)


def primitive_circuits(name, sizes):
    """The primitive at each of these sizes that suits it, with each rounding."""
    primitive = PRIMITIVES[name]
    for size in sizes:
        for other in sizes if primitive.result == "M" else [8]:
            if is_float(name) and (other if "_from_" in name else size) not in FLOAT_SIZES:
                continue
            result = {"N": size, "M": size + other if name == "concat" else other, 1: 1, 32: 32}[primitive.result]
            suits = {"zext": other > size, "sext": other > size, "slice": other < size, "concat": result <= 64}
            if not suits.get(name, True) or (name == "ieee_convert" and other not in FLOAT_SIZES):
                continue
            operands = [{"N": size, "L": other, "COUNT": other}.get(each, each) for each in primitive.operands]
            inputs = [variable(f"v{at}", each) for at, each in enumerate(operands)]
            for data in (0, size - other) if name == "slice" else range(1 + primitive.takes_option):
                yield flatten(inputs, [Term(name, result, tuple(inputs), data)])


def samples(circuit, count):
    rng = random.Random(repr(circuit))
    return [tuple(_sample(rng, gate.size) for gate in circuit.gates[: circuit.inputs]) for _ in range(count)]


def _sample(rng, size):
    kind = rng.randrange(7)
    if kind < 4 and size in FRACTION_BITS:
        fraction = FRACTION_BITS[size]
        top = (1 << size - 1 - fraction) - 1
        exponent = rng.choice([0, 1, top, top - 1, top // 2 + rng.randrange(-3, 4), top // 2 + rng.randrange(-14, 66)])
        low = rng.choice([0, 1, (1 << fraction) - 1, rng.getrandbits(fraction), 1 << rng.randrange(fraction)])
        return rng.getrandbits(1) << size - 1 | min(exponent, top) << fraction | low
    bit = 1 << rng.randrange(size)
    choices = [0, rng.randrange(-70, 70), bit, bit - 1, -bit, bit + (bit >> 24) + 1, *[rng.getrandbits(size)] * 3]
    return rng.choice(choices) & (1 << size) - 1
