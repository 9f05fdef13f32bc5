import pytest
from attrs import evolve

from egraph_backend import ShaderBuilder
from egraph_backend.api import parse_expression
from tests.helpers.compiled import checked, code_for, mnemonics

KEEPS_DENORMALS = 0xF0


def test_a_product_and_a_sum_contract_unless_that_is_forbidden():
    assert code_for("fadd(fmul(a, b), c)", "gfx1030") == "v_fmac_f32 v, v, v"
    assert code_for("fadd(fmul(a, b), c)", "gfx1030", exact=True) == "v_mul_f32 v, v, v; v_add_f32 v, v, v"


def test_mad_is_exact_while_denormals_are_flushed():
    assert code_for("fadd(fmul(a, b), c)", "gfx803", exact=True) == "v_mac_f32 v, v, v"
    assert code_for("fadd(fmul(a@16, b), c)", "gfx803", exact=True) == "v_mul_f16 v, v, v; v_add_f16 v, v, v"


@pytest.mark.parametrize(("marked", "fused"), [(None, True), ("fmul", False), ("fadd", False)])
def test_an_operation_marked_exact_is_not_contracted(marked, fused):
    b = ShaderBuilder("gfx1030")
    offset = b.alu("ishl", b.local_index(), 2)
    x, y = b.load(0, offset), b.load(1, offset)
    b.store(2, offset, b.alu("fadd", b.alu("fmul", x, y, exact=marked == "fmul"), x, exact=marked == "fadd"))
    assert any("fma" in name for name in mnemonics(checked(b.shader()))) == fused


def test_a_minimum_is_flushed_by_hand_before_gfx9():
    assert code_for("fmin(a, b)", "gfx803", exact=True) == "v_min_f32 v, v, v; v_mul_f32 v, 1.0, v"
    assert code_for("fmin(a, b)", "gfx803") == "v_min_f32 v, v, v"
    assert code_for("fmin(a, b)", "gfx900", exact=True) == "v_min_f32 v, v, v"


@pytest.mark.parametrize("opcode", ["frcp", "frsq", "fsqrt", "flog2", "fexp2"])
def test_an_approximate_function_minds_denormals_only_where_they_are_kept(opcode):
    shader = parse_expression(f"{opcode}(a)", "gfx900")
    keeping = evolve(shader, abi=evolve(shader.abi, float_mode=KEEPS_DENORMALS))
    assert len(mnemonics(checked(shader, exact=True))) == 1
    assert len(mnemonics(checked(keeping, exact=True))) > 1


def test_one_minus_a_step_is_the_opposite_step():
    assert "v_sub" not in code_for("fsub(1.0, b2f32(flt(a@32, b)))", "gfx1030")
