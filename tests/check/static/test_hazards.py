"""In each sequence, `{}` stands between the two ends of a hazard: what is just enough there, and what just is not."""

import json

import pytest

from egraph_backend.check.static.findings import Kind
from egraph_backend.check.static.hazards import check_hazards
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.loading import load_machine
from tests.helpers.assembly import assemble, kinds_found

VALU = "v_mov_b32 v9, 0;"
DPP = "v_mov_b32_dpp v1, v0 row_shr:1"
READ_THEN_LOAD = "v_readfirstlane_b32 s4, v0; {}; buffer_load_dword v1, off, s[0:3], s4"
TRANSCENDENTAL = "v_rcp_f32 v0, v1; {}; v_add_f32 v2, v0, v0"
ACROSS_EXEC = "v_mov_b32 v0, 0; {}; s_mov_b64 exec, -1; v_mov_b32 v1, 0; {}; v_add_f32 v2, v0, v1"
MASK = "v_cndmask_b32 v0, 0, 1, s[0:1];"
LOAD, LDS, SMEM = "buffer_load_dword v1, off, s[0:3], 0;", "ds_read_b32 v2, v0;", "s_load_dword s4, s[0:1], 0;"
CMPX = "v_cmpx_eq_u32 0, v0;"

# target, kind, sequence, enough, not enough
HAZARDS = [
    ("gfx704", Kind.SGPR_THEN_VMEM, READ_THEN_LOAD, "s_nop 4", "s_nop 3"),
    ("gfx900", Kind.SGPR_THEN_VMEM, READ_THEN_LOAD, VALU * 5, VALU * 4),
    ("gfx900", Kind.SGPR_THEN_VMEM, READ_THEN_LOAD, "s_mov_b32 s4, 0", "s_mov_b32 s5, 0"),
    ("gfx900", Kind.SGPR_THEN_VMEM, READ_THEN_LOAD, "s_nop 3; s_cbranch_scc0 1; s_nop 7", "s_cbranch_scc0 1; s_nop 7"),
    (
        "gfx803",
        Kind.SGPR_THEN_LANE_INDEX,
        "v_readlane_b32 s0, v0, 0; {}; v_readlane_b32 s1, v0, s0",
        "s_nop 3",
        "s_nop 2",
    ),
    ("gfx900", Kind.EXEC_THEN_DPP, "v_cmpx_eq_u32 vcc, 0, v2; {};" + DPP, "s_nop 4", "s_nop 3"),
    ("gfx803", Kind.VGPR_THEN_DPP, "v_mov_b32 v0, 0; {};" + DPP, "s_nop 1", "s_nop 0"),
    ("gfx900", Kind.VGPR_THEN_DPP, "again: {};" + DPP + "; v_mov_b32 v0, v1; s_cbranch_scc0 again", "s_nop 0", ""),
    ("gfx900", Kind.STORE_THEN_OVERWRITE, "buffer_store_dwordx3 v[0:2], off, s[0:3], 0; {}; v_mov_b32 v2, 0", VALU, ""),
    ("gfx900", Kind.STORE_THEN_OVERWRITE, "buffer_store_dwordx3 v[0:2], off, s[0:3], {}; v_mov_b32 v2, 0", "s4", "4"),
    (
        "gfx803",
        Kind.STORE_THEN_OVERWRITE,
        "flat_store_{}; v_mov_b32 v0, 0",
        "dwordx2 v[4:5], v[0:1]",
        "dwordx4 v[4:5], v[0:3]",
    ),
    ("gfx900", Kind.M0_THEN_MESSAGE, "s_mov_b32 m0, 0; {}; s_sendmsg 1", "s_nop 0", ""),
    (
        "gfx900",
        Kind.SETREG_THEN_REGISTER,
        "s_setreg_b32 hwreg(1), s0; {}; s_getreg_b32 s1, hwreg(1)",
        "s_nop 1",
        "s_nop 0",
    ),
    (
        "gfx704",
        Kind.STALE_VCCZ,
        "s_load_dword s4, s[0:1], 0; {}; s_mov_b64 vcc, 0; s_cbranch_vccz 0",
        "s_waitcnt 0",
        "s_nop 7",
    ),
    (
        "gfx1030",
        Kind.BROKEN_CLAUSE,
        "s_clause 1; s_load_dword s4, s[0:1], 0; {}; s_load_dword s5, s[0:1], 0",
        "",
        "s_waitcnt 0",
    ),
    ("gfx1100", Kind.CMPX_THEN_PERMLANE, "v_cmpx_eq_u32 0, v0; {}; v_permlane64_b32 v1, v0", "v_nop", "s_nop 7"),
    ("gfx1100", Kind.TRANSCENDENTAL_USE, TRANSCENDENTAL, "s_waitcnt_depctr 0xfff", "s_waitcnt_depctr 0xfffe"),
    ("gfx1100", Kind.TRANSCENDENTAL_USE, TRANSCENDENTAL, VALU * 6, VALU * 5),
    ("gfx1100", Kind.TRANSCENDENTAL_USE, TRANSCENDENTAL, "v_exp_f32 v8, v9;" * 2, "v_exp_f32 v8, v9"),
    ("gfx1100", Kind.TRANSCENDENTAL_USE, TRANSCENDENTAL, "ds_store_b32 v8, v9", "s_load_b32 s4, s[0:1], 0"),
    ("gfx1100", Kind.PARTIAL_FORWARDING, ACROSS_EXEC.format("{}", ""), VALU * 3, VALU * 2),
    ("gfx1100", Kind.PARTIAL_FORWARDING, ACROSS_EXEC.format(VALU * 2, "{}"), VALU * 5, VALU * 4),
    ("gfx1100", Kind.PARTIAL_FORWARDING, ACROSS_EXEC.format("", "{}"), "s_waitcnt_depctr 0xfff", "s_nop 7"),
    (
        "gfx1100",
        Kind.MASK_REWRITTEN,
        MASK + "s_mov_b32 s1, 0; {}; s_not_b32 s2, s1",
        "s_waitcnt_depctr 0xfffe",
        "s_waitcnt_depctr 0xf1fd",
    ),
    ("gfx1100", Kind.MASK_REWRITTEN, MASK + "{}; s_mov_b32 s1, 0; s_not_b32 s2, s1", "v_mov_b32 v9, s9", VALU),
    (
        "gfx1100",
        Kind.MASK_REWRITTEN,
        MASK + "v_cmp_eq_u32 s[0:1], 0, v0; {};" + MASK,
        "s_waitcnt_depctr 0xf1ff",
        "s_waitcnt_depctr 0xfffc",
    ),
    (
        "gfx1100",
        Kind.MASK_REWRITTEN,
        "v_cndmask_b32 v0, 0, v1, vcc; v_cmp_eq_u32 vcc, 0, v0; {}; v_mov_b32 v2, vcc_lo",
        "s_waitcnt_depctr 0xfffd",
        "s_waitcnt_depctr 0xf1fe",
    ),
    (
        "gfx1100",
        Kind.PARTIAL_FORWARDING,
        "again: v_add_f32 v0, v0, v1; {}; s_mov_b64 exec, -1; v_mov_b32 v1, 0; s_cbranch_scc0 again",
        VALU * 3,
        VALU * 2,
    ),
    ("gfx1100", Kind.RESULT_OVERLAPS, "v_mad_u64_u32 v[10:11], null, s4, {}, 0", "v9", "v10"),
    ("gfx1100", Kind.RESULT_OVERLAPS, "v_mad_i64_i32 v[10:11], null, s4, v0, {}", "v[12:13]", "v[11:12]"),
    ("gfx1100", Kind.DEALLOCATION_WITHOUT_NOP, VALU + "{}; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "s_nop 0", VALU),
    ("gfx90c", Kind.REPLAYED_LOAD, SMEM + "{}; s_load_dword s0, s[2:3], 0", "s_nop 0", ""),
    ("gfx1010", Kind.VMEM_THEN_SCALAR_WRITE, LOAD + "{}; s_mov_b32 s1, 0", VALU, "s_nop 7"),
    ("gfx1010", Kind.VMEM_THEN_SCALAR_WRITE, LOAD + "s_waitcnt {}; s_mov_b32 s1, 0", "vmcnt(0)", "lgkmcnt(0)"),
    ("gfx1010", Kind.VMEM_THEN_SCALAR_WRITE, LDS + "s_waitcnt_depctr {}; s_mov_b64 exec, 0", "0xffe3", "0xfffe"),
    ("gfx1010", Kind.SMEM_THEN_VECTOR_WRITE, SMEM + "{}; v_readfirstlane_b32 s1, v0", "s_mov_b32 null, 0", "s_nop 0"),
    ("gfx1010", Kind.EXEC_READ_THEN_CMPX, "s_mov_b64 s[0:1], exec; {};" + CMPX, "s_waitcnt_depctr 0xfffe", VALU),
    ("gfx1010", Kind.EXEC_READ_THEN_CMPX, "s_or_saveexec_b64 s[0:1], 0; {};" + CMPX, "v_cmp_eq_u32 vcc, 0, v0", ""),
    ("gfx1010", Kind.CMPX_THEN_PERMLANE, CMPX + "{}; v_permlane16_b32 v0, v1, 0, 0", VALU, "v_nop"),
    ("gfx1010", Kind.LDS_BRANCH_VMEM, LDS + "s_cbranch_scc0 0; {};" + LOAD, "s_waitcnt_vscnt null, 0", "s_waitcnt 0"),
    ("gfx1010", Kind.LDS_BRANCH_VMEM, LOAD + "{};" + LDS, "s_nop 0", "s_branch 0"),
    ("gfx1010", Kind.BROKEN_INSTRUCTION, "s_cbranch_scc0 {};" + VALU * 64, "0x40", "0x3f"),
    ("gfx1010", Kind.BROKEN_INSTRUCTION, "{} 1", "s_nop", "s_inst_prefetch"),
]


@pytest.mark.parametrize(("target", "kind", "text", "enough", "not_enough"), HAZARDS)
def test_hazard(target, kind, text, enough, not_enough):
    assert kinds_found(check_hazards, text.format(enough), target) == []
    assert kinds_found(check_hazards, text.format(not_enough), target) == [kind]


def test_gfx1030_interlocks_all_of_them():
    assert kinds_found(check_hazards, ";".join([READ_THEN_LOAD, TRANSCENDENTAL, DPP]).format("", ""), "gfx1030") == []


def test_gfx1150_forwards_a_transcendentals_result():
    assert kinds_found(check_hazards, TRANSCENDENTAL.format(""), "gfx1150") == []


def test_before_gfx11_a_product_may_overwrite_its_factor():
    assert kinds_found(check_hazards, "v_mad_u64_u32 v[10:11], null, s4, v10, 0", "gfx1030") == []


def test_aco_misses_a_hazard_on_the_second_trip_round_a_loop(shared):
    """Its search backwards passes a loop's header only once."""
    code = (shared / "corpus/gfx1100/ggml__mul_mat_vec_q4_k_f32_f32_subgroup.aco.bin").read_bytes()
    findings = check_hazards(code, load_machine("gfx1100", 64))
    assert [(each.kind, each.offset) for each in findings] == [(Kind.PARTIAL_FORWARDING, 0x1ED8)]


def test_wave32_forwards_across_an_exec_write():
    text = ACROSS_EXEC.format("", "").replace("s_mov_b64 exec", "s_mov_b32 exec_lo")
    assert kinds_found(check_hazards, text, "gfx1100", 32) == []


def test_a_finding_says_where_and_why():
    (finding,) = check_hazards(assemble(READ_THEN_LOAD.format(""), "gfx900"), load_machine("gfx900", 64))
    assert (finding.offset, finding.cause) == (
        4,
        "buffer_load_dword needs 5 wait states after v_readfirstlane_b32 at 0x0",
    )


@pytest.mark.parametrize(
    "target", [each for each in MAIN_TARGETS if each not in ("gfx704", "gfx1010", "gfx1030", "gfx1201")]
)
def test_code_from_aco_passes_until_a_nop_is_removed(shared, target):
    case = shared / "cases/launches/subgroup_totals"
    machine = load_machine(target, json.loads((case / f"{target}.json").read_text())["wave_size"])
    code, filler = (case / f"{target}.aco.bin").read_bytes(), assemble("s_setprio 0", target)[:4]
    assert check_hazards(code, machine) == []
    # The filler is one wait state itself, so it cannot stand for the removal of just one.
    pauses = [
        each.offset
        for each in decode_cfg(code, machine)
        if each.name in ("s_nop", "s_waitcnt_depctr") and each.instruction.fields.get("imm")
    ]
    assert pauses
    for offset in pauses[:4]:
        assert check_hazards(code[:offset] + filler + code[offset + 4 :], machine)


@pytest.mark.parametrize("cure", ["s_waitcnt_depctr 0xffe3", "s_waitcnt_depctr 0xfffe", "s_waitcnt_vscnt null, 0"])
def test_code_from_aco_for_gfx1010_passes_until_a_cure_is_removed(shared, cure):
    code = (shared / "sets/rdna/corpus/gfx1010/ggml__argmax_f32.aco.bin").read_bytes()
    machine, word, filler = load_machine("gfx1010"), assemble(cure, "gfx1010")[:4], assemble("s_nop 0", "gfx1010")[:4]
    assert check_hazards(code, machine) == []
    assert check_hazards(code.replace(word, filler), machine)
