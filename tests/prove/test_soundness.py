"""Each translation must admit what the evaluators compute. One that did not could prove anything."""

import random
import time

import numpy as np
import pytest

from egraph_backend.lang.lane_floats import QUIET_NAN
from egraph_backend.lang.lanes import compile_lanes
from egraph_backend.lang.primitives import APPROXIMATE, FLOAT_SIZES, PRIMITIVES
from egraph_backend.lang.scalar import compile_scalar
from egraph_backend.prove.any_bit import at_any_bit
from egraph_backend.prove.claims import Claim
from egraph_backend.prove.float_circuits import float_circuit
from egraph_backend.prove.goals import Goal, Refuted
from egraph_backend.prove.graph import GateGraph, float_magnitude
from egraph_backend.prove.int_encoding import IntEncoding
from egraph_backend.prove.lemmas import assumption_about
from egraph_backend.prove.portfolio import search
from egraph_backend.prove.rounding_errors import estimate
from egraph_backend.prove.samples import samples as edge_samples
from egraph_backend.prove.simplifier import Simplifier
from egraph_backend.prove.smt import script
from egraph_backend.prove.solver import Answer, OutOfTime, Solver
from egraph_backend.prove.splitting import by_linearity
from tests.helpers.primitives import primitive_circuits, samples

SHIFTS = ["<<", ">>", "signed_shr"]
LINEAR = ["+", "-", "*", "~", "<<"]
EVERY = [
    *LINEAR, *SHIFTS, "&", "|", "^", "/", "%", "signed_div", "signed_rem", "mul_high", "signed_mul_high",
    "clz", "ctz", "popcount", "reverse", "==", "<", "signed_lt", "zext", "sext", "concat",
]  # fmt: skip


def random_circuit(seed, ops=EVERY, sizes=(8, 16, 32, 64)):
    rng = random.Random(seed)
    size = rng.choice(sizes)
    graph = GateGraph([size] * 3)

    def word(depth):
        if not depth or rng.random() < 0.15:
            constant = rng.choice([0, 1, 3, 7, -1, 1 << size - 1, 0xF0, rng.getrandbits(size)])
            return rng.choice([*graph.inputs, *graph.inputs, graph.const(constant, size), graph.const(constant, size)])
        op, a, b = rng.choice(ops), word(depth - 1), word(depth - 1)
        cut = rng.randrange(1, size)
        if op in ("==", "<", "signed_lt"):
            return graph.select(graph.node(op, 1, a, b), word(depth - 1), a)
        if op in ("zext", "sext"):
            return graph.node(op, size, graph.bits(a, rng.randrange(size - cut + 1), cut))
        if op == "concat":
            return graph.node(op, size, graph.bits(a, 0, cut), graph.bits(b, cut, size - cut))
        if op in SHIFTS and rng.random() < 0.7:
            b = graph.apply("&", b, graph.const(size - 1, size))
        return graph.apply(op, *(a, b)[: len(PRIMITIVES[op].operands)])

    return graph.circuit([word(3)])


def simplified(circuit):
    graph = Simplifier(gate.size for gate in circuit.gates[: circuit.inputs])
    return graph, graph.inline(circuit, graph.inputs)[0]


def pinned(graph, values):
    return [graph.equals(node, value) for node, value in zip(graph.inputs, values, strict=True)]


def solver():
    return Solver(time.thread_time() + 60)


def test_simplifying_changes_no_value():
    for seed in range(400):
        circuit = random_circuit(seed)
        graph, node = simplified(circuit)
        before, after = compile_scalar(circuit), compile_scalar(graph.circuit([node]))
        assert all(before(*values) == after(*values) for values in samples(circuit, 30)), seed


def test_z3_computes_what_the_evaluator_does():
    z3 = solver()
    for seed in range(60):
        circuit = random_circuit(seed, sizes=(8, 16))
        (graph, node), (values,) = simplified(circuit), samples(circuit, 1)
        differs = graph.negation(graph.equals(node, compile_scalar(circuit)(*values)[0]))
        assert z3.solve(script(graph, [*pinned(graph, values), differs]), "QF_BV", 10**8) is Answer.UNSAT, seed


@pytest.mark.parametrize("knowledge", [(True, False), (True, True), (False, False)])
def test_integer_arithmetic_admits_the_true_value(knowledge):
    z3, answers = solver(), []
    for seed in range(50):
        circuit = random_circuit(seed)
        (graph, node), (values,) = simplified(circuit), samples(circuit, 1)
        goal = Goal((*pinned(graph, values), graph.equals(node, compile_scalar(circuit)(*values)[0])))
        answers.append(z3.solve(IntEncoding(graph, goal).script(*knowledge), "ALL", 100_000))
    assert Answer.UNSAT not in answers
    assert answers.count(Answer.UNKNOWN) < 15


def test_quotients_of_two_sizes_differ_where_the_divisor_is_zero():
    graph = Simplifier([8, 8])
    narrow, wide = graph.apply("/", *graph.inputs), graph.apply("/", *(graph.resized(x, 16) for x in graph.inputs))
    goal = Goal((graph.negation(graph.equal(graph.resized(narrow, 16), wide)),))
    assert isinstance(solver().solve(IntEncoding(graph, goal).script(linear=False), "ALL", 10**6), dict)


