"""Each case is a program, and its finished form with every given instruction shown as a dot."""

import pytest

from tests.helpers.listings import finished_listing

ADDED = ("s_waitcnt", "s_nop", "v_nop", "s_clause", "s_delay_alu", "s_sendmsg", "v_dual")


def finished(text, target, wave_size=64, hints=False):
    lines = [
        line
        for line in finished_listing(text, target, wave_size)
        if hints or not line.startswith(("s_clause", "s_delay"))
    ]
    return " ".join(line if line.startswith(ADDED) else "." for line in lines)


def load(number, descriptor="s[0:3]"):
    return f"v{number} = buffer_load_dword {descriptor} v0 0\n"


def use(register):
    return f"v20 = v_xor_b32 {register} v21\n"


WORK = "v22 = v_not_b32 v23\n"
STORE = "buffer_store_dword s[0:3] v0 0 v9\n"
DPP = "v2 = v_mov_b32 v1 dpp_ctrl=0x140 row_mask=15 bank_mask=15 bound_ctrl=1"


def test_a_wait_leaves_later_loads_in_flight():
    code = load(1) + WORK * 8 + load(2) + use("v1") + WORK * 8 + use("v2")
    assert finished(code, "gfx1030") == ". " * 10 + "s_waitcnt vmcnt(1) " + ". " * 9 + "s_waitcnt vmcnt(0) ."


def test_loads_that_arrive_together_share_a_wait():
    assert finished(load(1) + load(2) + use("v1") + use("v2"), "gfx1030") == ". . s_waitcnt vmcnt(0) . ."


@pytest.mark.parametrize(("target", "count"), [("gfx900", 1), ("gfx1030", 0)])
def test_stores_count_with_loads_before_gfx10(target, count):
    assert finished(load(1) + STORE + use("v1"), target) == f". . s_waitcnt vmcnt({count}) ."


def test_a_scalar_load_may_overtake():
    code = "s4 = s_load_dword s[0:1] off \n v1 = ds_read_b32 v0 \n" + use("s4")
    assert finished(code, "gfx1030") == ". . s_waitcnt lgkmcnt(0) ."


def test_overwriting_waits_unless_it_is_a_load_of_the_same_queue():
    assert finished(load(1) + "v1 = v_mov_b32 0", "gfx900") == ". s_waitcnt vmcnt(0) ."
    assert finished(load(1) + "v1 = ds_read_b32 v0", "gfx900") == ". s_waitcnt vmcnt(0) ."
    assert finished(load(1) + load(1), "gfx900") == ". ."


def test_an_access_without_operands_is_counted():
    assert finished("v1 = ds_append \n v1 = v_mov_b32 0", "gfx1030") == ". s_waitcnt lgkmcnt(0) ."


def test_a_wait_covers_both_ways_into_a_block():
    code = load(1) + "s_cbranch_scc1 -> merge \n" + load(2) + "merge: \n" + use("v1")
    assert finished(code, "gfx900") == ". . . s_waitcnt vmcnt(0) ."


def test_what_a_loop_needs_is_awaited_before_it():
    code = load(1) + "top: \n" + use("v1") + "s_cbranch_scc1 -> top"
    assert finished(code, "gfx900") == ". s_waitcnt vmcnt(0) . ."


def test_a_load_for_the_next_iteration():
    code = "top: \n" + use("v1") + load(1) + "s_cbranch_scc1 -> top"
    assert finished(code, "gfx900") == "s_waitcnt vmcnt(0) . . ."


def test_a_fence_waits_for_what_it_names():
    code = STORE + "ds_write_b32 v0 v1 \n"
    assert finished(code + "p_fence lds=1", "gfx1030") == ". . s_waitcnt lgkmcnt(0)"
    assert finished(code + "p_fence vmem=1", "gfx1030") == ". . s_waitcnt_vscnt null, 0x0"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("s0 = v_readfirstlane_b32 v1 \n" + load(1), ". s_nop 4 ."),
        ("s0 = v_readfirstlane_b32 v1 \n" + WORK * 2 + load(1), ". . . s_nop 2 ."),
        (
            "s0 = v_readfirstlane_b32 v1 \n s_cbranch_scc1 -> end \n" + WORK * 4 + "end: \n" + load(1),
            ". . . . . . s_nop 3 .",
        ),
        ("s9 = v_readfirstlane_b32 v1 \n" + load(1), ". ."),
        ("s0 = v_readfirstlane_b32 v1 \n s1 = v_readlane_b32 v2 s0", ". s_nop 3 ."),
        ("v1 = v_not_b32 v1 \n" + DPP, ". s_nop 1 ."),
        ("vcc = v_cmpx_lt_u32 v3 v4 \n" + DPP, ". s_nop 4 ."),
        ("vcc = v_cmpx_lt_u32 v3 v4 \n" + load(1), ". s_nop 4 ."),
        ("buffer_store_dwordx4 s[0:3] v0 0 v[4:7] \n v5 = v_mov_b32 0", ". s_nop 0 ."),
        ("buffer_store_dwordx4 s[0:3] v0 s4 v[4:7] \n v5 = v_mov_b32 0", ". ."),
    ],
)
def test_wait_states(code, expected):
    assert finished(code, "gfx900") == expected
    assert "s_nop" not in finished(code.replace("vcc = v_cmpx", "exec = v_cmpx"), "gfx1030")


