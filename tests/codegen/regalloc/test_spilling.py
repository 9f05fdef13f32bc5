"""More live values than registers."""

from collections import Counter

import pytest

from egraph_backend.codegen.regalloc.allocator import allocate
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import Const, File, sgpr, vgpr
from egraph_backend.machine.specs import KEEP
from egraph_backend.support.errors import UnsupportedError
from tests.helpers.allocated import kept_values
from tests.helpers.machine_programs import start_program


def crowded(machine, file, count, constants=False, scratch=True):
    """Makes `count` values from an argument, or constants, and only then combines them: see `combined`."""
    code, (base, offset, scalar, vector) = start_program(machine, sgpr(0, 2), sgpr(2), sgpr(3), vgpr(0))
    if scratch:
        code.program.scratch_base, code.program.scratch_offset = base.temp, offset.temp
    total = vector if file is File.VGPR else scalar
    multiply, xor = ("v_mul_u32_u24", "v_xor_b32") if file is File.VGPR else ("s_mul_i32", "s_xor_b32")
    values = [code.temp(file) for _ in range(count)]
    for index, value in enumerate(values):
        if constants:
            code.copy([value], [Const(7 * (100 + index), 4)])
        else:
            code.emit(multiply, [value], [Const(100 + index, 4), total])
    for value in values:
        before, total = total, code.temp(file)
        code.emit(xor, [total], [before, value])
    code.emit(KEEP, [], [total])
    code.emit("s_endpgm")
    return code.program


def combined(count):
    total = 7
    for index in range(count):
        total ^= 7 * (100 + index)
    return total


def result(allocation, machine):
    return kept_values(allocation, machine, {sgpr(3): 7, vgpr(0): 7})[0][0]


def names(allocation):
    return Counter(each.spec.name for each in allocation.program.instructions())


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_vgprs_go_to_scratch(target):
    machine = load_machine(target)
    allocation = allocate(crowded(machine, File.VGPR, 20), machine, max_vgprs=16, verify=True)
    assert (allocation.vgprs, allocation.spilled_vgprs, allocation.program.scratch_size) == (16, 5, 20)
    assert result(allocation, machine) == combined(20)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_slots_beyond_the_reach_of_an_offset(target):
    machine = load_machine(target)
    program = crowded(machine, File.VGPR, 20)
    program.scratch_size = 4088
    assert result(allocate(program, machine, max_vgprs=16, verify=True), machine) == combined(20)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_sgprs_go_to_the_lanes_of_vgprs(target):
    machine = load_machine(target)
    allocation = allocate(crowded(machine, File.SGPR, 180), machine, verify=True)
    assert allocation.spilled_sgprs == names(allocation)["v_writelane_b32"] <= 181 - machine.sgprs
    assert allocation.program.scratch_size == 0
    assert result(allocation, machine) == combined(180)


@pytest.mark.parametrize("file", [File.VGPR, File.SGPR])
def test_constants_are_made_again_and_not_stored(file):
    machine = load_machine("gfx1100")
    allocation = allocate(crowded(machine, file, 20, constants=True), machine, 8, 8, verify=True)
    assert (allocation.spilled_vgprs, allocation.spilled_sgprs, allocation.copies) == (0, 0, 20)
    assert result(allocation, machine) == combined(20)


def test_a_limit_too_low_for_one_instruction_is_exceeded():
    machine = load_machine("gfx1030")
    allocation = allocate(crowded(machine, File.VGPR, 4), machine, max_vgprs=1, verify=True)
    assert allocation.vgprs == 2
    assert result(allocation, machine) == combined(4)


def test_without_scratch_a_limit_gives_way_until_the_machine_has_no_more():
    machine = load_machine("gfx900")
    assert allocate(crowded(machine, File.VGPR, 20, scratch=False), machine, max_vgprs=16).vgprs == 21
    with pytest.raises(UnsupportedError, match="needs scratch memory"):
        allocate(crowded(machine, File.VGPR, 260, scratch=False), machine)


def test_no_limit_gives_way_beyond_what_the_workgroup_leaves():
    machine = load_machine("gfx900")
    program = crowded(machine, File.VGPR, 70, scratch=False)
    program.workgroup_size = 1024
    with pytest.raises(UnsupportedError, match=r"1024 invocations leaves each wave 64 VGPRs.*needs scratch memory"):
        allocate(program, machine, max_vgprs=16)


def test_scratch_is_not_set_up_if_nothing_goes_there():
    """FLAT_SCRATCH is among the last SGPRs of a wave, and only one with scratch is given room for it."""
    machine = load_machine("gfx900")
    allocation = allocate(crowded(machine, File.VGPR, 20, constants=True), machine, 8, verify=True)
    assert not allocation.program.scratch_size and not names(allocation)["s_addc_u32"]
    assert result(allocation, machine) == combined(20)


def test_a_result_leaves_a_late_operand_in_its_own_temporary():
    machine = load_machine("gfx1100")
    code, (x,) = start_program(machine, vgpr(0))
    total = code.temp(File.VGPR, 8)
    code.copy([total.part(0, 4), total.part(4, 4)], [x, Const(0, 4)])
    code.emit("v_mad_u64_u32", [total, code.mask()], [x, x, total])
    code.emit(KEEP, [], [total])
    code.emit("s_endpgm")
    assert result(allocate(code.program, machine, verify=True), machine) == 7 * 7 + 7


def test_the_unwritten_half_of_a_spilled_register_takes_no_room():
    machine = load_machine("gfx900")
    code, (base, offset, total) = start_program(machine, sgpr(0, 2), sgpr(2), vgpr(0))
    code.program.scratch_base, code.program.scratch_offset = base.temp, offset.temp
    halves = [code.temp(File.VGPR, 2) for _ in range(40)]
    total = total.part(0, 2)
    for index, half in enumerate(halves):
        code.emit("v_add_u16", [half], [Const(index, 2), total])
    for half in halves:
        before, total = total, code.temp(File.VGPR, 2)
        code.emit("v_add_u16", [total], [before, half])
    code.emit(KEEP, [], [total])
    code.emit("s_endpgm")
    allocation = allocate(code.program, machine, max_vgprs=4, verify=True)
    assert allocation.vgprs <= 4
    assert result(allocation, machine) == 41 * 7 + sum(range(40))
