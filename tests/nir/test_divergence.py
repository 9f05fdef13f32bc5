"""Divergence, and the loop-closed form that it needs."""

import pytest

from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.nir.divergence import analyze_divergence
from egraph_backend.nir.lcssa import close_loops
from egraph_backend.nir.shader import blocks, intrinsics
from egraph_backend.nir.validate import validate
from tests.helpers.shaders import run_shader


def stored_is_divergent(compute):
    b = ShaderBuilder("gfx1030", push_constants=1)
    b.store(0, 0, compute(b, {"uniform": b.push_constant(0), "divergent": b.local_index()}))
    shader = close_loops(b.shader())
    validate(shader)
    return analyze_divergence(shader).value(list(intrinsics(shader.body))[-1].sources[0].value)


def through_alu(b, value):
    return b.alu("iadd", value, 1)


def through_a_load(b, value):
    return b.load(0, value)


def through_an_if(b, value):
    result = b.variable(1)
    with b.if_(b.alu("ult", value, 3)):
        b.assign(result, 2)
    return result


def counted_in_a_loop(b, value):
    count = b.variable(0)
    with b.loop():
        with b.if_(b.alu("uge", count, value)):
            b.break_()
        b.assign(count, b.alu("iadd", count, 1))
    return b.alu("imul", count, 3)


def boolean_of_a_loop(b, value):
    count = b.variable(0)
    with b.loop():
        odd = b.alu("bitnz", count, 0)
        with b.if_(b.alu("uge", count, value)):
            b.break_()
        b.assign(count, b.alu("iadd", count, 1))
    return b.alu("b2i32", odd)


def past_a_continue(b, value):
    """The break's own condition is uniform, but only the lanes that did not continue meet it."""
    count = b.variable(0)
    with b.loop():
        b.assign(count, b.alu("iadd", count, 1))
        with b.if_(b.alu("ult", count, value)):
            b.continue_()
        with b.if_(b.alu("uge", count, 2)):
            b.break_()
    return count


@pytest.mark.parametrize("kind", ["uniform", "divergent"])
@pytest.mark.parametrize(
    "compute", [through_alu, through_a_load, through_an_if, counted_in_a_loop, boolean_of_a_loop, past_a_continue]
)
def test_divergence_passes(compute, kind):
    assert stored_is_divergent(lambda b, values: compute(b, values[kind])) == (kind == "divergent")


@pytest.mark.parametrize(
    ("name", "operands", "indices", "divergent"),
    [
        ("reduce", ["divergent"], {"reduction_op": "iadd", "cluster_size": 0}, False),
        ("reduce", ["uniform"], {"reduction_op": "iadd", "cluster_size": 4}, True),
        ("reduce", ["uniform"], {"reduction_op": "umax", "cluster_size": 4}, False),
        ("inclusive_scan", ["uniform"], {"reduction_op": "ior"}, False),
        ("inclusive_scan", ["uniform"], {"reduction_op": "fmax"}, True),
        ("exclusive_scan", ["uniform"], {"reduction_op": "ior"}, True),
        ("shuffle", ["divergent", "uniform"], {}, False),
        ("shuffle", ["uniform", "divergent"], {}, False),
        ("shuffle", ["divergent", "divergent"], {}, True),
        ("read_first_invocation", ["divergent"], {}, False),
        ("shared_atomic", ["uniform", "uniform"], {"atomic_op": "iadd"}, True),
    ],
)
def test_intrinsics(name, operands, indices, divergent):
    assert stored_is_divergent(lambda b, values: b.intrinsic(name, *map(values.get, operands), **indices)) == divergent


def test_what_a_loop_does_not_change_stays_uniform_after_it():
    def compute(b, values):
        with b.loop():
            doubled = b.alu("ishl", values["uniform"], 1)
            with b.if_(b.alu("ult", values["divergent"], 99)):
                b.break_()
        return doubled

    assert not stored_is_divergent(compute)


def test_a_value_leaves_nested_loops_through_a_phi_for_each():
    b = ShaderBuilder("gfx1030")
    index, outer = b.local_index(), b.variable(0)
    with b.loop():
        inner = counted_in_a_loop(b, b.alu("iadd", b.alu("iand", index, 3), outer))
        with b.if_(b.alu("uge", outer, b.alu("ushr", index, 4))):
            b.break_()
        b.assign(outer, b.alu("iadd", outer, 1))
    b.store(0, b.alu("ishl", index, 2), inner)
    shader = b.shader()
    before, closed = sum(len(each.phis) for each in blocks(shader.body)), close_loops(shader)
    validate(closed)
    assert sum(len(each.phis) for each in blocks(shader.body)) == before
    assert sum(len(each.phis) for each in blocks(closed.body)) > before + 1
    assert sum(len(each.phis) for each in blocks(close_loops(closed).body)) == sum(
        len(each.phis) for each in blocks(closed.body)
    )
    expected = [[3 * (lane % 4 + lane // 16) for lane in range(64)]]
    assert run_shader(shader, [[0] * 64]) == run_shader(closed, [[0] * 64]) == expected
