"""What NIR means in a fragment shader: inputs, derivatives and helper lanes."""

import numpy as np
import pytest

from egraph_backend.launch.errors import Fault
from tests.helpers.stages import COVERED, fragment_shader, fragment_wave, live_floats, shade_pixels, stored

# %1 is zero, %2 the barycentrics, %3 the lane's square, %4 the lane, and %5 true in lanes 0 and 7.
START = """32 %1 = load_const (0x00000000)
32x2 %2 = @load_vector_arg_amd (base=3)
32 %3 = @load_vector_arg_amd (base=4)
64 %90 = load_const (0xffffffffffffffff)
32 %4 = @mbcnt_amd (%90, %1)
64 %91 = load_const (0x0000000000000081)
1 %5 = @inverse_ballot (%91)
"""
EXPORT = "\n32x4 %98 = vec4 %20, %20, %20, %20\n@export_amd (%98) (base=0, wrmask=x, flags=6)"
BUFFER = """32 %80 = @load_scalar_arg_amd (base=1)
32x4 %81 = @load_smem_amd (%80, %1) (align_mul=16, align_offset=0)
32 %82 = load_const (0x00000002)
32 %83 = ishl %4, %82
"""


def run(body, **options):
    """`body` computes %20."""
    return shade_pixels(fragment_shader("gfx1030", START + body + EXPORT, can_discard=True), **options)


@pytest.mark.parametrize(
    ("load", "expected"),
    [
        ("@load_interpolated_input (%2, %1)", [9, 10, 11, 12, 16, 117, 118]),
        ("@load_input (%1)", [1] * 5 + [101] * 2),
        ("@load_input_vertex (%10, %1)", [16] * 7),
    ],
)
def test_inputs(load, expected):
    assert live_floats(run(f"32 %10 = load_const (0x00000002)\n32 %20 = {load} (base=0, component=2)")) == expected


WIDEN = "v_cvt_f32_f16 v3, v3"


@pytest.mark.parametrize(
    ("target", "size", "assembly"),
    [
        ("gfx803", 32, "v_interp_p1_f32 v3, v0, attr0.x; v_interp_p2_f32 v3, v1, attr0.x"),
        ("gfx900", 16, f"v_interp_p1ll_f16 v3, v0, attr0.x high; v_interp_p2_f16 v3, v1, attr0.x, v3 high; {WIDEN}"),
        (
            "gfx810", 16, "v_interp_mov_f32 v3, p0, attr0.x; v_interp_p1lv_f16 v3, v0, attr0.x, v3 high;"
            f"v_interp_p2_f16 v3, v1, attr0.x, v3 high; {WIDEN}",
        ),
        ("gfx1100", 32, "lds_param_load v4, attr0.x; v_interp_p10_f32 v3, v4, v0, v4; v_interp_p2_f32 v3, v4, v1, v3"),
        (
            "gfx1100", 16, "lds_param_load v4, attr0.x; v_interp_p10_f16_f32 v3, v4.h, v0, v4.h;"
            "v_interp_p2_f16_f32 v3.l, v4.h, v1, v3; v_cvt_f32_f16 v3, v3.l",
        ),
    ],
)  # fmt: skip
def test_interpolation_rounds_as_in_the_emulator(target, size, assembly):
    high = ", io location=VARYING_SLOT_VAR0 slots=1 high_16bits" * (size == 16)
    load = f"{size} %10 = @load_interpolated_input (%2, %1) (base=0, component=0{high})\n32 %20 = f2f32 %10"
    shader = fragment_shader(target, START + load + EXPORT)
    numbers = np.random.default_rng(1).normal(size=(2, 1, 4, 3 * 32 // size))
    wave = fragment_wave(numbers.astype(f"<f{size // 8}").view("<u4"))
    code = f"s_mov_b32 m0, s3; {assembly}; exp mrt0 v3, off, off, off done" + " vm" * (target != "gfx1100")
    interpreted = live_floats(shade_pixels(shader, wave=wave))
    assert len(set(interpreted) - {None}) == 7
    assert live_floats(shade_pixels(shader, code, wave)) == interpreted


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ddx", [1, 1, 1, 1, 9, 17, 17]),
        ("ddx_coarse", [1, 1, 1, 1, 9, 17, 17]),
        ("ddx_fine", [1, 1, 5, 5, 13, 17, 17]),
        ("ddy", [4, 4, 4, 4, 20, 36, 36]),
        ("ddy_fine", [4, 8, 4, 8, 24, 36, 40]),
    ],
)
def test_derivatives(name, expected):
    assert live_floats(run(f"32 %20 = @{name} (%3)")) == expected


