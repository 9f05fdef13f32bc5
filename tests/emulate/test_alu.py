"""Operands, modifiers and results of ALU instructions. The expected values follow AMD's pseudocode."""

import pytest

from egraph_backend.lang.library import shipped_meanings
from egraph_backend.lang.meanings import Meanings, Settings
from egraph_backend.launch.errors import Fault, OutOfSteps
from egraph_backend.machine.locations import EXEC, SCC, VCC, sgpr, vgpr
from tests.helpers.assembly import run

ONE, TWO, HALF, NAN = 0x3F800000, 0x40000000, 0x3F000000, 0x7FC00000
NEGATIVE = 0x80000000
LANES = list(range(64))

# target, instruction, v1, v2, what v0 becomes. It starts as 0xaabbccdd.
VECTOR = [
    ("gfx704", "v_lshl_b32 v0, v1, v2", 3, 33, 6),
    ("gfx803", "v_sub_u32 v0, vcc, v1, v2 clamp", 3, 5, 0),
    ("gfx900", "v_add_i32 v0, v1, v2 clamp", 0x7FFFFFFF, 1, 0x7FFFFFFF),
    ("gfx900", "v_add_f32 v0, -v1, |v2|", ONE, TWO | NEGATIVE, ONE),
    ("gfx900", "v_add_f32 v0, v1, v2 div:2", ONE, ONE, ONE),
    ("gfx900", "v_add_f32 v0, v1, v2 clamp mul:4", HALF, 0, ONE),
    ("gfx900", "v_add_f32 v0, v1, v2 clamp", NAN, ONE, 0),
    ("gfx900", "v_cndmask_b32 v0, v1, -v2, exec", 0, ONE, ONE | NEGATIVE),
    ("gfx803", "v_max_f32 v0, v1, v2", 1, 0, 1),
    ("gfx1201", "v_max_num_f32 v0, v1, v2", NAN, ONE, ONE),
    ("gfx1201", "v_maximum_f32 v0, v1, v2", NAN, ONE, NAN),
    ("gfx1201", "v_minimum_f32 v0, v1, v2", 0, NEGATIVE, NEGATIVE),
    ("gfx1201", "v_minimummaximum_f32 v0, v1, v2, 0.5", TWO, ONE, ONE),
    ("gfx1201", "v_pk_minimum_f16 v0, v1, v2", 0x7E003C00, 0x3C004000, 0x7E003C00),
    ("gfx900", "v_max_f32 v0, v1, v2", 1, 0, 0),
    # SDWA.
    ("gfx900", "v_add_u32_sdwa v0, v1, sext(v2) src0_sel:BYTE_2 src1_sel:WORD_1", 0x00800000, 0xFFFF0000, 0x7F),
    ("gfx900", "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", 0x1280, 0, 0xAABB80DD),
    ("gfx900", "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PAD", 0x1280, 0, 0x00008000),
    ("gfx900", "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", 0x1280, 0, 0xFFFF8000),
    ("gfx803", "v_add_f16_sdwa v0, v1, -v2 dst_sel:WORD_1 src0_sel:WORD_1", 0x40000000, 0x3C00, 0x3C00CCDD),
    ("gfx900", "v_add_u16_sdwa v0, sext(v1), v2 dst_sel:WORD_0 src0_sel:BYTE_0", 0xFF, 3, 0xAABB0002),
    # Halves.
    ("gfx1030", "v_add_f16 v0, v1, v2", 0x3C00, 0x3C00, 0xAABB4000),
    ("gfx1030", "v_add_nc_u16 v0, v1, v2 op_sel:[1,0,1]", 0x00050001, 0x00070002, 0x0007CCDD),
    ("gfx1100", "v_add_f16 v0.h, v1.h, v2.l", 0x3C000000, 0x3C00, 0x4000CCDD),
    ("gfx900", "v_pk_add_u16 v0, v1, v2 op_sel:[1,0] op_sel_hi:[0,0]", 0x00100020, 0x00030001, 0x00210011),
    ("gfx900", "v_pk_add_f16 v0, v1, v2 neg_hi:[0,1]", 0x40004000, 0x3C003C00, 0x3C004200),
    ("gfx900", "v_pk_add_f16 v0, v1, v2 neg_lo:[0,1] clamp", 0x38003800, 0x3C003C00, 0x3C000000),
    ("gfx1030", "v_fma_mix_f32 v0, -v1, v2, v2 op_sel:[1,0,0] op_sel_hi:[1,0,0]", 0x38000000, TWO, ONE),
    ("gfx1030", "v_fma_mixhi_f16 v0, v1, v2, 0", ONE, TWO, 0x4000CCDD),
    # Instructions that compilers seldom use.
    ("gfx900", "v_perm_b32 v0, v1, v1, v2", 0x11228344, 0x0D0C0802, 0xFF00FF22),
    ("gfx900", "v_alignbyte_b32 v0, v1, v2, 5", 0x11223344, 0x55667788, 0x44556677),
    ("gfx900", "v_msad_u8 v0, v1, v2, 1", 0x0A0A0A0A, 0x00030C00, 10),
    ("gfx900", "v_lerp_u8 v0, v1, v2, 1", 0xFF000101, 0xFF010202, 0xFF000102),
    ("gfx900", "v_bfe_i32 v0, v1, 28, v2", 0x80000000, 8, 0xFFFFFFF8),
    ("gfx900", "v_ffbh_i32 v0, v1", 0xFFFF0000, 0, 16),
    ("gfx900", "v_fract_f32 v0, v1", 0xB0000000, 0, 0x3F7FFFFF),
    ("gfx900", "v_frexp_exp_i32_f32 v0, v1", ONE, 0, 1),
    ("gfx900", "v_mul_legacy_f32 v0, v1, v2", NAN, NEGATIVE, 0),
    ("gfx1030", "v_fma_legacy_f32 v0, 0, v1, v2", NAN, NEGATIVE, NEGATIVE),
    ("gfx1100", "v_mov_b32 v0, v2; v_fmac_dx9_zero_f32 v0, 0, v1", ONE, NEGATIVE, NEGATIVE),
    ("gfx900", "v_med3_f32 v0, v1, v1, v2", NEGATIVE, 0, NEGATIVE),
    ("gfx900", "v_med3_f32 v0, v1, v2, 2.0", NAN, ONE, ONE),
    ("gfx1100", "v_cvt_pk_u8_f32 v0, v1, 1, v2", 0x3FE00000, 0x11223344, 0x11220244),  # 1.75
    ("gfx1100", "v_cvt_pk_u8_f32 v0, v1, 1, v2", 0x40200000, 0, 0x200),  # 2.5
    ("gfx1100", "v_cvt_pk_u8_f32 v0, v1, 0, v2", 0x43800000, 0, 0xFF),  # 256
    ("gfx1100", "s_round_mode 3; v_cvt_pk_u8_f32 v0, v1, 0, v2", 0x3FE00000, 0, 1),
    ("gfx1030", "s_round_mode 1; v_add_f32 v0, v1, v2", ONE, 0x00800000, ONE + 1),
    ("gfx1030", "s_round_mode 2; v_sub_f32 v0, v1, v2", ONE, ONE, NEGATIVE),
    ("gfx1030", "s_round_mode 8; v_cvt_f16_f32 v0, v1", ONE + 1 | NEGATIVE, 0, 0xAABBBC01),
    ("gfx900", "s_setreg_imm32_b32 hwreg(1, 0, 2), 2; s_nop 1; v_cvt_f32_i32 v0, v1", 0xFEFFFFFF, 0, 0xCB800001),
    ("gfx1100", "s_round_mode 1; v_cvt_pk_u8_f32 v0, v1, 0, v2", ONE + 1, 0, 2),
    # SCC as an operand of any size.
    ("gfx803", "s_cmp_eq_u32 0, 0; s_or_b64 s[0:1], 4, src_scc; v_mov_b32 v0, s0", 0, 0, 5),
    ("gfx1030", "s_cmp_eq_u32 0, 0; v_add_nc_u16 v0, src_scc, v1", 7, 0, 0xAABB0008),
    ("gfx1030", "s_cmp_eq_u32 0, 0; v_pk_add_u16 v0, src_scc, v1 op_sel_hi:[0,1]", 0x20003, 0, 0x30004),
    ("gfx900", "s_cmp_eq_u32 0, 1; v_add_f32 v0, src_scc, v1", ONE, 0, ONE),
    ("gfx900", "v_cubeid_f32 v0, v1, v2, 0", ONE, TWO | NEGATIVE, 0x40400000),
    ("gfx1100", "v_maxmin_i32 v0, v1, v2, 5", 0xFFFFFFFF, 9, 5),
    ("gfx1100", "v_dot4_i32_iu8 v0, v1, v2, 0 neg_lo:[1,0,0]", 0xFF, 0xFF, 0xFFFFFF01),
]


