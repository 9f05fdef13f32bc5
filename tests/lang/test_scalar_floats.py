import numpy as np
import pytest

from egraph_backend.check.differential.edges import edge_values
from egraph_backend.lang.lanes import compile_lanes
from egraph_backend.lang.primitives import FLOAT_SIZES, PRIMITIVES
from egraph_backend.lang.scalar_floats import scalar_float
from egraph_backend.lang.terms import Circuit, Gate

NAMES = [name for name in PRIMITIVES if scalar_float(Gate(name, 32, (), 0), 32)]
COUNT = 600


@pytest.mark.parametrize("name", NAMES)
def test_one_value_gives_what_lanes_give(name):
    random, primitive = np.random.default_rng(1), PRIMITIVES[name]
    for source in FLOAT_SIZES:
        noise = random.integers(0, 1 << source, COUNT, np.uint64)
        columns = [
            np.where(random.random(COUNT) < 0.5, edge_values(random, source, COUNT), noise ^ np.uint64(at * 8))
            for at in range(len(primitive.operands))
        ]
        for size in FLOAT_SIZES if primitive.takes_size else [1 if primitive.result == 1 else source]:
            for rounding in range(1 + primitive.takes_option):
                gate = Gate(name, size, (), rounding)
                (expected,) = compile_lanes(Circuit.of_gate(gate, [source] * len(columns)))(*columns)
                found = list(map(scalar_float(gate, source), *(each.tolist() for each in columns)))
                assert found == expected.tolist(), (source, size, rounding)
