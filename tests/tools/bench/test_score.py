import struct

import pytest

from egraph_backend.asm.assemble import assemble
from egraph_backend.asm.disassemble import disassemble
from egraph_backend.machine.loading import load_machine
from egraph_backend.tools.bench.score import score

# v_mov_b32; then a loop of buffer_load_dword, s_waitcnt vmcnt(0), v_rcp_f32, s_add_u32, s_cbranch_scc1; s_endpgm
LOOPS = {
    "gfx900": [0x7E000280, 0xE0500000, 0x80000100, 0xBF8C0F70, 0x7E024501, 0x80048104, 0xBF85FFFA, 0xBF810000],
    "gfx1030": [0x7E000280, 0xE0300000, 0x80000100, 0xBF8C3F70, 0x7E025501, 0x80048104, 0xBF85FFFA, 0xBF810000],
}


@pytest.mark.parametrize(
    ("target", "wave_size", "alu_cycles", "latency"),
    [
        ("gfx900", 64, 1 + 8 * (4 + 1), 4 + 8 * (4 + 320 + 16 + 4)),
        ("gfx1030", 32, 1 + 8 * (4 + 1), 1 + 8 * (1 + 320 + 4 + 1)),
        ("gfx1030", 64, 2 + 8 * (8 + 1), 2 + 8 * (1 + 320 + 8 + 1)),
    ],
)
def test_a_loop_that_waits_for_a_load(target, wave_size, alu_cycles, latency):
    machine = load_machine(target, wave_size)
    program = disassemble(struct.pack("<8I", *LOOPS[target]), machine)
    counts = {"alu": 3, "valu": 2, "memory": 1, "bytes": 20, "control": 3}
    cycles = {"alu_cycles": alu_cycles, "latency": latency}
    assert score(program, assemble(program, machine), machine, 32) == counts | cycles
