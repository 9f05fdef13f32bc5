import re

import pytest

from tests.helpers.compiled import code_for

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
