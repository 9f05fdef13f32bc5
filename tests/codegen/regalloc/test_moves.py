"""Parallel copies between registers."""

from random import Random

import pytest

from egraph_backend.asm.assemble import assemble
from egraph_backend.codegen.ir.program import Block, Program
from egraph_backend.codegen.regalloc.editing import copy_of
from egraph_backend.codegen.regalloc.moves import lower_copy, spares_needed
from egraph_backend.emulate.run import run_wave
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.instruction import Instruction
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import SCC, Const, File, Reg, sgpr, vgpr
from tests.helpers.allocated import text_of


def half(number, which):
    return vgpr(number).part(2 * which, 2)


def byte(number, which):
    return vgpr(number).part(which, 1)


def lowered(machine, pairs, scc_is_live=False):
    copy = copy_of(pairs)
    copy.fields = {use: 20 + index for index, use in enumerate(spares_needed(pairs, machine, scc_is_live))}
    return lower_copy(copy, machine)


def moves(target, pairs, scc_is_live=False):
    machine = load_machine(target)
    return text_of(lowered(machine, pairs, scc_is_live), machine)


def test_a_chain_is_moved_from_its_end():
    assert moves("gfx1100", [(vgpr(1), vgpr(0)), (vgpr(2), vgpr(1))]) == [
        "v_mov_b32_e32 v2, v1",
        "v_mov_b32_e32 v1, v0",
    ]


def test_aligned_scalar_pairs_take_one_move():
    assert moves("gfx900", [(sgpr(4), sgpr(0)), (sgpr(5), sgpr(1))]) == ["s_mov_b64 s[4:5], s[0:1]"]
    assert moves("gfx900", [(sgpr(4), Const(1, 4)), (sgpr(5), Const(0, 4))]) == ["s_mov_b64 s[4:5], 1"]
    assert moves("gfx900", [(sgpr(4, 2), sgpr(1, 2))]) == ["s_mov_b32 s4, s1", "s_mov_b32 s5, s2"]


def test_vector_pairs_take_one_shift_until_moves_can_be_issued_together():
    assert moves("gfx1030", [(vgpr(3, 2), vgpr(0, 2))]) == ["v_lshrrev_b64 v[3:4], 0, v[0:1]"]
    assert moves("gfx1100", [(vgpr(3, 2), vgpr(0, 2))]) == ["v_mov_b32_e32 v3, v0", "v_mov_b32_e32 v4, v1"]


def test_a_swap_of_vgprs():
    swap = [(vgpr(0), vgpr(2)), (vgpr(2), vgpr(0))]
    assert moves("gfx900", swap) == ["v_swap_b32 v0, v2"]
    assert [line.split()[0] for line in moves("gfx803", swap)] == ["v_xor_b32_e32"] * 3


def test_a_swap_of_sgprs_leaves_a_live_scc_alone():
    swap = [(sgpr(0), sgpr(2)), (sgpr(2), sgpr(0))]
    assert moves("gfx900", swap) == ["s_xor_b32 s0, s2, s0", "s_xor_b32 s2, s0, s2", "s_xor_b32 s0, s2, s0"]
    assert moves("gfx900", swap, scc_is_live=True) == ["s_mov_b32 s20, s2", "s_mov_b32 s2, s0", "s_mov_b32 s0, s20"]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("gfx704", ["v_alignbyte_b32 v0, v0, v0, 2", "v_alignbyte_b32 v0, v1, v0, 2"]),
        ("gfx900", ["v_mov_b32_sdwa v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:WORD_0"]),
        ("gfx1100", ["v_mov_b16_e32 v0.h, v1.l"]),
    ],
)
def test_a_half_goes_beside_one_that_is_live(target, expected):
    assert moves(target, [(half(0, 1), half(1, 0)), (half(0, 0), half(0, 0))]) == expected


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_one_instruction_is_enough(target):
    assert moves(target, [(half(0, 1), half(1, 0))]) == ["v_lshlrev_b32_e32 v0, 16, v1"]
    assert moves(target, [(half(0, 0), half(1, 1)), (half(0, 1), Const(0, 2))]) == ["v_lshrrev_b32_e32 v0, 16, v1"]
    assert moves(target, [(half(0, 0), half(0, 1)), (half(0, 1), half(0, 0))]) == ["v_alignbyte_b32 v0, v0, v0, 2"]
    assert moves(target, [(half(0, 0), half(1, 1)), (half(0, 1), half(2, 0))]) == ["v_alignbyte_b32 v0, v2, v1, 2"]


def test_bytes_of_two_registers_are_gathered_by_a_permute():
    pairs = [(byte(0, 0), byte(1, 2)), (byte(0, 1), byte(2, 0)), (byte(0, 2), byte(1, 0)), (byte(0, 3), Const(0, 1))]
    assert moves("gfx1030", pairs) == ["v_perm_b32 v0, v2, v1, 0xc000402"]


def random_pairs(random):
    """To v0-v2 and s0-s3. Half the time the VGPR pieces trade places, which makes cycles."""
    sizes = random.choice([(1,), (2,), (1, 2), (1, 2, 4), (2, 4)])
    targets, start = [], 0
    while start < 12:
        size = random.choice([each for each in sizes if start % each == 0])
        targets.append(Reg(File.VGPR, start, size))
        start += size
    unused = random.sample(targets, len(targets))
    trades = random.random() < 0.5

    def source(size):
        if trades:
            return unused.pop(next(index for index, each in enumerate(unused) if each.size == size))
        file = random.choice([File.VGPR, File.VGPR, File.VGPR, File.SGPR, None])
        value = random.choice([0, 7, 256**size - 1, random.randrange(256**size)])
        return Reg(file, random.randrange(0, 16, size), size) if file else Const(value, size)

    pairs = [(target, source(target.size)) for target in targets if trades or random.random() < 0.8]
    return pairs + [(sgpr(to), sgpr(origin)) for to, origin in enumerate(random.sample(range(5), 4))]


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_any_copy_moves_each_byte_and_touches_no_other_register(target):
    machine, random = load_machine(target), Random(0)
    for _ in range(100):
        pairs = random_pairs(random)
        before = {register(number): random.getrandbits(32) for register in (vgpr, sgpr) for number in range(5)}
        code = [*lowered(machine, pairs, scc_is_live=True), Instruction(machine.specs["s_endpgm"], [], [])]
        wave = run_wave(assemble(Program([Block(0, code)]), machine).code, machine, before | {SCC: 1})
        for to, source in [*pairs, (vgpr(3), vgpr(3)), (vgpr(4), vgpr(4)), (sgpr(4), sgpr(4)), (SCC, Const(1, 1))]:
            if isinstance(source, Reg):
                source = Const(before[source.part(-source.byte, 4)], 4).part(source.byte, source.size)
            assert wave.values(to)[0] == source.value, pairs