@pytest.mark.parametrize(("target", "text", "first", "second", "expected"), VECTOR)
def test_vector_instruction(target, text, first, second, expected):
    wave = run(text, {vgpr(0): 0xAABBCCDD, vgpr(1): first, vgpr(2): second}, target)
    assert wave.values(vgpr(0)) == [expected] * 64


@pytest.mark.parametrize(
    ("text", "first", "second", "expected", "scc"),
    [
        ("s_add_u32 s0, s1, s2", 0xFFFFFFFF, 2, 1, 1),
        ("s_add_i32 s0, s1, s2", 0xFFFFFFFF, 2, 1, 0),
        ("s_sub_u32 s0, s1, s2; s_subb_u32 s0, s2, s1", 1, 5, 3, 0),
        ("s_max_u32 s0, s1, s2", 5, 5, 5, 0),
        ("s_absdiff_i32 s0, s1, s2", 0x80000000, 1, 0x7FFFFFFF, 1),
        ("s_bfe_i32 s0, s1, s2", 0xF0, 0x40004, 0xFFFFFFFF, 1),
        ("s_lshl2_add_u32 s0, s1, s2", 0x40000000, 1, 1, 1),
        ("s_movk_i32 s0, 0x8000; s_cmpk_lt_i32 s0, 0xffff", 0, 0, 0xFFFF8000, 1),
        ("s_cmp_eq_u32 s1, s2; s_cselect_b32 s0, s1, s2", 1, 2, 2, 0),
        ("s_wqm_b32 s0, s1", 0x1002, 0, 0xF00F, 1),
    ],
)
def test_scalar_instruction(text, first, second, expected, scc):
    wave = run(text, {sgpr(1): first, sgpr(2): second})
    assert (wave.values(sgpr(0)), wave.values(SCC)) == ([expected], [scc])


