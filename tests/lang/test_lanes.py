"""Integer primitives on lanes against the scalar evaluator, and poison against every filling of the marked bits."""

import random

import numpy as np
import pytest

from egraph_backend.lang.lanes import compile_lanes
from egraph_backend.lang.poison import compile_poison
from egraph_backend.lang.primitives import PRIMITIVES, is_float
from egraph_backend.lang.scalar import compile_scalar
from egraph_backend.lang.terms import Term, constant, flatten, variable
from tests.helpers.primitives import lanes, primitive_circuits, samples

pytestmark = pytest.mark.filterwarnings("error")
INTEGER = [name for name in PRIMITIVES if not is_float(name)]


@pytest.mark.parametrize("name", INTEGER)
def test_lanes_agree_with_the_scalar_evaluator(name):
    for circuit in primitive_circuits(name, (1, 8, 24, 32, 48, 64)):
        rows = samples(circuit, 200)
        (got,) = compile_lanes(circuit)(*map(lanes, zip(*rows, strict=True)))
        assert got.dtype == np.uint64
        assert got.tolist() == [compile_scalar(circuit)(*row)[0] for row in rows]


@pytest.mark.parametrize("name", PRIMITIVES)
def test_any_operands_may_be_constants(name):
    for circuit in primitive_circuits(name, (32, 64)):
        gate, count = circuit.gates[-1], circuit.inputs
        for row in samples(circuit, 3):
            (expected,) = compile_lanes(circuit)(*(lanes([value]) for value in row))
            inputs = [variable(f"v{at}", circuit.gates[at].size) for at in range(count)]
            for fixed in range(1, 1 << count):
                args = [constant(row[at], each.size) if fixed >> at & 1 else each for at, each in enumerate(inputs)]
                partly = flatten(inputs, [Term(name, gate.size, tuple(args), gate.data)])
                (got,) = compile_lanes(partly)(*(lanes([value] * 2) for value in row))
                assert got.dtype == np.uint64
                assert got.tolist() == expected.tolist() * 2


def test_outputs_have_the_common_length():
    a, b = variable("a", 32), variable("b", 32)
    circuit = flatten([a, b], [a, constant(7, 32), Term("+", 32, (a, b))])
    results = compile_lanes(circuit)(lanes([1]), lanes([1, 2, 3]))
    assert [result.tolist() for result in results] == [[1, 1, 1], [7, 7, 7], [2, 3, 4]]


@pytest.mark.parametrize("name", PRIMITIVES)
def test_unmarked_bits_do_not_depend_on_marked_ones(name):
    rng = random.Random(name)
    for circuit in primitive_circuits(name, (1, 4, 16, 64)):
        sizes = [gate.size for gate in circuit.gates[: circuit.inputs]]
        values = [lanes(column) for column in zip(*samples(circuit, 100), strict=True)]

        def noise(size):
            return lanes([rng.getrandbits(size) for _ in range(100)])

        poisons = [noise(size) & noise(size) & noise(size) * noise(1) for size in sizes]
        (result,), (poison,) = compile_poison(circuit)(values, poisons)
        for _ in range(8):
            changed = [value ^ noise(size) & marks for value, marks, size in zip(values, poisons, sizes, strict=True)]
            assert not ((compile_lanes(circuit)(*changed)[0] ^ result) & ~poison).any()


@pytest.mark.parametrize(
    ("name", "size", "operands", "expected"),
    [
        ("&", 8, [(0, 0xF0), (0x3C, 0)], 0x30),
        ("|", 8, [(0, 0xF0), (0x3C, 0)], 0xC0),
        ("+", 8, [(1, 0xF0), (1, 0)], 0xF0),
        ("-", 8, [(1, 0xF0), (2, 0)], 0xF0),
        ("*", 8, [(1, 0x10), (2, 0)], 0xE0),
        ("*", 8, [(1, 0xFF), (0, 0)], 0),
        ("<<", 8, [(1, 0xF0), (4, 0)], 0),
        (">>", 8, [(1, 0), (4, 1)], 0xFF),
        ("==", 1, [(1, 0xF0), (2, 0)], 0),
        ("==", 1, [(1, 0xF0), (1, 0)], 1),
        ("<", 1, [(0, 0x0F), (0x10, 0)], 0),
        ("<", 1, [(0, 0x0F), (0x0F, 0)], 1),
        ("signed_lt", 1, [(0x80, 0x7F), (0, 0)], 0),
    ],
)
def test_poison_spreads_no_further_than_it_must(name, size, operands, expected):
    inputs = [variable("a", 8), variable("b", 8)]
    evaluate = compile_poison(flatten(inputs, [Term(name, size, tuple(inputs))]))
    _, (poison,) = evaluate([lanes([value]) for value, _ in operands], [lanes([marks]) for _, marks in operands])
    assert poison.tolist() == [expected]


def test_a_select_drops_the_poison_of_the_other_side():
    inputs = [variable("c", 1), variable("a", 8), variable("b", 8)]
    evaluate = compile_poison(flatten(inputs, [Term("select", 8, tuple(inputs))]))
    _, (poison,) = evaluate([lanes([0, 1]), lanes([0]), lanes([0])], [lanes([0]), lanes([0xFF]), lanes([0])])
    assert poison.tolist() == [0, 0xFF]
