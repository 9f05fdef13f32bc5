"""An instruction, and what it becomes on each generation. None: nothing fits."""

import pytest

from egraph_backend.asm.encode import text_of
from egraph_backend.machine.fitting import fits, shortest, shortest_size
from egraph_backend.machine.instruction import Instruction, Operand, Result
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import File, Temp
from tests.helpers.instructions import instruction

TARGET = {7: "gfx704", 8: "gfx803", 9: "gfx900", 10: "gfx1030", 11: "gfx1100"}
SDWA = "dst_sel:{} dst_unused:UNUSED_{} src0_sel:{} src1_sel:{}".format

CASES = {
    # The constant bus and literals.
    "v0 = v_fma_f32 s0 s1 v2": {9: None, 10: "v_fma_f32 v0, s0, s1, v2"},
    "v0 = v_fma_f32 s0 s0 v2": {9: "v_fma_f32 v0, s0, s0, v2"},
    "v0 = v_fma_f32 s0 s1 s2": {10: None},
    "v0 = v_cndmask_b32 s0 v1 vcc": {9: None, 10: "v_cndmask_b32_e32 v0, s0, v1, vcc"},
    "v[0:1] = v_lshlrev_b64 s0 s[2:3]": {10: None},
    "v0 = v_bfe_u32 v1 100 v2": {9: None, 10: "v_bfe_u32 v0, v1, 0x64, v2"},
    "v0 = v_bfe_u32 v1 100 101": {10: None},
    "s0 scc = s_and_b32 100 101": {9: None},
    "v[0:1] = v_add_f64 v[2:3] 0x4009000000000000@64": {10: "v_add_f64 v[0:1], v[2:3], 0x40090000"},
    "v[0:1] = v_add_f64 v[2:3] 0x4009000000000001@64": {10: None},
    "v0 = v_pk_add_f16 v1 0x3c003c00": {9: "v_pk_add_f16 v0, v1, 1.0 op_sel_hi:[1,0]"},
    "v0 = v_pk_add_f16 v1 0x3c004000": {9: None, 10: "v_pk_add_f16 v0, v1, 0x3c004000"},
    # Other spellings.
    "v0 = v_sub_f32 v1 s2": {9: "v_subrev_f32_e32 v0, s2, v1"},
    "vcc = v_cmp_lt_u32 v1 100": {9: "v_cmp_gt_u32_e32 vcc, 0x64, v1"},
    "s[0:1] = v_cmp_lt_u32 v1 100": {9: None, 10: "v_cmp_lt_u32_e64 s[0:1], v1, 0x64"},
    "v0 = v_fma_f32 v1 v2 v0": {9: "v_fma_f32 v0, v1, v2, v0", 10: "v_fmac_f32_e32 v0, v1, v2"},
    "v0 = v_fma_f32 v1 v2 v0/neg": {10: "v_fma_f32 v0, v1, v2, -v0"},
    "v0 = v_mad_f32 v1 v2 1000": {8: "v_madak_f32 v0, v1, v2, 0x3e8"},
    "v0 = v_mad_f32 1000 v1 v2": {8: "v_madmk_f32 v0, v1, 0x3e8, v2"},
    "s0 = s_mov_b32 -1000": {7: "s_movk_i32 s0, 0xfc18"},
    "s0 = s_mov_b32 0x8001": {7: "s_mov_b32 s0, 0x8001"},
    "s0 = s_mov_b32 0x80000000": {7: "s_brev_b32 s0, 1"},
    "s[0:1] = s_mov_b64 0xffff00000000@64": {7: "s_bfm_b64 s[0:1], 16, 32"},
    "v0 = v_mov_b32 -33": {7: "v_not_b32_e32 v0, 32"},
    "s0 scc = s_add_i32 s0 1000": {9: "s_addk_i32 s0, 0x3e8"},
    "s0 scc = s_add_u32 s0 1000": {9: "s_add_u32 s0, s0, 0x3e8"},
    "scc = s_cmp_lt_u32 0xffff s0": {9: "s_cmpk_gt_u32 s0, 0xffff"},
    "scc = s_cmp_lt_i32 0xffff s0": {9: "s_cmp_lt_i32 0xffff, s0"},
    # Carries.
    "v0 vcc = v_add_co_u32 v1 v2": {8: "v_add_u32_e32 v0, vcc, v1, v2", 10: "v_add_co_u32 v0, vcc, v1, v2"},
    "v0 vcc = v_sub_co_u32.clamp v1 v2": {8: "v_sub_u32_e64 v0, vcc, v1, v2 clamp"},
    "v0 s[0:1] = v_add_co_u32 v1 v2.b1/zero": {9: None},
    # SDWA.
    "v0 = v_and_b32 v1 s2.b1/sign": {
        8: None,
        9: "v_and_b32_sdwa v0, v1, sext(s2) " + SDWA("DWORD", "PAD", "DWORD", "BYTE_1"),
        11: None,
    },
    "v0 = v_and_b32 1000 v2.b1/zero": {10: None},
    "s[0:1] = v_cmp_eq_u32 v1 v2.h/zero": {
        8: None,
        9: "v_cmp_eq_u32_sdwa s[0:1], v1, v2 src0_sel:DWORD src1_sel:WORD_1",
    },
    "v0 = v_cvt_f32_f16 v1.h omod=1": {8: None},
    # What a 16-bit result does to the other half.
    "v0.l = v_add_f16 v1.l v2.l": {8: "v_add_f16_e32 v0, v1, v2"},
    "v0.l/keep = v_add_f16 v1.l v2.l": {
        9: "v_add_f16_sdwa v0, v1, v2 " + SDWA("WORD_0", "PRESERVE", "WORD_0", "WORD_0"),
        10: "v_add_f16_e32 v0, v1, v2",
    },
    "v0.l/keep = v_fma_f16 v1.l v2.l v3.l": {8: None, 9: "v_fma_f16 v0, v1, v2, v3"},
    "v0.l/keep = v_fma_legacy_f16 v1.l v2.l v3.l": {9: None},
    # opsel and true16.
    "v0.h/keep = v_mad_u16 v1.h v2.l v3.l": {8: None, 9: "v_mad_u16 v0, v1, v2, v3 op_sel:[1,0,0,1]"},
    "v0.h/keep = v_add_f16 v127.h v2.l": {11: "v_add_f16_e32 v0.h, v127.h, v2.l"},
    "v0.h/keep = v_add_f16 v128.l v2.l": {11: "v_add_f16_e64 v0.h, v128.l, v2.l"},
    "v0.l = v_add_f16 s1.l v2.l": {11: "v_add_f16_e32 v0.l, s1, v2.l"},
    "v0.l = v_add_f16 s1.h v2.l": {11: "v_add_f16_e64 v0.l, s1, v2.l op_sel:[1,0,0]"},
    "v0.h/keep = v_mov_b32 v1.l": {11: "v_mov_b16_e32 v0.h, v1.l"},
    "v0.h/keep = v_cndmask_b32 v1/neg v2 vcc": {11: None},
    "v0.h/keep = v_fma_mixlo_f16 v1.h/float v2 v3": {
        10: "v_fma_mixhi_f16 v0, v1, v2, v3 op_sel:[1,0,0] op_sel_hi:[1,0,0]"
    },
    # DPP.
    "v0 = v_mov_b32 v1 v0 dpp_ctrl=0x111 row_mask=15 bank_mask=15": {
        7: None,
        8: "v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf",
    },
    "v0 = v_mov_b32 v1 v2 dpp_ctrl=0x111": {8: None},
    "v0 = v_and_b32 s1 v2 dpp_ctrl=0": {10: None},
    "v0 = v_lshlrev_b32 v1 v2 dpp_ctrl=0": {10: None},
    # Memory.
    "v0.h/keep = ds_read_u16 v1": {8: None, 9: "ds_read_u16_d16_hi v0, v1"},
    "v0.b0/keep = ds_read_u8 v1": {9: None},
    "ds_write_b8 v0 v1.b2": {8: None, 9: "ds_write_b8_d16_hi v0, v1"},
    "ds_write_b8 v0 v1.b1": {9: None},
    "s0 = s_load_dword s[2:3] s4 offset=16": {8: None, 9: "s_load_dword s0, s[2:3], s4 offset:16"},
    "s0 = s_load_dword s[2:3] off offset=4096": {7: "s_load_dword s0, s[2:3], 0x400"},
    "s0 = s_load_dword s[1:2] off": {9: None},
    "v0 = global_load_dword v1 s[0:1] offset=2048": {9: "global_load_dword v0, v1, s[0:1] offset:2048", 10: None},
    "v0 = scratch_load_dword off off": {9: None, 10: "scratch_load_dword v0, off, off"},
    "v1 = buffer_atomic_add s[0:3] off 0 v1": {9: "buffer_atomic_add v1, off, s[0:3], 0 glc"},
    "v0 = buffer_atomic_add s[0:3] off 0 v1": {9: None},
    "m0 = v_readfirstlane_b32 v0": {9: None},
}