@pytest.mark.parametrize(
    ("name", "saved", "mask"),
    [
        ("s_and_saveexec", 0b1100, 0b1000),
        ("s_andn2_saveexec", 0b1100, 0b0010),
        ("s_andn1_saveexec", 0b1100, 0b0100),
        ("s_andn2_wrexec", 0b0010, 0b0010),
    ],
)
def test_saving_exec(name, saved, mask):
    wave = run(f"{name}_b64 s[0:1], s[0:1]", {sgpr(0, 2): 0b1010, sgpr(EXEC, 2): 0b1100})
    assert (wave.values(sgpr(0, 2)), wave.values(sgpr(EXEC, 2))) == ([saved], [mask])


def test_inactive_lanes_keep_their_values_and_get_no_carry():
    wave = run("v_add_co_u32 v0, vcc, -1, v0", {vgpr(0): LANES, sgpr(EXEC, 2): 0b0111}, "gfx900")
    assert wave.values(vgpr(0))[:4] == [0xFFFFFFFF, 0, 1, 3]
    assert wave.values(sgpr(VCC, 2)) == [0b0110]


def test_a_wave32_mask_is_one_register():
    wave = run("v_cmp_gt_u32 s2, 3, v0", {vgpr(0): LANES[:32], sgpr(3): 7}, wave_size=32)
    assert wave.values(sgpr(2, 2)) == [7 << 32 | 0b111]


@pytest.mark.parametrize(("target", "operands", "vcc"), [("gfx900", "vcc, 2, v0", 3), ("gfx1030", "2, v0", 9)])
def test_cmpx_writes_exec_and_before_gfx10_its_target_too(target, operands, vcc):
    wave = run(f"v_cmpx_gt_u32 {operands}", {vgpr(0): LANES, sgpr(VCC, 2): 9}, target)
    assert (wave.values(sgpr(EXEC, 2)), wave.values(sgpr(VCC, 2))) == ([3], [vcc])


def test_both_halves_of_a_dual_instruction_read_before_either_writes():
    wave = run("v_dual_mov_b32 v0, v1 :: v_dual_add_nc_u32 v1, 1, v0", {vgpr(0): 10, vgpr(1): 20}, "gfx1100", 32)
    assert wave.values(vgpr(0, 2)) == [11 << 32 | 20] * 32


@pytest.mark.parametrize(
    ("prefix", "mode", "expected"),
    [("", 192, 0), ("", 240, 2), ("s_denorm_mode 15", 192, 2), ("s_setreg_imm32_b32 hwreg(1, 4, 2), 0", 240, 0)],
)
def test_denormals_follow_the_mode(prefix, mode, expected):
    assert run(f"{prefix}; v_add_f32 v0, v0, v0", {vgpr(0): 1}, float_mode=mode).values(vgpr(0))[0] == expected


def test_the_same_instruction_runs_under_two_rounding_modes():
    text = """
        again: v_mov_b32 v2, v1; v_cvt_f16_f32 v1, v0; s_round_mode 12
        s_sub_u32 s0, s0, 1; s_cbranch_scc0 again
    """
    wave = run(text, {vgpr(0): 0x3F801800, vgpr(1): 0, sgpr(0): 1})
    assert (wave.values(vgpr(2))[0], wave.values(vgpr(1))[0]) == (0x3C01, 0x3C00)


def test_a_mode_without_a_meaning_is_refused():
    with pytest.raises(Fault, match="MODE 0x1d0 is not emulated"):
        run("s_denorm_mode 13")


def test_a_far_branch():
    text = """
        s_getpc_b64 s[0:1]; s_add_u32 s0, s0, 16; s_addc_u32 s1, s1, 0; s_setpc_b64 s[0:1]
        s_mov_b32 s2, 1; s_add_u32 s2, s2, 2
    """
    assert run(text, {sgpr(2): 10}).values(sgpr(2)) == [12]


def test_an_endless_loop_runs_out_of_steps():
    with pytest.raises(OutOfSteps):
        run("again: s_branch again", max_steps=100)


@pytest.mark.parametrize("settings", [Settings(7), Settings(11, 32, False, True, True, True)])
def test_every_meaning_is_well_sized(settings):
    meanings = Meanings(shipped_meanings(), settings)
    for name, definition in meanings.library.definitions.items():
        if definition.kind == "instruction" and (definition.body.result or definition.body.lets):
            assert len(meanings.function(name).circuit.outputs) == len(definition.results)
        for operation in definition.traits.get("atomic", ()):
            assert f"hw_atomic_{operation}" in meanings.library.definitions
    assert not meanings.truncated
