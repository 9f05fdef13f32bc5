import pytest

from egraph_backend.codegen.cleanup.passes import clean_up
from egraph_backend.codegen.regalloc.allocator import allocate
from egraph_backend.codegen.schedule.scheduler import schedule
from egraph_backend.machine.loading import load_machine
from egraph_backend.machine.locations import M0, SCC, Const, File, sgpr, vgpr
from egraph_backend.machine.memory_model import Access, Scope, Space
from egraph_backend.machine.specs import FENCE, KEEP
from tests.helpers.allocated import kept_values
from tests.helpers.machine_programs import random_program, start_program
from tests.helpers.pressure import peak_vgprs


class Code:
    """Builds one block. Each instruction has a letter, and the schedule is read back as a word."""

    def __init__(self, target="gfx1030"):
        self.machine = load_machine(target, 64)
        self.builder, (self.buffer, self.other_buffer, self.x) = start_program(
            self.machine, sgpr(0, 4), sgpr(4, 4), vgpr(0)
        )

    def emit(self, letter, name, operands, file=File.VGPR, size=4, **fields):
        result = self.builder.temp(file, size) if file else None
        self.builder.emit(name, [result] if result else [], operands, **fields).rule = letter
        return result

    def alu(self, letter, *operands):
        return self.emit(letter, "v_xor_b32", [*operands, self.x][:2])

    def load(self, letter, address=None, *, buffer=None, reorderable=False, scope=Scope.WAVE, **fields):
        operands = [buffer or self.buffer, address, Const(0, 4)]
        result = self.emit(letter, "buffer_load_dword", operands, **fields)
        self.builder.block.instructions[-1].access = Access(Space.BUFFER, scope, reorderable)
        return result

    def store(self, letter, data, address=None):
        self.emit(letter, "buffer_store_dword", [self.buffer, address, Const(0, 4), data], None)
        self.builder.block.instructions[-1].access = Access(Space.BUFFER)

    def scheduled(self, *kept, **options):
        self.builder.emit(KEEP, [], kept)
        schedule(self.builder.program, self.machine, **options)
        return "".join(each.rule for each in self.builder.program.instructions())

    def vgprs(self):
        program = self.builder.program
        return peak_vgprs(program)


def test_loads_go_first_with_their_addresses():
    code = Code()
    first = code.alu("a", code.load("L"))
    second = code.alu("b", code.load("M", code.alu("m", code.x)), first)
    assert code.scheduled(second) == "mLMab"


def test_other_work_fills_the_wait():
    code = Code()
    waiting = code.alu("a", code.load("L"))
    assert code.scheduled(code.alu("c", waiting, code.alu("b", code.x))) == "Lbac"


def test_loads_of_one_buffer_stay_together():
    code = Code()
    loads = [code.load(letter, buffer=code.other_buffer if letter.isupper() else None) for letter in "aAbB"]
    assert code.scheduled(*loads) == "abAB"


@pytest.mark.parametrize(
    ("second_load", "expected"),
    [
        ({}, "LSM"),
        ({"offset": 2}, "LSM"),
        ({"offset": 4}, "LMS"),  # other bytes at the same address
        ({"offset": 4, "scope": Scope.DEVICE}, "LSM"),
        ({"reorderable": True}, "LMS"),
    ],
)
def test_a_load_passes_a_store_only_if_they_cannot_overlap(second_load, expected):
    code = Code()
    code.store("S", code.load("L"))
    assert code.scheduled(code.load("M", **second_load)) == expected


def test_a_lane_may_load_what_its_neighbour_stored():
    code = Code()
    code.store("S", code.load("L"), code.x)
    assert code.scheduled(code.load("M", code.x, offset=4)) == "LSM"


def test_different_buffers_may_be_the_same_memory():
    code = Code()
    code.store("S", code.load("L"))
    assert code.scheduled(code.load("M", buffer=code.other_buffer, offset=4)) == "LSM"


def test_no_access_crosses_a_fence():
    code = Code()
    first = code.alu("a", code.load("L"))
    code.emit("F", FENCE, [], None, vmem=1)
    assert code.scheduled(first, code.load("M")).replace("a", "") == "LFM"


def test_no_vector_instruction_crosses_a_write_of_exec():
    code = Code()
    first = code.alu("a", code.load("L"))
    code.builder.emit("s_mov_b64", [code.machine.exec], [Const(1, 8)]).rule = "E"
    assert code.scheduled(first, code.load("M", reorderable=True)) == "LaEM"


def test_lds_is_not_read_before_m0_is_set():
    code = Code("gfx803")
    first = code.alu("a", code.x)
    code.builder.emit("s_mov_b32", [sgpr(M0)], [Const(0xFFFFFFFF, 4)]).rule = "m"
    assert code.scheduled(first, code.emit("L", "ds_read_b32", [code.x])) == "mLa"


def test_nothing_comes_between_scc_and_its_reader():
    code = Code()
    word = code.buffer.part(0, 4)
    loaded = code.emit("L", "s_load_dword", [code.buffer.part(0, 8), None], File.SGPR)
    low = code.emit("a", "s_add_u32", [word, word], File.SGPR)
    high = code.emit("c", "s_addc_u32", [loaded, word, SCC], File.SGPR)
    assert code.scheduled(low, high, code.emit("x", "s_not_b32", [word], File.SGPR)) == "Lxac"


def test_loads_rise_only_as_far_as_the_registers_allow():
    def vgprs(**options):
        code = Code()
        total = code.x
        for index in range(100):
            total = code.alu("a", code.load("L", offset=4 * index), total)
        code.scheduled(total, **options)
        return code.vgprs()

    assert 24 <= vgprs() <= 32  # the most for 16 waves
    assert 8 <= vgprs(max_vgprs=12) <= 12


def test_waves_are_given_up_if_that_halves_the_stalls():
    code = Code("gfx900")
    held = [code.alu("h", Const(index, 4)) for index in range(20)]
    code.builder.emit("s_mov_b64", [code.machine.exec], [Const(1, 8)])
    total = code.x
    for index in range(40):
        total = code.alu("a", code.load("L", offset=4 * index), total)
    code.scheduled(total, *held)
    assert code.vgprs() > code.machine.vgpr_budget(code.machine.most_waves)


def test_an_order_that_needs_fewer_registers_is_found():
    code = Code()
    total = code.x
    for value in [code.alu("a", Const(index, 4)) for index in range(60)]:
        total = code.alu("b", value, total)
    code.scheduled(total)
    assert code.vgprs() <= 4


@pytest.mark.parametrize(("target", "wave_size"), [("gfx803", 64), ("gfx1030", 64), ("gfx1100", 32)])
def test_random_programs_compute_the_same(target, wave_size):
    machine = load_machine(target, wave_size)
    arguments = {sgpr(3): 0x12345678, sgpr(4): 77, vgpr(0): [lane * 0x9E3779B9 % 2**32 for lane in range(wave_size)]}
    for seed in range(3):
        plain, scheduled = (random_program(machine, seed, runnable=True) for _ in range(2))
        schedule(scheduled, machine)
        allocation = allocate(scheduled, machine, verify=True)
        clean_up(allocation.program, machine)
        expected = kept_values(allocate(plain, machine), machine, arguments)
        assert kept_values(allocation, machine, arguments) == expected, seed
