"""Generated programs, judged by the checker and by running them."""

import pytest

from egraph_backend.codegen.regalloc.allocator import allocate
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.fitting import fits
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import sgpr, vgpr
from egraph_backend.machine.specs import KEEP
from tests.helpers.allocated import kept_values
from tests.helpers.machine_programs import random_program

MACHINES = [*((target, 64) for target in MAIN_TARGETS), ("gfx1100", 32)]
LIMITS = [(None, None), (10, None), (None, 12), (8, 16), (1, 1)]


@pytest.mark.parametrize(("target", "wave_size"), MACHINES)
@pytest.mark.parametrize("seed", range(5))
def test_every_instruction_gets_registers_that_it_can_encode(target, wave_size, seed):
    machine = load_machine(target, wave_size)
    allocation = allocate(random_program(machine, seed), machine, *LIMITS[seed], verify=True)
    assert all(each.spec is KEEP or fits(each, machine) for each in allocation.program.instructions())


@pytest.mark.parametrize(("target", "wave_size"), MACHINES)
@pytest.mark.parametrize("seed", range(1, 5))
def test_few_registers_give_the_same_results_as_many(target, wave_size, seed):
    machine = load_machine(target, wave_size)
    program = random_program(machine, 100 + seed, runnable=True)
    arguments = {sgpr(3): 0x12345678, sgpr(4): 0x9ABCDEF3, vgpr(0): [n * 0x9E3779B9 % 2**32 for n in range(wave_size)]}
    roomy = kept_values(allocate(program, machine, verify=True), machine, arguments)
    assert all(None not in lanes for lanes in roomy)
    assert kept_values(allocate(program, machine, *LIMITS[seed], verify=True), machine, arguments) == roomy
