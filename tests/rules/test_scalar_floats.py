import re

import pytest

from egraph_backend.machine.fitting import fits
from egraph_backend.machine.loading import load_machine
from egraph_backend.nir.builder import ShaderBuilder
from tests.helpers.compiled import checked, code_for, mnemonics
from tests.helpers.instructions import instruction

TARGETS = ("gfx1150", "gfx1201")


def scalar_code(expression, target):
    return code_for(expression, target, uniform=" ".join(set(re.findall(r"\b[abc]\b", expression)))).replace("_num", "")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("expression", "code"),
    [
        ("fadd(fmul(a, b), c)", "s_fmac_f32 s, s, s"),
        ("ffma(a, b, 3.0)", "s_fmaak_f32 s, s, s, 0x40400000"),
        ("ffma(a, 3.0, b)", "s_fmamk_f32 s, s, 0x40400000, s"),
        ("fmin(a, ffloor(b))", "s_floor_f32 s, s; s_min_f32 s, s, s"),
        ("f2u32(fmul(u2f32(a), 0.5))", "s_cvt_f32_u32 s, s; s_mul_f32 s, 0.5, s; s_cvt_u32_f32 s, s"),
        ("bcsel(flt(a, b), a, c)", "s_cmp_lt_f32 s, s; s_cselect_b32 s, s, s"),
        ("fadd(a@16, 1.0)", "s_add_f16 s, 1.0, s"),
        ("ffma(a@16, b, c)", "s_fmac_f16 s, s, s"),
        ("f2f32(unpack_32_2x16_split_y(a))", "s_cvt_hi_f32_f16 s, s"),
    ],
)
def test_uniform_floats_stay_on_the_scalar_unit(expression, code, target):
    assert scalar_code(expression, target) == code


def test_they_need_uniform_operands_and_the_unit():
    assert code_for("fmul(a, b)", "gfx1150", uniform="a") == "v_mul_f32 v, s, v"
    assert scalar_code("fmul(a, b)", "gfx1100") == "v_mul_f32 v, s, s"


def test_gfx12_has_approximate_functions_and_64_bit_arithmetic():
    assert scalar_code("fmul(frcp(a), b)", "gfx1201") == "v_s_rcp_f32 s, s; s_mul_f32 s, s, s"
    assert scalar_code("fsqrt(fneg(a))", "gfx1201") == "v_s_sqrt_f32 s, -s"
    assert scalar_code("iadd(imul(a@64, b), c)", "gfx1201") == "s_mul_u64 s, s, s; s_add_nc_u64 s, s, s"


@pytest.mark.parametrize(("target", "add"), [("gfx1100", "v_add_f32"), ("gfx1150", "s_add_f32")])
def test_a_uniform_sum_round_a_loop_stays_where_it_is_made(target, add):
    b = ShaderBuilder(target, push_constants=1)
    total, count = b.variable(0.0), b.variable(0)
    with b.loop():
        with b.if_(b.alu("uge", count, 5)):
            b.break_()
        b.assign(total, b.alu("fadd", total, b.push_constant(0)))
        b.assign(count, b.alu("iadd", count, 1))
    b.store(0, b.alu("ishl", b.local_index(), 2), total)
    code = mnemonics(checked(b.shader()))
    assert add in code and "v_readfirstlane_b32" not in code


@pytest.mark.parametrize(("target", "allowed"), [("s4", True), ("vcc_lo", False)])
def test_a_pseudo_scalar_result_is_never_in_vcc(target, allowed):
    machine = load_machine("gfx1201", 32)
    assert bool(fits(instruction(f"{target} = v_s_rcp_f32 s0", machine), machine)) == allowed