@pytest.mark.parametrize(("text", "gfx"), [(text, gfx) for text, wanted in CASES.items() for gfx in wanted])
def test_the_shortest_encoding(text, gfx):
    machine = load_machine(TARGET[gfx])
    chosen = shortest(instruction(text, machine), machine)
    assert (chosen and text_of(chosen, machine)) == CASES[text][gfx]


def test_the_ways_come_shortest_first():
    machine = load_machine("gfx1030")
    given = instruction("v0 = v_mul_f32 v1 1000", machine)
    assert [form.encoding for _, form in fits(given, machine)] == ["vop2", "vop3", "vop3"]
    assert shortest_size(given, machine) == 8


def test_temporaries_are_taken_to_get_the_registers_that_a_form_needs():
    machine = load_machine("gfx900")
    result, first, second = (Temp(number, File.VGPR, 4).whole for number in range(3))
    scalars, carry = Temp(3, File.SGPR, 8).whole, Temp(4, File.SGPR, 8).whole

    def size(*sources):
        spec = machine.specs["v_add_co_u32"]
        return shortest_size(Instruction(spec, [Result(result), Result(carry)], [*map(Operand, sources)]), machine)

    assert size(first, second) == 4
    assert size(scalars.part(0, 4), scalars.part(0, 4)) == 8
    assert size(scalars.part(0, 4), scalars.part(4, 4)) is None


def test_results_that_are_written_early():
    def apart(target, wave_size, name):
        return [slot.apart for slot in load_machine(target, wave_size).specs[name].forms[0].results]

    assert apart("gfx1100", 32, "v_mad_u64_u32") == [(0, 1, 2), ()]
    assert apart("gfx1030", 64, "v_addc_co_u32") == [(), (0, 1)]
    assert apart("gfx900", 64, "v_addc_co_u32") == [(), ()]
