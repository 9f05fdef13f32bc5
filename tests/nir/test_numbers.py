"""A number that a person writes means that number, or is refused."""

import struct

import numpy as np
import pytest

from egraph_backend import InputError, ShaderBuilder, compile_expression
from egraph_backend.nir.base_types import BaseType, base_types
from egraph_backend.nir.mesa_folder import mesa_opcodes
from egraph_backend.nir.opcodes import nir_opcodes
from tests.helpers.commands import egb, refusal
from tests.helpers.shaders import by_lane


def floats(compute):
    """In three lanes, where `x` is 0.0, 1.0 and 2.0."""
    words = by_lane(lambda b, index: compute(b, b.alu("u2f32", index)), 3)
    return list(struct.unpack("<3f", struct.pack("<3I", *words)))


def power_of_x(b, x):
    power, left = b.variable(1), b.variable(3)
    with b.loop():
        with b.if_(b.alu("ieq", left, 0)):
            b.break_()
        b.assign(left, b.alu("iadd", left, -1))
        b.assign(power, b.alu("fmul", power, x))
    return power


def assigned_in_an_if(b, x):
    value = b.variable(x)
    with b.if_(b.alu("flt", x, 2)):
        b.assign(value, -5)
    return value


@pytest.mark.parametrize("size", [16, 32, 64])
def test_an_integer_in_a_float_operand(size):
    def compute(b, x):
        return b.alu("f2f32", b.alu("fmax", b.alu("fmul", b.alu(f"f2f{size}", x), 2), 3))

    assert floats(compute) == [3, 3, 4]


@pytest.mark.parametrize(
    ("compute", "expected"),
    [
        (power_of_x, [0, 1, 8]),
        (assigned_in_an_if, [-5, -5, 2]),
        (lambda b, x: b.alu("bcsel", b.alu("fge", x, 1), x, 7), [7, 1, 2]),
        (lambda b, x: b.alu("fadd", b.alu("bcsel", b.alu("feq", x, 2), 10, 20), x), [20, 21, 12]),
        (lambda b, x: b.components(b.alu("fmul", b.vector(2, 3), x))[1], [0, 3, 6]),
        (lambda b, x: b.components(b.vector(x, 1))[1], [1, 1, 1]),
        (lambda b, x: b.alu("ldexp", 3, 2), [12, 12, 12]),
        (lambda b, x: b.alu("fneg", np.int64(4)), [-4, -4, -4]),
        (lambda b, x: b.alu("i2f32", b.alu("iadd", np.int64(4), b.variable(1))), [5, 5, 5]),
        (lambda b, x: b.intrinsic("inclusive_scan", 2, reduction_op="fadd"), [2, 4, 6]),
        (lambda b, x: b.intrinsic("write_invocation_amd", x, 9, 1), [0, 9, 2]),
        (lambda b, x: b.alu("fmul", x, b.constant(0x40000000)), [0, 2, 4]),
        (lambda b, x: b.alu("ixor", x, b.alu("bcsel", b.alu("feq", x, 1), 0x80000000, 0)), [0, -1, 2]),
    ],
)
def test_a_number_takes_its_type_from_its_use(compute, expected):
    assert floats(compute) == expected


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda b, x: b.alu("iadd", x, 1.5), "1.5 is a float"),
        (lambda b, x: b.load(0, 4.0), "4.0 is a float"),
        (lambda b, x: b.alu("fadd_2x16", x, 2), "pair of floats"),
        (lambda b, x: (b.alu("fneg", both := b.variable(1)), b.alu("ineg", both), b.text()), r"write `1\.0`"),
        (lambda b, x: 1 if b.alu("ult", x, 2) else 0, "if_"),
        (lambda b, x: not b.variable(0), "if_"),
        (lambda b, x: b.components(x)[0] and x, "if_"),
        (lambda b, x: x == 0, "ieq"),
        (lambda b, x: x != b.variable(0), "ieq"),
        (lambda b, x: x < 3, "ieq"),
    ],
)
def test_the_builder_refuses(misuse, message):
    b = ShaderBuilder("gfx900")
    with pytest.raises(InputError, match=message):
        misuse(b, b.local_index())


@pytest.mark.parametrize(
    ("text", "message", "column"),
    [
        ("ffma(a, 3, b)", r"`3\.0` for the number, or `0x3`", 9),
        ("flt(a@16, -2@16)", r"`-2\.0`", 11),
        ("fneg(bcsel(c, 0x0, 10))", r"`10\.0`", 20),
        ("bcsel(flt(a, 0), 1, a)", r"`1\.0`", 18),
        ("iadd(a, 1.5)", "is a float", 9),
    ],
)
def test_an_expression_refuses(text, message, column):
    with pytest.raises(InputError, match=message) as raised:
        compile_expression(text, "gfx900")
    assert raised.value.location.column == column


@pytest.mark.parametrize(
    ("text", "value", "result"),
    [
        ("ffma(a, 3.0, 0)", "2.0", "0x40c00000"),
        ("fmul(a, 0x40000000)", "0x40000000", "0x40800000"),
        ("ldexp(u2f32(a), 1)", "3", "0x40c00000"),
        ("bcsel(flt(a, 0.0), 1, 2)", "0", "0x2"),
        ("ixor(a, -0.0)", "1.0", "0xbf800000"),
    ],
)
def test_what_is_plain_still_runs(text, value, result):
    assert egb("run", "-e", text, "--target", "gfx900", "--interpret", f"a={value}").stdout.split()[0] == result


def test_the_values_of_variables():
    assert "`a=2.0`" in refusal("run", "-e", "fmul(a, a)", "--target", "gfx900", "a=2")
    assert "is a float" in refusal("run", "-e", "ineg(a)", "--target", "gfx900", "a=1.5")


def test_the_types_are_mesas():
    pytest.importorskip("tinymesa")
    for name in nir_opcodes().keys() & mesa_opcodes().keys():
        theirs = mesa_opcodes()[name]
        operands, result = base_types(name, len(theirs.inputs))
        ours = [each is BaseType.FLOAT for each in (*operands, result)]
        assert ours == [each.is_float for each in (*theirs.inputs, theirs.output)], name
