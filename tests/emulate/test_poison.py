"""Undefined bits, and results that have not arrived. Registers that a test does not give are undefined."""

import pytest

from egraph_backend.launch.dispatch import SCRATCH
from egraph_backend.launch.errors import Fault
from egraph_backend.machine.locations import EXEC, sgpr, vgpr
from tests.helpers.assembly import run

LOW_HALF = vgpr(0).part(0, 2)
POINTER = {sgpr(0, 2): SCRATCH.start, vgpr(1): 0}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v_add_nc_u32 v1, 1, v0", None),
        ("v_add_nc_u32 v1, 1, v0; v_and_b32 v1, 0xffff, v1", 6),
        ("v_lshlrev_b32 v1, 3, v0; v_bfe_u32 v1, v1, 0, 19", 40),
        ("v_lshlrev_b32 v1, 3, v0; v_bfe_u32 v1, v1, 0, 20", None),
        ("v_cvt_f32_f16 v1, v0", 0x34A00000),
        ("v_cndmask_b32 v1, v9, 3, exec", 3),
        ("v_cndmask_b32 v1, 2, 3, vcc", None),
        ("v_mov_b32 v1, s9", None),
        ("v_readfirstlane_b32 s0, v0; s_and_b32 s0, s0, 7; v_mov_b32 v1, s0", 5),
        ("v_mov_b32 v2, 0; ds_read_b32 v1, v2; s_waitcnt 0", None),
        ("v_mov_b32 v2, 0; ds_write_b32 v2, v0; ds_read_u16 v1, v2; s_waitcnt 0", 5),
        ("v_mov_b32 v2, 0; ds_write_b32 v2, v0; ds_read_b32 v1, v2; s_waitcnt 0", None),
    ],
)
def test_garbage_above_a_half(text, expected):
    assert run(text, {LOW_HALF: 5}).values(vgpr(1))[0] == expected


@pytest.mark.parametrize(("target", "high"), [("gfx803", None), ("gfx1030", 0x1234)])
def test_the_other_half_of_a_16_bit_result(target, high):
    wave = run("v_add_f16 v0, v0, v0", {vgpr(0): 0x12343C00}, target)
    assert (wave.values(LOW_HALF)[0], wave.values(vgpr(0).part(2, 2))[0]) == (0x4000, high)


def test_lanes_are_defined_one_by_one():
    wave = run("v_mov_b32 v0, 1; v_writelane_b32 v0, 2, 2; s_mov_b64 exec, -1; v_not_b32 v1, v0", {sgpr(EXEC, 2): 1})
    assert wave.values(vgpr(1))[:4] == [0xFFFFFFFE, None, 0xFFFFFFFD, None]


def test_an_operand_without_a_meaning_gives_poison():
    wave = run("v_sin_f32 v0, v0", {vgpr(0): [0, 0x44000000] * 32}, "gfx803")
    assert wave.values(vgpr(0))[:2] == [0, None]


def test_an_xor_swap_moves_poison_like_a_copy():
    swap = "v_xor_b32 v0, v0, v1; s_xor_b32 s0, s0, s1; v_xor_b32 v1, v0, v1; {}; v_xor_b32 v0, v0, v1"
    wave = run(swap.format("s_xor_b32 s1, s0, s1; s_xor_b32 s0, s0, s1"), {vgpr(1): 5, sgpr(0): 6})
    assert [wave.values(reg)[0] for reg in (vgpr(0), vgpr(1), sgpr(0), sgpr(1))] == [5, None, None, 6]
    assert run(swap.format("v_mov_b32 v1, v7"), {vgpr(1): 5}).values(vgpr(0))[0] is None


def test_an_xor_swap_of_halves():
    selects = "src0_sel:WORD_1 src1_sel:WORD_0"
    text = ";".join(f"v_xor_b32_sdwa v0, v0, v0 dst_sel:WORD_{half} {selects}" for half in (0, 1, 0))
    wave = run(text, {LOW_HALF: 5}, "gfx803")
    assert (wave.values(LOW_HALF)[0], wave.values(vgpr(0).part(2, 2))[0]) == (None, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("global_store_dword v1, v0, s[0:1]", "global_store_dword at 0x0, .*: lane 0 stores undefined bits"),
        ("global_atomic_add v1, v0, s[0:1]", "stores undefined bits"),
        ("global_load_dword v2, v0, s[0:1]", "the address has undefined bits in lane 0"),
        ("s_load_dword s4, s[2:3], 0", "the address has undefined bits"),
        ("s_cmp_eq_u32 s9, 0; s_cbranch_scc0 0", "s_cbranch_scc0 at 0x4, .*: the condition is undefined"),
        ("v_cmp_eq_u32 vcc, 5, v0; s_and_b64 exec, exec, vcc", "exec gets undefined bits"),
    ],
)
def test_poison_is_a_fault_where_it_matters(text, message):
    with pytest.raises(Fault, match=message):
        run(text, POINTER | {LOW_HALF: 5})


def test_the_defined_part_of_a_register_may_be_stored():
    text = "global_store_short v1, v0, s[0:1]; global_load_ushort v2, v1, s[0:1]; s_waitcnt 0"
    assert run(text, POINTER | {LOW_HALF: 5}).values(vgpr(2))[0] == 5


LOADS = "global_load_dword v2, v1, s[0:1]; global_load_dword v3, v1, s[0:1];"


@pytest.mark.parametrize(
    ("target", "text", "wait", "message"),
    [
        ("gfx900", LOADS + "{}; v_mov_b32 v4, v2", "vmcnt(1)", r"load at 0x0 may not have written v2; .* vmcnt\(1\)"),
        ("gfx900", LOADS + "s_waitcnt vmcnt(1); {}; v_mov_b32 v3, 0", "vmcnt(0)", r"v3; it needs vmcnt\(0\)"),
        ("gfx900", LOADS + "global_store_dword v1, v1, s[0:1]; {}; v_mov_b32 v3, 0", "vmcnt(1)", r"vmcnt\(1\)"),
        ("gfx1030", LOADS + "global_store_dword v1, v1, s[0:1]; {}; v_mov_b32 v3, 0", "vmcnt(0)", r"vmcnt\(0\)"),
        ("gfx1100", LOADS + "s_mov_b64 exec, 0; {}; v_mov_b32 v3, 0", "vmcnt(0)", "v3"),
        (
            "gfx900",
            "s_load_dword s2, s[0:1], 0; s_load_dword s3, s[0:1], 0; s_waitcnt lgkmcnt(1); {}; s_mov_b32 s4, s2",
            "lgkmcnt(0)",
            "s2",
        ),
    ],
)
def test_a_result_may_not_be_touched_before_its_wait(target, text, wait, message):
    run(text.format(f"s_waitcnt {wait}"), POINTER, target)
    with pytest.raises(Fault, match=message):
        run(text.format(""), POINTER, target)


def test_before_gfx11_other_lanes_may_use_the_register():
    text = "s_mov_b64 exec, 1; global_load_dword v2, v1, s[0:1]; s_mov_b64 exec, 2; v_mov_b32 v2, 7; s_waitcnt 0"
    assert run(text, POINTER).values(vgpr(2))[1] == 7
