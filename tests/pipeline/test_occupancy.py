"""The later attempts of a compile, which give up instructions to gain waves."""

from egraph_backend import ShaderBuilder
from tests.helpers.compiled import checked, mnemonics


def products_that_are_added_in_a_branch(count):
    """Fusing a product with its sum keeps both factors alive up to the branch, in place of one product."""
    b = ShaderBuilder("gfx900")
    offset = b.alu("ishl", b.local_index(), 2)
    rows = [b.alu("iadd", offset, 256 * row) for row in range(count)]
    products = [b.alu("fmul", b.load(0, row), b.load(1, row)) for row in rows]
    x = b.load(2, offset)
    with b.if_(b.alu("ult", x, 100)):
        for row, product in zip(rows, products, strict=True):
            b.store(3, row, b.alu("fadd", product, x))
    return b.shader()


def test_products_are_fused_where_registers_are_plenty():
    assert "v_mul_f32" not in mnemonics(checked(products_that_are_added_in_a_branch(4)))


def test_products_are_left_unfused_where_that_gains_waves():
    shader = products_that_are_added_in_a_branch(20)
    first_attempt, sparing = checked(shader, level=1), checked(shader)
    assert "v_mul_f32" not in mnemonics(first_attempt)
    assert mnemonics(sparing).count("v_mul_f32") == 20
    assert sparing.stats["waves"] > first_attempt.stats["waves"]


def test_no_instructions_are_paid_for_waves_that_would_hide_nothing():
    program = checked(products_that_are_added_in_a_branch(16))
    assert program.stats["waves"] < 10
    assert "v_mul_f32" not in mnemonics(program)
