"""Fragment waves in the emulator: what they compute, and each way in which their code can be wrong."""

import numpy as np
import pytest

from egraph_backend.launch.errors import Fault
from tests.helpers.stages import COVERED, fragment_shader, live_floats, shade_pixels, stored

INTERPOLATED = [9, 10, 11, 12, 16, 117, 118]
DONE = "exp mrt0 v3, off, off, off done"
VINTRP = f"s_mov_b32 m0, s3; v_interp_p1_f32 v3, v0, attr0.y; v_interp_p2_f32 v3, v1, attr0.y; {DONE} vm"
VINTERP = f"""s_mov_b32 m0, s3; lds_param_load v4, attr0.y
    v_interp_p10_f32 v3, v4, v0, v4 wait_exp:0; v_interp_p2_f32 v3, v4, v1, v3 wait_exp:7; {DONE}"""
WQM, EXACT = "s_mov_b64 s[8:9], exec; s_wqm_b64 exec, exec", "s_mov_b64 exec, s[8:9]"
DESCRIPTOR = "s_mov_b32 s3, 0; s_load_dwordx4 s[4:7], s[2:3], 0; s_waitcnt 0"
LANE = "v_mbcnt_lo_u32_b32 v5, -1, 0; v_lshlrev_b32 v5, 2, v5"


def run(target, assembly, **state):
    return shade_pixels(fragment_shader(target, **state), assembly)


@pytest.mark.parametrize(("target", "assembly"), [("gfx704", VINTRP), ("gfx1030", VINTRP), ("gfx1100", VINTERP)])
def test_each_quad_interpolates_its_own_primitive(target, assembly):
    assert live_floats(run(target, assembly)) == INTERPOLATED


@pytest.mark.parametrize(("parameter", "expected"), [("p0", [1] * 5 + [101] * 2), ("p10", [8] * 7), ("p20", [16] * 7)])
def test_a_parameter_can_be_moved(parameter, expected):
    assembly = f"s_mov_b32 m0, s3; v_interp_mov_f32 v3, {parameter}, attr0.x; {DONE} vm"
    assert live_floats(run("gfx900", assembly)) == expected


def test_a_parameter_load_overwrites_the_inactive_lanes_of_a_quad():
    assembly = f"""s_mov_b32 m0, s3; lds_param_load v2, attr0.x; s_waitcnt expcnt(0)
        v_mov_b32 v3, v2 quad_perm:[1,1,1,3] fi:1; {DONE}"""
    assert live_floats(run("gfx1100", assembly)) == [8, 8, 8, 0, 0, 8, 8]


@pytest.mark.parametrize(
    ("target", "difference"),
    [
        ("gfx900", "v_sub_f32 v3, v2, v2 quad_perm:[1,0,3,2] bound_ctrl:1"),
        ("gfx900", "v_mov_b32 v3, 0; v_sub_f32 v3, v2, v2 quad_perm:[1,0,3,2]"),
        ("gfx704", "ds_swizzle_b32 v3, v2 offset:0x80b1; s_waitcnt 0; v_sub_f32 v3, v3, v2"),
        ("gfx1030", "v_mov_b32 v0, v2; v_sub_f32 v3, v0, v0 quad_perm:[1,0,3,2] fi:1"),
        ("gfx1030", "v_mov_b32 v4, v2; v_sub_f32 v3, v4, v4 quad_perm:[1,0,3,2] fi:1"),
    ],
)
def test_a_derivative_is_undefined_where_a_helper_was_not_computed(target, difference):
    assert live_floats(run(target, f"{WQM}; {difference}; {EXACT}; {DONE} vm")) == [1, -1, 5, -5, -13, 17, -17]
    assert live_floats(run(target, f"{difference}; {DONE} vm")) == [1, -1, 5, -5, None, 17, -17]


def test_the_valid_mask_says_which_pixels_survive_but_revives_no_helper():
    (shaded,) = run("gfx900", f"s_mov_b64 exec, 0x3d; v_mov_b32 v3, 0; {DONE} vm", can_discard=True).results
    assert np.flatnonzero(shaded.survivors).tolist() == [0, 2, 3]


def test_a_shader_that_cannot_discard_need_not_export_from_gfx10_on():
    (shaded,) = run("gfx1010", "", formats=()).results
    assert np.array_equal(shaded.survivors[: len(COVERED)], COVERED)


@pytest.mark.parametrize(("target", "registers"), [("gfx900", "v3, off, off, v4"), ("gfx1030", "v3, v4, off, off")])
def test_alpha_has_moved_in_the_format_of_red_and_alpha(target, registers):
    dispatch = run(target, f"v_mov_b32 v3, 1.0; v_mov_b32 v4, 2.0; exp mrt0 {registers} done vm", formats=("32_AR",))
    assert [live_floats(dispatch, channel=each)[0] for each in (0, 3)] == [1, 2]