SELECT = "v1 = v_cndmask_b32 v2 v3 s[0:1] \n"


@pytest.mark.parametrize(
    ("code", "wait"),
    [
        ("v1 = v_rcp_f32 v0 \n" + WORK * 5 + use("v1"), "s_waitcnt_depctr 0xfff ."),
        ("v1 = v_rcp_f32 v0 \n" + WORK * 6 + use("v1"), "."),
        (
            "v1 = v_not_b32 v0 \n exec = s_mov_b64 s[0:1] \n v21 = v_not_b32 v0 \n" + use("v1"),
            "s_waitcnt_depctr 0xfff .",
        ),
        (SELECT + "s[0:1] = s_mov_b64 exec \n" + SELECT, "s_waitcnt_depctr 0xfffe ."),
        (SELECT + "s[0:1] = v_cmp_lt_u32 v0 v1 \n" + SELECT, "s_waitcnt_depctr 0xf1ff ."),
        (SELECT + use("s7") + "s[0:1] = s_mov_b64 exec \n" + SELECT, "s_waitcnt_depctr 0xfffe ."),
        (SELECT + "s[2:3] = s_mov_b64 exec \n v1 = v_cndmask_b32 v2 v3 s[2:3]", "."),
        ("exec = v_cmpx_lt_u32 v0 v1 \n v1 = v_permlane64_b32 v2", ". ."),
    ],
)
def test_forwarding_on_gfx11(code, wait):
    assert finished(code, "gfx1100") == ". " * (len(code.strip().splitlines()) - 1) + wait


def test_operands_written_around_an_exec_write_in_earlier_iterations():
    code = "top: \n v1 = v_add_u32 v1 v2 \n s_cbranch_scc1 -> top \n"
    code += "exec = s_mov_b64 s[0:1] \n v2 = v_not_b32 v0 \n s_cbranch_scc0 -> top"
    assert finished(code, "gfx1100") == "s_waitcnt_depctr 0xfff . . . . ."


def test_clauses_hold_like_accesses():
    code = load(1) + load(2) + load(3, "s[4:7]") + STORE * 2
    assert finished(code, "gfx1030", hints=True) == "s_clause 1 . . . . ."
    assert finished(code, "gfx1100", hints=True) == "s_clause 1 . . . s_clause 1 . ."


def test_one_delay_hint_serves_two_instructions():
    code = "v1 = v_not_b32 v0 \n v2 = v_not_b32 v1 \n v3 = v_not_b32 v2"
    hint = "s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)"
    assert finished(code, "gfx1100", hints=True) == f". {hint} . ."


def test_independent_instructions_pair_up_in_wave32():
    first, second = "v4 = v_add_f32 v0 v1 \n", "v5 = v_mul_f32 v2 v3 \n"
    assert finished(first + WORK + second, "gfx1100", 32) == "v_dual_add_f32 v4, v0, v1 :: v_dual_mul_f32 v5, v2, v3 ."
    assert finished(first + second, "gfx1100", 64) == ". ."
    assert finished(first + "s126 = s_mov_b32 s0 \n" + second, "gfx1100", 32) == ". . ."
    assert finished(first + "v2 = v_not_b32 v4 \n" + second, "gfx1100", 32) == ". . ."


def test_vgprs_are_released_early_only_if_they_limit_the_waves():
    assert finished(STORE, "gfx1100") == "."
    assert finished("v200 = v_mov_b32 0 \n" + STORE, "gfx1100") == ". . s_nop 0 s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"


CMPX = "exec = v_cmpx_eq_u32 0 v0\n"
SMEM = "s4 = s_load_dword s[0:1] off\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (load(1) + "s1 = s_mov_b32 0", ". s_waitcnt_depctr 0xffe3 ."),
        (load(1) + WORK + "s1 = s_mov_b32 0", ". . ."),
        (SMEM + "s1 = v_readfirstlane_b32 v0", ". . ."),  # s_mov_b32 null, 0
        (SMEM + "s2 = v_readfirstlane_b32 v0", ". ."),
        ("s[0:1] = s_mov_b64 exec\n" + CMPX, ". s_waitcnt_depctr 0xfffe ."),
        (CMPX + "v1 = v_permlane16_b32 v2 0 0", ". . ."),  # v_mov_b32
        (STORE + "s_cbranch_scc0 -> next\nnext:\nv1 = ds_read_b32 v0", ". . s_waitcnt_vscnt null, 0x0 ."),
        (STORE + "v1 = ds_read_b32 v0", ". ."),
    ],
)
def test_rdna1_hazards(code, expected):
    assert finished(code, "gfx1010") == expected


@pytest.mark.parametrize(("target", "expected"), [("gfx900", ". ."), ("gfx902", ". s_nop 0 .")])
def test_xnack_keeps_the_address_of_a_scalar_load(target, expected):
    assert finished(SMEM + "s0 = s_load_dword s[2:3] off", target) == expected
