"""Whatever ACO emits for a compute shader on buffers decodes, and the emulator has a step for it."""

import json
import os

import pytest

from egraph_backend.emulate.executable import Executable
from egraph_backend.emulate.run import run_wave
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import VCC, sgpr, vgpr
from tests.helpers.assembly import run

STRIDE = int(os.environ.get("CORPUS_STRIDE", "120"))  # 1 takes every shader
END = bytes.fromhex("000081bf")


def prepare(path):
    described = json.loads(path.with_name(path.name.replace(".aco.bin", ".json")).read_text())
    if described["target"] not in MAIN_TARGETS:
        return 0
    executable = Executable(path.read_bytes(), load_machine(described["target"], described["wave_size"]))
    return sum(len(executable._prepare(block, 192)) for block in executable.cfg.blocks.values())


@pytest.mark.parametrize("folder", ["corpus", "cases", "sets/engines", "sets/mesa26"])
def test_a_sample_can_run(folder, shared):
    assert sum(map(prepare, sorted((shared / folder).rglob("*.aco.bin"))[STRIDE // 2 :: STRIDE]))


@pytest.mark.parametrize("pattern", ["cases/faults/acos_code/*", "sets/mesa26/cases/launches/spill_vgpr/gfx1030"])
def test_rare_operands_and_instructions_can_run(pattern, shared):
    counts = [prepare(path) for path in shared.glob(f"{pattern}.aco.bin")]
    assert min(counts) > 0


@pytest.mark.parametrize(("target", "opcode"), [("gfx803", 201), ("gfx900", 201), ("gfx1030", 193)])
def test_a_comparison_takes_dpp_although_llvm_cannot_write_it(target, opcode):
    # v_cmp_lt_u32 vcc, v1, v1 quad_perm:[1,0,3,2] bound_ctrl
    code = (0xFF08B101 << 32 | 0x7C000000 | opcode << 17 | 1 << 9 | 250).to_bytes(8, "little")
    wave = run_wave(code + END, load_machine(target, 64), {vgpr(1): range(64)})
    assert wave.values(sgpr(VCC, 2)) == [0xAAAAAAAAAAAAAAAA]


def test_a_scalar_load_may_run_on_into_vcc():
    # s_buffer_load_dwordx16 s[92:107], s[20:23], s48, from an empty buffer; s_waitcnt 0
    code = bytes.fromhex("0a1730f4 00000060 00008cbf") + END
    wave = run_wave(code, load_machine("gfx1030", 64), {sgpr(20, 4): 0x31016FAC << 96, sgpr(48): 0})
    assert wave.values(sgpr(VCC, 2)) == wave.values(sgpr(92)) == [0]


@pytest.mark.parametrize("target", ["gfx900", "gfx1030"])
def test_each_lane_has_its_own_word_of_the_lds(target):
    text = """s_mov_b32 m0, 0x10040; s_nop 0; ds_write_addtid_b32 v1 offset:8; ds_read_b32 v2, v3
        ds_read_addtid_b32 v0 offset:8; s_waitcnt 0"""
    wave = run(text, {vgpr(1): range(100, 164), vgpr(3): 0x48 + 4 * 40}, target)
    assert wave.values(vgpr(0)) == list(range(100, 164))
    assert wave.values(vgpr(2)) == [140] * 64
