"""Bounds pass through loops and branch conditions, and stay behind the branch that implies them."""

import pytest

from egraph_backend import ShaderBuilder
from tests.helpers.compiled import checked, mnemonics


def multiplies(b):
    return [name for name in mnemonics(checked(b.shader())) if name.startswith(("v_mul", "v_mad"))]


@pytest.mark.parametrize(("limit_mask", "expected"), [(0xFF, "v_mul_u32_u24"), (-1, "v_mul_lo_u32")])
def test_a_counter_is_bounded_by_its_limit(limit_mask, expected):
    b = ShaderBuilder("gfx1100", push_constants=2)
    limit, lane = b.alu("iand", b.push_constant(0), limit_mask), b.local_index()
    counter, total = b.variable(lane), b.variable(0)
    with b.loop():
        with b.if_(b.alu("uge", counter, limit)):
            b.break_()
        b.assign(total, b.alu("ixor", total, b.alu("imul", counter, lane)))
        b.assign(counter, b.alu("iadd", counter, 64))
    b.store(0, b.alu("ishl", lane, 2), total)
    assert multiplies(b) == [expected]


@pytest.mark.parametrize(("step", "is_masked"), [(4, False), (2, True)])
def test_a_counter_keeps_the_zero_bits_of_its_step(step, is_masked):
    b = ShaderBuilder("gfx900", push_constants=2)
    counter, total = b.variable(0), b.variable(b.local_index())
    with b.loop():
        with b.if_(b.alu("uge", counter, b.push_constant(0))):
            b.break_()
        b.assign(total, b.alu("ixor", total, b.alu("iand", counter, -4)))
        b.assign(counter, b.alu("iadd", counter, step))
    b.store(0, b.alu("ishl", b.local_index(), 2), total)
    assert ("s_and_b32" in mnemonics(checked(b.shader()))) == is_masked


def test_a_condition_narrows_a_product_behind_its_branch_only():
    b = ShaderBuilder("gfx1100", push_constants=2)
    offset = b.alu("ishl", b.local_index(), 2)
    x = b.load(0, offset)
    with b.if_(b.alu("ult", x, 1000)):
        b.store(1, offset, b.alu("imul", x, 1001))
    b.store(2, offset, b.alu("imul", x, 1003))
    assert multiplies(b) == ["v_mul_u32_u24", "v_mul_lo_u32"]