def test_a_helper_may_branch_on_the_result_of_an_atomic_that_it_skipped():
    assembly = f"""{DESCRIPTOR}; {LANE}; v_mov_b32 v6, 1; buffer_atomic_add v6, v5, s[4:7], 0 offen glc; s_waitcnt 0
        {WQM}; v_mov_b32 v3, 1.0; v_cmpx_eq_u32 0, v6; v_mov_b32 v3, 2.0; {EXACT}; {DONE} vm"""
    dispatch = run("gfx1030", assembly)
    assert (live_floats(dispatch), stored(dispatch)) == ([2] * 7, COVERED.tolist())


STORE = f"{DESCRIPTOR}; {WQM}; {LANE}; buffer_{{}} v2, v5, s[4:7], 0 offen"
TWO = {"formats": ("32_R", "32_R")}
FAULTS = [
    ("gfx900", VINTRP.replace("m0, s3", "m0, 0"), {}, "M0 is 0x0, but prim_mask is 0x20280"),
    ("gfx900", VINTRP.replace("m0, s3", "s4, s3"), {}, "M0 is undefined"),
    ("gfx1100", VINTERP.replace("s_mov_b32 m0, s3", "s_and_b32 m0, s3, 0xffff"), {}, "M0 is 0x280"),
    ("gfx900", VINTRP.replace("attr0", "attr1"), {}, "reads attribute 1, but the pipeline has 1"),
    ("gfx810", "s_mov_b32 m0, s3; .long 0xd4000000", {}, "16 banks"),
    ("gfx1100", VINTERP.replace("wait_exp:0", "wait_exp:1"), {}, r"may not have written v4; it needs expcnt\(0\)"),
    ("gfx900", "exp mrt0 v2, off, off, off vm", {}, "last export lacks `done`"),
    ("gfx900", "exp mrt0 v2, off, off, off done", {}, "lacks the valid mask"),
    ("gfx1100", "exp mrt0 v2, off, off, off done; exp mrt1 v2, off, off, off", TWO, "follows the export"),
    ("gfx900", "", {"formats": ()}, "ends without an export"),
    ("gfx1030", "", {"formats": (), "can_discard": True}, "ends without an export"),
    ("gfx1030", "", {}, "does not export mrt0"),
    ("gfx1100", "exp mrt1 v2, off, off, off done", TWO, "does not export mrt0"),
    ("gfx1100", "exp mrt1 v2, off, off, off; exp mrt0 v2, off, off, off done", TWO, "exported before mrt1"),
    ("gfx1100", "exp mrt0 v2, off, off, off; exp mrtz v2, off, off, off done", {"writes_z": True}, "mrtz must be"),
    ("gfx1100", "exp mrt0 v2, off, off, off; exp mrt0 v2, off, off, off done", {}, "mrt0 is exported twice"),
    ("gfx1100", "exp mrt1 v2, off, off, off done", {}, "no export format for mrt1"),
    ("gfx1100", "exp mrt0 v2, v2, off, off done", {}, "32_R, which has no channel y"),
    ("gfx1100", "exp mrt0 v2, v2, v2, off done", {"formats": ("FP16_ABGR",)}, "no channel z"),
    ("gfx900", "exp mrt0 v2, v2, off, off done vm", {"formats": ("FP16_ABGR",)}, "so it must be compressed"),
    ("gfx900", "exp mrt0 v2, v2, off, off done compr vm", {}, "so it must not be compressed"),
    ("gfx900", "exp mrt0 off, off, off, off done vm", {"formats": ()}, "cannot go to mrt0"),
    ("gfx1100", ".long 0xf8000890, 0", {"formats": ()}, "cannot go to null"),
    ("gfx900", "s_mov_b64 exec, 1; exp mrt0 v2, off, off, off done vm", {}, "leave out a covered pixel"),
    (
        "gfx1100", "exp mrt0 v2, off, off, off; s_waitcnt 0; s_mov_b64 exec, 1; exp mrt1 v2, off, off, off done",
        TWO | {"can_discard": True}, "not those of the wave's first export",
    ),
    ("gfx900", "exp mrt0 v2, off, off, off; v_mov_b32 v2, 0", {}, r"may not have read v2; it needs expcnt\(0\)"),
    ("gfx1201", "export mrt0 v2, off, off, off; s_wait_expcnt 1; s_mov_b64 exec, 0", {}, "may not have read exec_lo"),
    (
        "gfx1100", "s_mov_b32 m0, s3; exp mrt0 v2, off, off, off; lds_param_load v4, attr0.x; s_waitcnt expcnt(1);"
        "v_mov_b32 v2, 0", {}, "may not have read v2",
    ),
    ("gfx900", STORE.format("store_dword"), {}, "writes memory in lane 4, which is a helper"),
    ("gfx900", STORE.format("atomic_add"), {}, "writes memory in lane 4, which is a helper"),
    ("gfx1030", "v_cmpx_eq_u32 0, v9", {}, "exec gets undefined bits"),
    ("gfx1030", "s_mov_b32 m0, 0; s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)", {}, "only an NGG shader"),
]  # fmt: skip


@pytest.mark.parametrize(("target", "assembly", "state", "message"), FAULTS, ids=[each[-1] for each in FAULTS])
def test_faults(target, assembly, state, message):
    with pytest.raises(Fault, match=message):
        run(target, assembly, **state)
