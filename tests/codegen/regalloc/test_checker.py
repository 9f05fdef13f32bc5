"""Each test gives the checker a right allocation, and wrong ones that differ from it in one place."""

import pytest
from attrs import evolve

from egraph_backend.codegen.ir.builder import Builder
from egraph_backend.codegen.ir.program import Block
from egraph_backend.codegen.regalloc.checker.check import check_allocation
from egraph_backend.codegen.regalloc.checker.faults import AllocationError, Fault
from egraph_backend.machine.instruction import Result
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import Const, File, Part, Reg, sgpr, vgpr
from egraph_backend.machine.specs import COPY, KEEP, DstUnused
from tests.helpers.machine_programs import link, start_program

V, S = File.VGPR, File.SGPR


def placed(code, registers, keep=False):
    """The program with these registers for its temporaries. Arguments stay where they arrive."""
    homes = {part.temp: register for part, register in registers.items()}

    def at(location):
        if not isinstance(location, Part):
            return location
        return homes.get(location.temp, location.temp.fixed).part(location.offset, location.size)

    def instruction(old):
        results = [Result(at(each.target), DstUnused.KEEP if keep else DstUnused.ANY) for each in old.results]
        return evolve(old, results=results, operands=[each._replace(source=at(each.source)) for each in old.operands])

    blocks = [evolve(block, instructions=list(map(instruction, block.instructions))) for block in code.program.blocks]
    return evolve(code.program, blocks=blocks)


def fault(code, allocated):
    try:
        check_allocation(code.program, allocated, code.machine, vgprs=8, sgprs=8)
    except AllocationError as error:
        return error.fault
    return None


def inverted(target="gfx900", size=4):
    """b = ~a, and both are kept."""
    code, (a,) = start_program(load_machine(target), vgpr(0))
    b = code.temp(V, size)
    code.emit("v_not_b32", [b], [a.part(0, size)])
    code.emit(KEEP, [], [a.part(0, size), b])
    return code, b


def test_a_clobbered_register():
    code, b = inverted()
    assert fault(code, placed(code, {b: vgpr(1)})) is None
    assert fault(code, placed(code, {b: vgpr(0)})) is Fault.WRONG_VALUE
    assert fault(code, placed(code, {b: vgpr(8)})) is Fault.OUT_OF_RANGE


def test_a_half_that_is_not_preserved():
    code, b = inverted(size=2)
    assert fault(code, placed(code, {b: Reg(V, 2, 2)}, keep=True)) is None
    assert fault(code, placed(code, {b: Reg(V, 2, 2)})) is Fault.WRONG_VALUE


def test_a_half_that_the_machine_cannot_address():
    code, b = inverted("gfx704", size=2)
    assert fault(code, placed(code, {b: Reg(V, 4, 2)})) is None
    assert fault(code, placed(code, {b: Reg(V, 6, 2)})) is Fault.NO_ENCODING


def test_a_lost_instruction():
    code, b = inverted()
    allocated = placed(code, {b: vgpr(1)})
    del allocated.blocks[0].instructions[1]
    assert fault(code, allocated) is Fault.CHANGED


def test_a_dropped_copy():
    code, (a,) = start_program(load_machine("gfx900"), sgpr(0))
    pair, inverse = code.collect(S, [a, Const(5, 4)]), code.temp(S, 8)
    code.emit("s_not_b64", [inverse], [pair])
    allocated = placed(code, {pair: sgpr(2, 2), inverse: sgpr(4, 2)})
    assert fault(code, allocated) is None
    assert fault(code, placed(code, {pair: sgpr(1, 2), inverse: sgpr(4, 2)})) is Fault.MISALIGNED
    allocated.blocks[0].instructions = [each for each in allocated.instructions() if each.spec is not COPY]
    assert fault(code, allocated) is Fault.WRONG_VALUE


@pytest.mark.parametrize(("target", "expected"), [("gfx1030", None), ("gfx1100", Fault.OVERLAP)])
def test_a_product_over_its_operand(target, expected):
    code, (a,) = start_program(load_machine(target), vgpr(0))
    product, carry = code.temp(V, 8), code.mask()
    code.emit("v_mad_u64_u32", [product, carry], [a, a, Const(0, 8)])
    assert fault(code, placed(code, {product: vgpr(0, 2), carry: sgpr(0, 2)})) is expected


def test_a_clobber_that_shows_only_on_the_next_turn_of_a_loop():
    code, (a,) = start_program(load_machine("gfx900"), vgpr(0))
    head, body = code.program.blocks = [code.block, Block(1)]
    link((head, body), (body, body))
    code.block, b = body, code.temp(V)
    code.emit("v_not_b32", [b], [a])
    assert fault(code, placed(code, {b: vgpr(1)})) is None
    assert fault(code, placed(code, {b: vgpr(0)})) is Fault.WRONG_VALUE


@pytest.mark.parametrize(
    ("file", "whole_wave", "expected"), [(V, False, None), (V, True, Fault.WRONG_VALUE), (S, False, Fault.WRONG_VALUE)]
)
def test_only_a_plain_vgpr_may_take_a_register_that_the_other_side_of_an_if_needs(file, whole_wave, expected):
    register = vgpr(0) if file is V else sgpr(0)
    code, (a,) = start_program(load_machine("gfx900"), register)
    head, then, otherwise = code.program.blocks = [code.block, *(Block(n, divergent_region=0) for n in (1, 2))]
    head.successors, head.lane_successors, then.successors = [1], [1, 2], [2]
    code.block, b = then, code.temp(file, whole_wave=whole_wave)
    code.emit(f"{file.value}_mov_b32", [b], [Const(1, 4)])
    code.block = otherwise
    code.emit(KEEP, [], [a])
    assert fault(code, placed(code, {b: register})) is expected


@pytest.mark.parametrize(("offset", "expected"), [(0, None), (4, Fault.WRONG_VALUE), (8, Fault.OUT_OF_RANGE)])
def test_a_reload_from_the_wrong_slot(offset, expected):
    code, b = inverted("gfx1100")
    allocated = evolve(placed(code, {b: vgpr(1)}), scratch_size=8)
    spills = Builder(code.machine, allocated, Block(0))
    spills.emit("scratch_store_dword", [], [None, None, vgpr(1)]).rule = "spill"
    spills.emit("scratch_load_dword", [vgpr(1)], [None, None], offset=offset).rule = "spill"
    allocated.blocks[0].instructions[2:2] = spills.block.instructions
    assert fault(code, allocated) is expected