def test_reading_one_bit_gives_that_bit():
    compared = 0
    for seed in range(200):
        circuit = random_circuit(seed, [*SHIFTS, "&", "^", "~", "sext", "concat", "<"])
        graph, node = simplified(circuit)
        goal = Goal((graph.negation(GateGraph.node(graph, "==", 1, node, graph.inputs[0])),))
        if one_bit := at_any_bit(graph, goal):
            evaluate = compile_scalar(graph.circuit([node, graph.all_of(one_bit.facts)]))
            for at, values in enumerate(samples(circuit, 70)):
                word, differs = evaluate(*values, at)
                assert differs == (word ^ values[0]) >> at & 1, seed
            compared += 1
    assert compared > 100


def test_what_counts_as_linear_is_linear():
    compared = 0
    for seed in range(400):
        circuit = random_circuit(seed, [*LINEAR, "*", "&", "zext", "concat", "<"])
        graph, node = simplified(circuit)
        size = graph.size(node)
        if split := by_linearity(
            graph, Goal((graph.negation(GateGraph.node(graph, "==", 1, node, graph.const(0, size))),))
        ):
            for values in samples(circuit, 10):
                x = values[split.node]
                at_0, at_1, at_x = (
                    compile_scalar(circuit)(*values[: split.node], each, *values[split.node + 1 :])[0]
                    for each in (0, 1, x)
                )
                assert at_x == (at_0 + (at_1 - at_0) * x) % (1 << size), seed
            compared += 1
    assert compared > 20


def test_no_search_proves_a_claim_that_one_input_breaks():
    outcomes = []
    for seed in range(60):
        circuit = random_circuit(seed, sizes=(8, 32))
        graph, (values,) = GateGraph([circuit.gates[0].size] * 3), samples(circuit, 1)
        node, (a, b, c), size = graph.inline(circuit, graph.inputs)[0], graph.inputs, graph.size(0)
        guards = [graph.negation(graph.node("<", 1, graph.const(values[0], size), a)), graph.equals(b, values[1])]
        guards.append(graph.equals(graph.apply("&", c, graph.const(15, size)), values[2] & 15))
        goal = graph.negation(graph.equals(node, compile_scalar(circuit)(*values)[0]))
        with pytest.raises((Refuted, OutOfTime)) as raised:
            search(Claim(graph.circuit([graph.all_of(guards), goal])), Solver(time.thread_time() + 0.3))
        outcomes.append(raised.type)
    assert outcomes.count(Refuted) > 45


@pytest.mark.parametrize("name", [name for name in PRIMITIVES if name.startswith("ieee_")])
def test_a_float_circuit_computes_what_the_evaluator_does(name):
    for circuit in primitive_circuits(name, (8, 16, 32, 64)):
        graph, node = simplified(circuit)
        columns = edge_samples(Claim(circuit), 1500)
        evaluate = compile_scalar(graph.circuit(float_circuit(graph, node)))
        results = map(evaluate, *(column.tolist() for column in columns))
        ours = [QUIET_NAN[graph.size(node)] if is_nan else bits for is_nan, bits in results]
        assert ours == compile_lanes(circuit)(*columns)[0].tolist()


@pytest.mark.parametrize("name", APPROXIMATE)
@pytest.mark.parametrize("size", FLOAT_SIZES)
def test_the_evaluators_have_what_is_assumed_of_an_approximation(name, size):
    graph = GateGraph([size])
    circuit = graph.circuit([assumption_about(graph, graph.apply(f"approx_{name}", graph.inputs[0]))])
    values = np.arange(1 << 16, dtype=np.uint64) if size == 16 else edge_samples(Claim(circuit), 5000)[0]
    assert compile_lanes(circuit)(values)[0].all()


@pytest.mark.parametrize("toward_zero", [False, True])
def test_an_estimate_holds_the_float(toward_zero):
    graph = Simplifier([32, 16])
    a, b = (graph.node("ieee_from_unsigned", 32, each, data=toward_zero) for each in graph.inputs)
    node = graph.flushed(graph.node("ieee_mul", 32, graph.apply("approx_rcp", a), b, data=toward_zero))
    known, circuit = estimate(graph, node), graph.circuit([node])
    assert (known.factors, known.divisors) == ((graph.inputs[1],), (graph.inputs[0],))
    for x, y in filter(all, samples(circuit, 500)):
        assert known.least * y / x <= float_magnitude(compile_scalar(circuit)(x, y)[0], 32) <= known.most * y / x


def test_a_float_that_may_overflow_has_no_estimate():
    graph = Simplifier([32])
    assert estimate(graph, graph.node("ieee_from_unsigned", 16, graph.inputs[0])) is None


@pytest.mark.parametrize("factors", [(16, 16), (16, 64)])
@pytest.mark.parametrize("toward_zero", [False, True])
def test_a_product_of_widened_floats_is_narrowed_as_the_evaluator_does(factors, toward_zero):
    graph = Simplifier(factors)
    a, b = (graph.flushed(graph.node("ieee_convert", 32, each)) for each in graph.inputs)
    node = graph.node("ieee_convert", 16, graph.flushed(graph.node("ieee_mul", 32, a, b, data=True)), data=toward_zero)
    is_nan, bits = float_circuit(graph, node)
    circuit = graph.circuit([node, graph.select(is_nan, graph.const(QUIET_NAN[16], 16), bits)])
    for values in samples(circuit, 300):
        expected, ours = compile_scalar(circuit)(*values)
        assert ours == expected, values