def test_a_demoted_lane_goes_on_as_a_helper():
    assert live_floats(run("@demote_if (%5)\n32 %20 = @ddx_fine (%3)")) == [1, 5, 5, 17, 17]
    is_helper = "@demote_if (%5)\n1 %10 = @is_helper_invocation\n32 %11 = b2f32 %10\n32 %20 = @quad_swap_vertical (%11)"
    assert live_floats(run(is_helper)) == [0, 1, 0, 1, 1]


def test_a_terminated_lane_is_not_computed():
    assert live_floats(run("@terminate_if (%5)\n32 %20 = @ddx_fine (%3)")) == [None, 5, 5, 17, 17]


def test_a_derivative_is_undefined_in_a_branch_that_splits_its_quad():
    body = """if %5 {\nblock b1:\n} else {\nblock b2:\n32 %10 = @ddx_fine (%3)\n}
        block b3:\n32 %20 = phi b1: %3, b2: %10"""
    assert live_floats(run(body)) == [0, None, 5, 5, 49, 17, 17]


@pytest.mark.parametrize("name", ["demote", "terminate"])
def test_a_loop_ends_when_all_its_lanes_are_discarded(name):
    never_taken = "if %5 {\nblock b2:\nbreak\n} else {\nblock b3:\n}"
    body = f"32 %20 = @ddx (%3)\nloop {{\nblock b1:\n@{name}\n{never_taken}\nblock b4:\n}}\nblock b5:"
    assert live_floats(run(body)) == []


def test_helpers_take_part_in_subgroup_operations_only_if_they_run():
    count = "32 %10 = load_const (0x3f800000)\n32 %20 = @reduce (%10) (reduction_op=fadd, cluster_size=0)"
    assert live_floats(run(count))[0] == 7
    assert live_floats(run(count, always_runs_helpers=True))[0] == 12
    assert live_floats(run(f"32 %11 = @ddx (%3)\n{count}"))[0] == 12
    assert live_floats(run(f"32 %11 = @ddx (%3)\n@demote_if (%5)\n{count}"))[0] == 8


def test_helpers_store_nothing():
    store = "@store_ssbo (%82, %81, %83) (wrmask=x, access=none, align_mul=4, align_offset=0)"
    dispatch = run(f"{BUFFER}@demote_if (%5)\n{store}\n32 %20 = @ddx (%3)")
    assert stored(dispatch) == [0, 2, 2, 2, 0, 0, 0, 0, 2, 2, 0, 0]


def test_an_atomic_gives_helpers_nothing_though_they_may_branch_and_load_by_it():
    body = """32 %10 = @ssbo_atomic (%81, %83, %82) (access=none, atomic_op=iadd)
        32 %11 = @load_ssbo (%81, %10) (access=none, align_mul=4, align_offset=0)
        1 %12 = ieq %10, %1\nif %12 {\nblock b1:\n} else {\nblock b2:\n}\nblock b3:
        32 %13 = u2f32 %11\n32 %20 = @ddx_fine (%13)"""
    dispatch = run(BUFFER + body)
    assert (live_floats(dispatch), stored(dispatch)) == ([0, 0, 0, 0, None, 0, 0], (2 * COVERED).tolist())


def test_a_live_lane_may_not_discard_on_undefined_bits():
    with pytest.raises(Fault, match="the condition has undefined bits in lane 0"):
        run("1 %10 = undefined\n@demote_if (%10)\n32 %20 = mov %3")
