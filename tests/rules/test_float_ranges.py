from itertools import product

import numpy as np
import pytest
from attrs import evolve

from egraph_backend.api import parse_expression
from egraph_backend.check.differential.edges import edge_values
from egraph_backend.lang.lanes import compile_lanes
from egraph_backend.lang.library import shipped_meanings
from egraph_backend.lang.meanings import Meanings
from egraph_backend.lang.terms import Circuit, Gate
from egraph_backend.support.files import TextFile
from tests.helpers.compiled import checked, code_for, mnemonics
from tests.helpers.proofs import decide

BYTE = "u2f32(iand(a, 255))"


def code(expression, **options):
    return code_for(expression, "gfx1030", **options)


@pytest.mark.parametrize(
    ("gone", "needless", "needed"),
    [
        ("v_max_f32 v, 0,", "fmax(fadd(fsat(a), 2.0), 0.0)", "fmax(fadd(fmul(fsat(a), -3.0), 2.0), 0.0)"),
        ("v_min", "fmin(fmul(fsat(a), 255.0), 255.0)", "fmin(fmul(fsat(a), 256.0), 255.0)"),
        ("v_floor", f"ffloor(fadd({BYTE}, 3.0))", f"ffloor(fadd({BYTE}, 0.5))"),
        ("v_cmp", f"bcsel(flt({BYTE}, 255.5), b, c)", f"bcsel(flt({BYTE}, 255.0), b, c)"),
        ("v_cmp", "bcsel(flt(fmul(a, a), 0.0), b, c)", "bcsel(fge(fmul(a, a), 0.0), b, c)"),  # a NaN is neither
        ("v_cmp", "bcsel(flt(fadd(a, b), 2.0), fadd(a, b), 2.0)", "bcsel(flt(fadd(a, b), 2.0), 2.0, fadd(b, c))"),
        ("v_floor", "f2u32(ffloor(fmul(fsat(a), 9.0)))", "f2u32(ffloor(fadd(fsat(a), -0.5)))"),
        ("v_and", "fabs(fsqrt(fsat(a)))", "fabs(fsqrt(a))"),
        ("v_min", "fmax(fmin(i2f32(a), 7.0), 2.0)", "fmax(fmin(a, 7.0), 2.0)"),
    ],
)
def test_an_operation_goes_only_where_ranges_show_it_needless(gone, needless, needed):
    assert gone not in code(needless, exact=True)
    assert gone in code(needed, exact=True)


def test_a_guard_compares_floats():
    rule = TextFile("my.rules", "rule r: fsign(a@32) => 1.0 if flt(0.0, a)")
    assert code("fsign(fadd(fsat(a), 1.0))", rules=[rule]) == "v_mov_b32 v, 1.0"
    assert code("fsign(fsat(a))", rules=[rule]) == code("fsign(fsat(a))")


def test_a_guard_on_the_float_mode_too():
    rule = TextFile("my.rules", "rule r: fmax(a@32, 0.0) => a if flt(0.0, a) and not flush32")
    flushing = parse_expression("fmax(fadd(fsat(a), 1.0), 0.0)", "gfx1030")
    keeping = evolve(flushing, abi=evolve(flushing.abi, float_mode=0xF0))
    found = [mnemonics(checked(each, rules=[rule], without="float_ranges")) for each in (keeping, flushing)]
    assert [each[-1] for each in found] == ["v_add_f32", "v_max_f32"]


def test_a_contraction_may_not_leave_a_range_that_a_rule_counts_on():
    # 255 / 255 is 1 once it is rounded, and a little more before that.
    scaled = f"fsub(1.0, fmul({BYTE}, 0.003921569))"
    assert "v_fma" in code(f"fsqrt({scaled})")
    assert "v_fma" not in (found := code(f"fsqrt(fabs({scaled}))")) or "|" in found


def test_a_fraction_is_one_instruction_though_its_range_is_counted_on():
    found = code("fmin(fmul(ffract(fmul(fsat(a), 7.3)), 3.0), 4.0)")
    assert "v_fract_f32" in found and "v_min" not in found


def test_one_less_a_square_is_clamped_for_nothing():
    assert code("fmax(ffma(fneg(a), a, 1.0), 0.0)").endswith("1.0 clamp")
    assert "v_max" in code("fmax(ffma(fneg(a), b, 1.0), 0.0)")


def test_a_wrong_range_is_refuted():
    assert decide("range r: fadd(a, b)\n let min = 0").counterexample


@pytest.mark.parametrize(("name", "count"), [("add", 2), ("mul", 2), ("fma", 3)])
def test_what_is_assumed_of_rounding_holds(name, count):
    random = np.random.default_rng(0)
    for size, rounding in product((16, 32, 64), (0, 1)):
        first = [edge_values(random, size, 20_000) for _ in range(count)]
        steps = (random.integers(-2, 3, 20_000).astype(np.uint64) for _ in first)
        near = [(each + step) & np.uint64((1 << size) - 1) for each, step in zip(first, steps, strict=True)]
        operation = compile_lanes(Circuit.of_gate(Gate(f"ieee_{name}", size, (), rounding), [size] * count))
        holds = compile_lanes(
            Meanings(shipped_meanings()).function(f"order_of_{name}", [size] * (2 * count + 2)).circuit
        )
        for second in (near, [random.permutation(each) for each in first]):
            assert holds(*first, *operation(*first), *second, *operation(*second))[0].all()
