"""In each sequence, `{}` stands for what is just enough there, and for what just is not."""

import pytest

from egraph_backend.check.static.findings import Kind
from egraph_backend.check.static.hazards import check_hazards
from tests.helpers.assembly import kinds_found

VALU, M0 = "v_mov_b32 v9, 0;", "s_mov_b32 m0, s2;"
ROW = "image_sample v0, v[4:5], s[0:7], s[8:11] dmask:1 dim:2D;"
NSA = ROW.replace("v[4:5]", "[v4, v6]")
LONG_NSA = "image_sample_d v0, [v4, v6, v8, v10, v12, v14], s[0:7], s[8:11] dmask:1 dim:2D;"
FETCH = "image_load v1, v[4:5], s[0:7] dmask:1 dim:2D;"
USE, STORE = "v_mov_b32 v1, v0;", "buffer_store_b32 v0, off, s[0:3], null;"
PARAMETER = "lds_param_load v0, attr0.x wait_vdst:"
EXPORT, YIELD = "exp mrt0 v0, v0, v0, v0 done;", "s_setprio 0; s_nop 0; s_nop 0"

HAZARDS = [
    ("gfx900", Kind.M0_THEN_INTERPOLATION, M0 + "{}; v_interp_p1_f32 v2, v0, attr0.x", "s_nop 0", ""),
    ("gfx900", Kind.M0_THEN_MESSAGE, M0 + "{}; s_sendmsg 9", "s_nop 0", ""),
    ("gfx810", Kind.RESULT_OVERLAPS, "v_interp_p1_f32 {}, v0, attr0.x", "v1", "v0"),
    ("gfx1010", Kind.WRITELANE_THEN_NSA, "v_writelane_b32 v9, s0, 0; {}", ROW, NSA),
    ("gfx1010", Kind.BROKEN_CLAUSE, "s_clause 1;" + ROW + "{}", ROW, NSA),
    ("gfx1030", Kind.EXEC_THEN_NSA, "s_mov_b64 exec, -1; {}", NSA, LONG_NSA),
    ("gfx1030", Kind.EXEC_THEN_NSA, "s_mov_b64 exec, -1; {};" + LONG_NSA, "s_nop 0", ""),
    ("gfx1100", Kind.BROKEN_CLAUSE, "s_clause 1;" + ROW + "{}", NSA, FETCH),
    ("gfx1100", Kind.VALU_THEN_PARAMETER, USE + VALU * 2 + PARAMETER + "{}", 2, 3),
    ("gfx1100", Kind.VALU_THEN_PARAMETER, USE + "v_rcp_f32 v9, v9;" + PARAMETER + "{}", 0, 1),
    ("gfx1100", Kind.VALU_THEN_PARAMETER, USE + "{}" + PARAMETER + "15", VALU * 15, VALU * 14),
    ("gfx1100", Kind.VALU_THEN_PARAMETER, f"again: {PARAMETER}{{}}; {USE} s_cbranch_scc0 again", 0, 1),
    ("gfx1100", Kind.MEMORY_THEN_PARAMETER, STORE + "{};" + PARAMETER + "0", "s_waitcnt_depctr 0xffe3", ""),
    ("gfx1100", Kind.MEMORY_THEN_PARAMETER, STORE + "{};" + PARAMETER + "0", "s_waitcnt_vscnt null, 0", "s_waitcnt 0"),
    ("gfx1201", Kind.MEMORY_THEN_PARAMETER, STORE + "ds_param_load v0, attr0.x wait_vm_vsrc:{}", 0, 1),
    (
        "gfx1100",
        Kind.TRANSCENDENTAL_USE,
        "v_rcp_f32 v2, v2;" + PARAMETER + "{}; v_mov_b32 v3, v2",
        0,
        15,
    ),
    ("gfx1150", Kind.EXPORT_PRIORITY, "s_setprio {};" + EXPORT + YIELD, 2, 1),
    ("gfx1150", Kind.EXPORT_PRIORITY, "s_setprio 2;" + EXPORT + "{}", YIELD, "s_setprio 0; s_nop 0"),
    (
        "gfx1150",
        Kind.EXPORT_PRIORITY,
        "s_setprio 2;" + EXPORT + "s_setprio 0; {}; s_nop 0; s_nop 0;" + VALU,
        "s_waitcnt_expcnt null, 0",
        "",
    ),
]


@pytest.mark.parametrize(("target", "kind", "text", "enough", "not_enough"), HAZARDS)
def test_hazard(target, kind, text, enough, not_enough):
    assert kinds_found(check_hazards, text.format(enough), target) == []
    assert kinds_found(check_hazards, text.format(not_enough), target) == [kind]


def test_an_image_store_may_be_overwritten_at_once():
    text = "image_store_mip v[0:3], v[4:6], s[0:7] dmask:15 unorm; v_mov_b32 v4, 0; v_mov_b32 v0, 0"
    assert kinds_found(check_hazards, text, "gfx900") == []


def test_salu_waits_by_itself_for_a_lane_mask_from_valu():
    text = "v_cndmask_b32 v0, 0, v1, vcc; v_cmp_eq_u32 vcc, 0, v0; {}"
    assert kinds_found(check_hazards, text.format("s_not_b64 s[0:1], vcc"), "gfx1100") == []
    assert kinds_found(check_hazards, text.format("v_cndmask_b32 v0, 0, v1, vcc"), "gfx1100") == [Kind.MASK_REWRITTEN]


def test_a_comparison_waits_by_itself_for_a_lane_mask_from_salu():
    text = "v_cndmask_b32 v0, 0, v1, vcc; s_not_b64 vcc, vcc; {}; v_cndmask_b32 v0, 0, v1, vcc"
    assert kinds_found(check_hazards, text.format("v_cmp_eq_u32 s[0:1], 0, v0"), "gfx1100") == []
    assert kinds_found(check_hazards, text.format(VALU), "gfx1100") == [Kind.MASK_REWRITTEN]
