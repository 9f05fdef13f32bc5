import pytest

from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.support.errors import InputError
from tests.helpers.shaders import by_lane, run_shader


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_a_built_shader_runs(target):
    b = ShaderBuilder(target, workgroup_size=4)
    offset = b.alu("ishl", b.global_index(), 2)
    b.store(1, offset, b.alu("f2u32", b.alu("fmul", b.alu("u2f32", b.load(0, offset)), 1.5)))
    assert run_shader(b.shader(), [range(8), [0] * 8], groups=2)[1] == [0, 1, 3, 4, 6, 7, 9, 10]


def test_the_text_is_nir():
    b = ShaderBuilder("gfx900", push_constants=1)
    value = b.variable(b.push_constant(0))
    with b.if_(b.alu("ult", value, 10)):
        b.assign(value, b.alu("fneg", value, exact=True))
    assert [" ".join(line.split()) for line in b.text().partition("impl main {\n")[2].splitlines()] == [
        "block b0:",
        "32 %0 = @load_scalar_arg_amd (base=2, arg_upper_bound_u32_amd=0)",
        "32 %1 = load_const (0x0000000a)",
        "1 %2 = ult %0, %1",
        "if %2 {",
        "block b1:",
        "32 %3 = fneg! %0",
        "} else {",
        "block b2:",
        "}",
        "block b3:",
        "32 %4 = phi b1: %3, b2: %0",
        "block b4:",
        "}",
    ]


def test_a_scalar_operand_goes_with_every_component():
    assert by_lane(lambda b, index: b.components(b.alu("imul", b.vector(1, index), 3))[1], 4) == [0, 3, 6, 9]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda b: b.alu("iadd", b.constant(1, 16), b.constant(1, 32)), "has 32 bits, but needs 16"),
        (lambda b: b.alu("iaddd", 1, 2), "did you mean `iadd`"),
        (lambda b: b.alu("iadd", 1), "takes 2 operands"),
        (lambda b: b.constant(256, 8), "does not fit"),
        (lambda b: b.constant(1, 7), "1, 8, 16, 32 or 64 bits"),
        (lambda b: b.assign(b.variable(0), b.constant(0, 64)), "cannot take a value of 64"),
        (lambda b: b.break_(), "outside any loop"),
        (lambda b: b.else_(), "directly in an if"),
        (lambda b: b.push_constant(0), "no word 0"),
        (lambda b: b.alu("ineg", ShaderBuilder("gfx900").constant(1)), "another builder"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(ShaderBuilder("gfx900"))
