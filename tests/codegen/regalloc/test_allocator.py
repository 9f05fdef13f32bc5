"""Small programs and the code that they become."""

import pytest

from egraph_backend import compile_expression
from egraph_backend.codegen.ir.program import Block
from egraph_backend.codegen.lower.helper_lanes import WIDENING_RULE
from egraph_backend.codegen.regalloc.allocator import allocate
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.instruction import Extend, Operand
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import SCC, Const, File, sgpr, vgpr
from egraph_backend.machine.specs import KEEP
from tests.helpers.allocated import allocated_text, kept_values
from tests.helpers.machine_programs import link, start_program

V, S = File.VGPR, File.SGPR


def start(target, *arguments):
    return start_program(load_machine(target), *arguments)


def compute(code, name, *operands, file=V, size=4):
    result = code.temp(file, size)
    code.emit(name, [result], operands)
    return result


def test_values_are_computed_where_their_vector_needs_them():
    code, (a,) = start("gfx1030", vgpr(0))
    vector = code.collect(V, [compute(code, "v_not_b32", a), compute(code, "v_bfrev_b32", a)])
    assert allocated_text(code, vector, a) == ["v_not_b32_e32 v1, v0", "v_bfrev_b32_e32 v2, v0"]


def test_a_copy_shares_the_register_of_a_source_that_stays_live():
    code, (a,) = start("gfx1030", vgpr(0))
    twin = code.temp(V)
    code.copy([twin], [a])
    assert allocated_text(code, twin, a) == []


@pytest.mark.parametrize(("rule", "moves"), [("", 1), (WIDENING_RULE, 2)])
def test_a_constant_is_moved_again_for_the_helper_lanes_that_missed_it(rule, moves):
    code, (quads,) = start("gfx1030", sgpr(0, 2))
    code.emit(KEEP, [], [code.collect(V, [Const(7, 4)])])
    code.emit_mask("s_mov", code.machine.exec, quads).rule = rule
    assert allocated_text(code, code.collect(V, [Const(7, 4)])).count("v_mov_b32_e32 v0, 7") == moves


def test_a_misaligned_scalar_pair_is_copied():
    code, (low, high) = start("gfx900", sgpr(1), sgpr(2))
    inverse = compute(code, "s_not_b64", code.collect(S, [low, high]), file=S, size=8)
    assert allocated_text(code, inverse) == ["s_mov_b32 s0, s1", "s_mov_b32 s1, s2", "s_not_b64 s[0:1], s[0:1]"]


def test_a_scalar_half_that_accumulates_is_copied_as_a_whole_register():
    code, (a, b) = start("gfx1201", sgpr(0), sgpr(1))
    total = compute(code, "s_fmac_f16", a.part(0, 2), a.part(0, 2), b.part(0, 2), file=S)
    assert allocated_text(code, total, a, b) == ["s_mov_b32 s2, s1", "s_fmac_f16 s2, s0, s0"]


def test_a_loop_counter_needs_no_move():
    code, (first,) = start("gfx900", sgpr(0))
    phi, current = code.temp(S), code.temp(S)
    code.copy([phi], [first])
    head, body, end = code.program.blocks = [code.block, Block(1, loop_depth=1), Block(2)]
    link((head, body), (body, body), (body, end))
    code.block = body
    code.copy([current], [phi])
    following = compute(code, "s_lshr_b32", current, Const(1, 4), file=S)
    code.copy([phi], [following])
    code.emit("s_cbranch_scc1", [], [SCC], target=1)
    code.block = end
    assert allocated_text(code, following) == ["s_lshr_b32 s0, s0, 1", "s_cbranch_scc1 .LBB1"]


def test_a_mask_goes_to_vcc_for_the_short_encodings():
    code, (a, b) = start("gfx1030", vgpr(0), vgpr(1))
    less = compute(code, "v_cmp_lt_u32", a, b, file=S, size=8)
    assert allocated_text(code, compute(code, "v_cndmask_b32", a, b, less)) == [
        "v_cmp_lt_u32_e32 vcc, v0, v1",
        "v_cndmask_b32_e32 v0, v0, v1, vcc",
    ]


def test_a_mask_that_must_be_vcc_is_copied_there():
    code, (a, mask) = start("gfx900", vgpr(0), sgpr(0, 2))
    assert allocated_text(code, compute(code, "v_cndmask_b32", a, Operand(a.part(1, 1), Extend.ZERO), mask)) == [
        "s_mov_b64 vcc, s[0:1]",
        "v_cndmask_b32_sdwa v0, v0, v0, vcc dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:DWORD src1_sel:BYTE_1",
    ]


def test_a_carry_that_nothing_reads_takes_no_register():
    code, (a, b) = start("gfx1030", vgpr(0), vgpr(1))
    total = code.temp(V)
    code.emit("v_add_co_u32", [total, code.mask()], [a, b])
    assert allocated_text(code, total) == ["v_add_co_u32 v0, null, v0, v1"]


@pytest.mark.parametrize(
    ("addend_stays", "expected"), [(False, "v_fmac_f32_e32 v2, v0, v1"), (True, "v_fma_f32 v0, v0, v1, v2")]
)
def test_a_sum_takes_the_register_of_a_dying_addend(addend_stays, expected):
    code, (a, b, c) = start("gfx1030", vgpr(0), vgpr(1), vgpr(2))
    assert allocated_text(code, compute(code, "v_fma_f32", a, b, c), *[c] * addend_stays) == [expected]


