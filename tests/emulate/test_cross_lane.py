"""Each lane of v0 holds 100 plus its index, and v1 holds 7. A test lists what v1 becomes in some of the lanes."""

import pytest

from egraph_backend.launch.errors import Fault
from egraph_backend.machine.locations import EXEC, sgpr, vgpr
from tests.helpers.assembly import run

ALL = 2**64 - 1
WITHOUT_LANE_1 = ALL ^ 2
WAIT = "; s_waitcnt lgkmcnt(0)"


def moved(text, target, lanes, mask=ALL):
    registers = {vgpr(0): range(100, 164), vgpr(1): 7, vgpr(2): [4 * (63 - lane) for lane in range(64)]}
    values = run(text, registers | {sgpr(EXEC, 2): mask}, target).values(vgpr(1))
    return {lane: values[lane] for lane in lanes}


@pytest.mark.parametrize(
    ("target", "control", "expected"),
    [
        ("gfx900", "quad_perm:[3,3,0,1]", {0: 103, 2: 100, 63: 161}),
        ("gfx900", "row_shl:2", {0: 102, 13: 115, 14: 7}),
        ("gfx900", "row_shr:2", {1: 7, 2: 100, 17: 7, 18: 116}),
        ("gfx900", "row_shr:2 bound_ctrl:1", {1: 0, 2: 100}),
        ("gfx900", "row_ror:1", {0: 115, 17: 116}),
        ("gfx900", "wave_shl:1", {15: 116, 63: 7}),
        ("gfx900", "wave_shr:1", {0: 7, 32: 131}),
        ("gfx900", "wave_rol:1", {0: 101, 63: 100}),
        ("gfx900", "wave_ror:1", {0: 163, 1: 100}),
        ("gfx900", "row_mirror", {0: 115, 17: 130}),
        ("gfx900", "row_half_mirror", {0: 107, 9: 114}),
        ("gfx900", "row_bcast:15 row_mask:0xa", {0: 7, 16: 115, 32: 7, 63: 147}),
        ("gfx900", "row_bcast:31 row_mask:0xc", {31: 7, 32: 131, 63: 131}),
        ("gfx900", "quad_perm:[0,1,2,3] bank_mask:0x2", {3: 7, 4: 104, 8: 7, 20: 120}),
        ("gfx1030", "row_share:3", {0: 103, 31: 119}),
        ("gfx1030", "row_xmask:5", {0: 105, 21: 116}),
        ("gfx1030", "dpp8:[7,0,0,0,0,0,0,1]", {0: 107, 9: 108, 63: 157}),
    ],
)
def test_dpp_pattern(target, control, expected):
    assert moved(f"v_mov_b32_dpp v1, v0 {control}", target, expected) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v_mov_b32_dpp v1, v0 row_share:1", 7),
        ("v_mov_b32_dpp v1, v0 row_share:1 bound_ctrl:1", 0),
        ("v_mov_b32_dpp v1, v0 row_share:1 fi:1", 101),
        ("v_mov_b32_dpp v1, v0 dpp8:[1,1,1,1,1,1,1,1]", 0),
        ("v_mov_b32_dpp v1, v0 dpp8:[1,1,1,1,1,1,1,1] fi:1", 101),
        ("v_permlane16_b32 v1, v0, 1, 0", 7),
        ("v_permlane16_b32 v1, v0, 1, 0 op_sel:[0,1]", 0),
        ("v_permlane16_b32 v1, v0, 1, 0 op_sel:[1,0]", 101),
        ("ds_swizzle_b32 v1, v0 offset:0x8001" + WAIT, 0),
        ("v_mov_b32 v2, 4; ds_bpermute_b32 v1, v2, v0" + WAIT, 0),
        ("v_readlane_b32 s0, v0, 1; v_mov_b32 v1, s0", 101),
    ],
)
def test_reading_an_inactive_lane(text, expected):
    assert moved(text, "gfx1030", [0, 1], WITHOUT_LANE_1) == {0: expected, 1: 7}


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("gfx900", "v_sub_u32_dpp v1, v0, v0 row_shl:3", {0: 3, 13: 7}),
        ("gfx1100", "v_add3_u32_e64_dpp v1, v0, v0, v1 row_shl:1", {0: 208}),
        ("gfx1030", "v_permlane16_b32 v1, v0, 0x21, 3", {0: 101, 1: 102, 8: 103, 17: 118}),
        ("gfx1030", "v_permlanex16_b32 v1, v0, 0x21, 3", {0: 117, 17: 102, 40: 151}),
        ("gfx1100", "v_permlane64_b32 v1, v0", {0: 132, 63: 131}),
        ("gfx704", "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,16)" + WAIT, {0: 116, 48: 132}),
        ("gfx704", "ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,8,5)" + WAIT, {0: 105, 47: 145}),
        ("gfx900", "ds_swizzle_b32 v1, v0 offset:0xc078" + WAIT, {0: 103, 6: 101, 40: 143}),
        ("gfx900", "ds_swizzle_b32 v1, v0 offset:0xe000" + WAIT, {0: 100, 1: 116, 2: 108}),
        ("gfx900", "ds_bpermute_b32 v1, v2, v0 offset:4" + WAIT, {0: 100, 1: 163, 63: 101}),
        ("gfx1030", "ds_bpermute_b32 v1, v2, v0" + WAIT, {0: 131, 63: 132}),
        ("gfx900", "v_and_b32 v2, 4, v2; ds_permute_b32 v1, v2, v0" + WAIT, {0: 163, 1: 162, 2: 0}),
        ("gfx900", "v_mbcnt_lo_u32_b32 v1, -1, v1; v_mbcnt_hi_u32_b32 v1, 5, v1", {0: 7, 32: 39, 33: 40, 63: 41}),
        ("gfx704", "s_mov_b64 exec, 0; v_writelane_b32 v1, 9, 63", {62: 7, 63: 9}),
        ("gfx900", "s_mov_b64 exec, 12; v_readfirstlane_b32 s0, v0; v_mov_b32 v1, s0", {1: 7, 3: 102}),
    ],
)
def test_other_lanes(target, text, expected):
    assert moved(text, target, expected) == expected


def test_the_halves_of_a_wave64_meet_in_shared_vgprs():
    moves = [("v8, v0", 3), ("v9, v0", 12), ("v1, v9", 3), ("v1, v8", 12)]
    text = ";".join(f"v_mov_b32_dpp {operands} quad_perm:[0,1,2,3] row_mask:{rows}" for operands, rows in moves)
    assert moved(text, "gfx1030", [0, 63]) == {0: 132, 63: 131}
    assert moved(text, "gfx1100", [0, 63]) == {0: None, 63: None}
    assert moved(text + "; v_mov_b32 v10, 0", "gfx1030", [0, 63]) == {0: None, 63: None}


def test_dpp_on_a_reversed_subtraction_is_refused():
    with pytest.raises(Fault, match="which operand DPP permutes"):
        moved("v_subrev_u32_dpp v1, v0, v0 row_shl:1", "gfx900", [])


def test_a_permute_wraps_at_the_size_of_a_wave32():
    registers = {vgpr(0): range(100, 132), vgpr(2): 4 * 59}
    assert run("ds_bpermute_b32 v1, v2, v0; s_wait_dscnt 0", registers, "gfx1201", 32).values(vgpr(1))[0] == 127
