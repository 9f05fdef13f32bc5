"""Where the chosen instructions go."""

import pytest

from egraph_backend import ShaderBuilder
from tests.helpers.compiled import checked, mnemonics


def before_the_loop(program):
    return program.assembly.split("\n.LBB")[0]


def loop_with_an_invariant_product():
    b = ShaderBuilder("gfx1030", push_constants=2)
    offset = b.alu("ishl", b.local_index(), 2)
    x, counter = b.load(0, offset), b.variable(0)
    with b.loop():
        with b.if_(b.alu("uge", counter, 3)):
            b.break_()
        b.store(1, b.alu("iadd", offset, b.alu("ishl", counter, 8)), b.alu("imul", x, x))
        b.assign(counter, b.alu("iadd", counter, 1))
    return b.shader()


def test_what_a_loop_does_not_change_leaves_it():
    assert "v_mul_lo_u32" in before_the_loop(checked(loop_with_an_invariant_product()))
    assert "v_mul_lo_u32" not in before_the_loop(checked(loop_with_an_invariant_product(), level=0))


def test_descriptors_are_loaded_once_and_together():
    loads = [name for name in mnemonics(checked(loop_with_an_invariant_product())) if name.startswith("s_load")]
    assert loads == ["s_load_dwordx8"]


def test_sibling_branches_each_compute_what_is_expensive():
    b = ShaderBuilder("gfx900", push_constants=2)
    offset = b.alu("ishl", b.local_index(), 2)
    x = b.load(0, offset)
    for word in range(2):
        with b.if_(b.alu("ine", b.push_constant(word), 0)):
            b.store(1 + word, offset, b.alu("imul", x, x))
    assert mnemonics(checked(b.shader())).count("v_mul_lo_u32") == 2


class Contrary:
    """Prefers three-operand sums, which only the terms over the other branch's load can give."""

    def cost(self, instruction):
        return 0 if instruction.name in ("v_add3_u32", "v_sub_u32") else 10


@pytest.mark.parametrize("cost", ["cycles", Contrary()], ids=["cycles", "contrary"])
def test_a_value_is_never_computed_from_a_load_of_another_branch(cost):
    b = ShaderBuilder("gfx900", push_constants=2)
    offset = b.alu("ishl", b.local_index(), 2)
    x = b.load(0, offset)
    with b.if_(b.alu("bitnz", x, 0)):
        y = b.load(1, offset)
        b.store(2, offset, b.alu("isub", b.alu("iadd", x, y), y))
    b.store(3, offset, b.alu("isub", x, b.load(4, offset)))
    assert {"v_add_u32", "v_add3_u32"}.isdisjoint(mnemonics(checked(b.shader(), cost=cost)))