def test_a_tied_operand_that_stays_live_is_copied():
    code, (a, c) = start("gfx900", vgpr(0), vgpr(1))
    assert allocated_text(code, compute(code, "v_mac_f32", a, a, c), c) == [
        "v_mov_b32_e32 v2, v1",
        "v_mac_f32_e32 v2, v0, v0",
    ]


@pytest.mark.parametrize(("target", "result"), [("gfx1030", "v[0:1]"), ("gfx1100", "v[4:5]")])
def test_a_wide_product_keeps_clear_of_its_operands_on_gfx11(target, result):
    code, (a, b, c) = start(target, vgpr(0), vgpr(1), vgpr(2, 2))
    product = code.temp(V, 8)
    code.emit("v_mad_u64_u32", [product, code.mask()], [a, b, c])
    assert allocated_text(code, product) == [f"v_mad_u64_u32 {result}, null, v0, v1, v[2:3]"]


@pytest.mark.parametrize(
    ("half", "selects"),
    [(0, "dst_sel:WORD_0 dst_unused:UNUSED_PRESERVE"), (1, "dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE")],
)
def test_the_same_instruction_gets_the_select_of_where_its_result_is_put(half, selects):
    code, (a, b) = start("gfx900", vgpr(0), vgpr(1))
    halves = [b.part(0, 2), b.part(2, 2)]
    halves[half] = compute(code, "v_add_u16", a.part(0, 2), a.part(2, 2), size=2)
    assert allocated_text(code, code.collect(V, halves)) == [
        f"v_add_u16_sdwa v1, v0, v0 {selects} src0_sel:WORD_0 src1_sel:WORD_1"
    ]


def test_a_result_that_spoils_the_other_half_is_not_put_beside_a_live_one():
    code, (a, b) = start("gfx803", vgpr(0), vgpr(1))
    low = compute(code, "v_mad_u16", *[a.part(0, 2)] * 3, size=2)
    assert [line.split()[:2] for line in allocated_text(code, code.collect(V, [low, b.part(2, 2)]))] == [
        ["v_mad_u16", "v0,"],
        ["v_mov_b32_sdwa", "v0,"],
    ]


@pytest.mark.parametrize(("limit", "vgprs"), [(None, 9), (5, 5)])
def test_halves_share_registers_only_when_they_must(limit, vgprs):
    code, (a,) = start("gfx1100", vgpr(0))
    halves = [compute(code, "v_add_f16", Const(n, 2), a.part(0, 2), size=2) for n in range(8)]
    code.emit(KEEP, [], [a, *halves])
    allocation = allocate(code.program, code.machine, limit, verify=True)
    assert (allocation.vgprs, allocation.spilled_vgprs, allocation.copies) == (vgprs, 0, 0)


def test_the_unused_part_of_a_load_is_left_alone_until_it_arrives():
    code, (address, a) = start("gfx1030", sgpr(0, 2), sgpr(2))
    loaded = compute(code, "s_load_dwordx2", address, None, file=S, size=8)
    other = compute(code, "s_not_b32", a, file=S)
    assert allocated_text(code, loaded.part(0, 4), other)[1] == "s_not_b32 s2, s2"


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([(0, 2, 2), (1, 0, 2)], 0x66554433),
        ([(0, 0, 2), (1, 2, 2)], 0x88772211),
        ([(1, 3, 1), (0, 0, 1), (0, 1, 2)], 0x33221188),
    ],
)
def test_pieces_of_sgprs_are_packed_without_losing_scc(target, pieces, expected):
    code, words = start(target, sgpr(3), sgpr(4))
    code.emit("s_cmp_lg_u32", [SCC], [words[0], words[0]])
    packed = code.collect(S, [words[index].part(offset, size) for index, offset, size in pieces])
    code.emit(KEEP, [], [compute(code, "s_cselect_b32", Const(0, 4), packed, SCC, file=S)])
    code.emit("s_endpgm")
    allocation = allocate(code.program, code.machine, verify=True)
    assert kept_values(allocation, code.machine, {sgpr(3): 0x44332211, sgpr(4): 0x88776655}) == [[expected]]


def test_a_word_of_which_one_byte_is_needed_is_moved_as_a_byte():
    code, (a, b) = start("gfx704", vgpr(0), sgpr(0))
    word = code.temp(V)
    code.copy([word], [b])
    mixed = code.collect(V, [a.part(0, 1), word.part(1, 1), a.part(2, 2)])
    assert allocated_text(code, mixed)[0] == "v_lshrrev_b32_e64 v3, 8, s0"


@pytest.mark.parametrize(("second", "moves"), [(5, 1), (6, 2)])
def test_a_constant_is_not_moved_to_where_it_is_already(second, moves):
    code, _ = start("gfx900", vgpr(0))
    for value in (5, second):
        constant = code.temp(S)
        code.copy([constant], [Const(value, 4)])
        code.emit(KEEP, [], [constant])
    assert len(allocated_text(code)) == moves


@pytest.mark.parametrize(("wave_size", "second"), [(64, "v2"), (32, "v3")])
def test_neighbours_get_the_registers_for_dual_issue(wave_size, second):
    code, (a, b) = start_program(load_machine("gfx1100", wave_size), vgpr(0), vgpr(1))
    squares = [compute(code, "v_mul_f32", each, each) for each in (a, b)]
    assert allocated_text(code, *squares, b) == ["v_mul_f32_e32 v0, v0, v0", f"v_mul_f32_e32 {second}, v1, v1"]


def test_gfx12_does_not_write_an_sgpr_that_valu_has_read():
    chain = "a@32"
    for index in range(6):
        chain = f"ixor(ishl({chain}, ushr(u, {index + 1})), a)"
    assert "s_wait_alu" not in compile_expression(chain, "gfx1201", uniform="u").assembly
