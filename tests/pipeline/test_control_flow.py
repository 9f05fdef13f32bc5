"""Exec masks and phis. Each shader's code is held against the interpreter."""

import pytest

from egraph_backend import ShaderBuilder
from egraph_backend.machine.chips import MAIN_TARGETS
from tests.helpers.compiled import checked, instructions, mnemonics


def start(target, **options):
    b = ShaderBuilder(target, **options)
    offset = b.alu("ishl", b.local_index(), 2)
    return b, offset, b.load(0, offset)


@pytest.mark.parametrize(("workgroup_size", "saves"), [(64, False), (48, True)])
def test_exec_is_saved_only_if_it_is_not_known(workgroup_size, saves):
    b, offset, x = start("gfx1030", workgroup_size=workgroup_size)
    with b.if_(b.alu("ult", x, 100)):
        b.store(1, offset, x)
    b.store(2, offset, x)
    assert ("s_mov_b64 exec, -1" not in instructions(checked(b.shader()))) == saves


def test_a_side_that_only_gives_a_constant_needs_no_else():
    b, offset, x = start("gfx900")
    value = b.variable(7)
    with b.if_(b.alu("ult", x, 100)):
        b.assign(value, b.load(1, offset))
    b.store(2, offset, value)
    assert "s_andn2_b64" not in mnemonics(checked(b.shader()))


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_lanes_break_and_continue_at_different_times(target):
    b, offset, x = start(target, workgroup_size=48)
    counter, total, seen = b.variable(0), b.variable(x), b.variable(b.alu("bitnz", x, 9))
    with b.loop():
        b.assign(counter, b.alu("iadd", counter, 1))
        with b.if_(b.alu("ult", b.alu("iand", x, 7), counter)):
            b.break_()
        with b.if_(b.alu("bitnz", total, counter)):
            b.assign(seen, b.alu("inot", seen))
            with b.if_(b.alu("bitnz", x, 4)):
                b.store(1, offset, total)
                b.continue_()
            b.else_()
            b.assign(total, b.alu("imul", total, 3))
        b.assign(total, b.alu("iadd", total, counter))
    b.store(2, offset, b.alu("bcsel", seen, total, counter))
    assert checked(b.shader()).stats["branches"] >= 2


@pytest.mark.parametrize("level", range(4))
def test_phis_that_trade_values_do_so_at_once(level):
    b, offset, x = start("gfx803")
    first, second, counter = b.variable(x), b.variable(b.local_index()), b.variable(0)
    with b.loop():
        with b.if_(b.alu("uge", counter, 3)):
            b.break_()
        old = b.alu("mov", first)
        b.assign(first, second)
        b.assign(second, old)
        b.assign(counter, b.alu("iadd", counter, 1))
    b.store(1, offset, b.alu("isub", first, second))
    assert checked(b.shader(), level=level).stats["copies"] > 0
