"""Each family is compiled and run against the interpreter, with all lanes on and with some off."""

import re
from itertools import count, cycle

import pytest
from attrs import evolve

from egraph_backend.check.checker import CheckOptions, check_code
from egraph_backend.check.results import Verdict
from egraph_backend.nir.intrinsics import REDUCTIONS
from egraph_backend.nir.reader import parse_shader
from egraph_backend.pipeline import Compiler, Options

MACHINES = [("gfx704", 64), ("gfx803", 64), ("gfx900", 64), ("gfx1030", 64), ("gfx1030", 32), ("gfx1100", 64)]
COMPILER = Compiler(Options(exact=True, verify=True))
every_generation = pytest.mark.parametrize(
    "machine", [MACHINES[0], *MACHINES[2:4], ("gfx1100", 32), ("gfx1201", 64)], ids=str
)


class Shader:
    """Values are (name, size). Each lane stores every result in a place of its own."""

    def __init__(self, machine):
        self.target, self.wave_size = machine
        self.lines, self.numbers, self.slots = [], count(), count()
        pointer = self.alu(64, "pack_64_2x32_split", self.argument(1), self.constant(0xFFFF8000))
        self.buffer = self.call("32x4", "load_smem_amd", pointer, self.constant(0), align_mul=16, align_offset=0)
        self.lane = self.call(32, "mbcnt_amd", self.constant(2**self.wave_size - 1, self.wave_size), self.constant(0))
        self.seed = self.alu(32, "ixor", self.argument(2), self.constant(0x2545F491))
        self.mixed = self.alu(32, "imul", self.alu(32, "iadd", self.lane, self.seed), self.constant(0x9E3779B9))
        self.address = self.alu(32, "ishl", self.lane, self.constant(3))

    def define(self, size, text):
        name = f"%{next(self.numbers)}"
        self.lines.append(f"{size} {name} = {text}")
        return name, size

    def constant(self, value, size=32):
        return self.define(size, f"load_const ({value:#0{size // 4 + 2}x})" if size > 1 else f"load_const ({value})")

    def alu(self, size, opcode, *operands):
        return self.define(size, f"{opcode} {', '.join(name for name, _ in operands)}")

    def call(self, size, name, *operands, **indices):
        sources = f" ({', '.join(name for name, _ in operands)})" * bool(operands)
        listed = f" ({', '.join(f'{key}={value}' for key, value in indices.items())})" * bool(indices)
        return self.define(size, f"@{name}{sources}{listed}")

    def argument(self, base):
        return self.call(32, "load_scalar_arg_amd", base=base, arg_upper_bound_u32_amd=0)

    def value(self, size=32, *, uniform=False, kind="i"):
        """Floats are near 1, so that the order of a sum shows and a product stays finite."""
        word = self.seed if uniform else self.mixed
        if size == 1:
            return self.alu(1, "ilt", word, self.constant(0x50000000))
        if kind == "f":
            word = self.alu(32, "ior", self.alu(32, "ushr", word, self.constant(8)), self.constant(0x3F000000))
            return word if size == 32 else self.alu(size, f"f2f{size}", word)
        word = self.alu(32, "ior", word, self.constant(1))
        if size == 64:
            return self.alu(64, "pack_64_2x32_split", word, self.alu(32, "bitfield_reverse", word))
        return word if size == 32 else self.alu(size, f"u2u{size}", word)

    def below(self, limit, *, uniform=False):
        word = self.alu(32, "ushr", self.value(uniform=uniform), self.constant(9))
        return self.alu(32, "iand", word, self.constant(limit - 1))

    def store(self, value):
        name, size = self.alu(32, "b2i32", value) if value[1] == 1 else value
        address, _ = self.alu(32, "iadd", self.address, self.constant(512 * next(self.slots)))
        indices = f"wrmask=x, access=writeonly, align_mul={size // 8}, align_offset=0"
        self.lines.append(f"@store_ssbo ({name}, {self.buffer[0]}, {address}) ({indices})")

    def apply(self, name, value, *operands, **indices):
        self.store(self.call(value[1], name, value, *operands, **indices))

    def parsed(self):
        header = f"shader: MESA_SHADER_COMPUTE\nworkgroup_size: {self.wave_size}, 1, 1\nsubgroup_size: {self.wave_size}"
        body = "\n".join(self.lines)
        return parse_shader(f"{header}\nimpl main {{\nblock b0:\n{body}\nblock b9:\n}}\n", "test.nir", self.target)


def check(machine, write):
    shader = Shader(machine)
    write(shader)
    scrambled = shader.alu(32, "imul", shader.lane, shader.constant(0x61C88647))
    condition, _ = shader.alu(1, "ult", shader.constant(0x40000000), scrambled)
    shader.lines.append(f"if {condition} {{\nblock b1:")
    write(shader)
    shader.lines.append("} else {\nblock b2:\n}\nblock b3:")
    parsed = shader.parsed()
    assert parsed.abi.wave_size == machine[1]
    program = COMPILER.compile(parsed)
    result = check_code(parsed, program.code, CheckOptions(exact=True, effort=0.1))  # its one input is a seed
    assert (result.verdict, result.causes) == (Verdict.AGREES, ())
    return program


def sizes(shader, operation):
    narrow = () if shader.target == "gfx704" and operation.startswith("f") else (16,)
    return (*narrow, 32, 64) if operation.startswith("f") else (8, *narrow, 32, 64)


def combine(shader, operation, size, clusters=(0,), uniform=False):
    value = shader.value(size, uniform=uniform, kind=operation[0])
    for cluster in clusters:
        shader.apply("reduce", value, reduction_op=operation, cluster_size=cluster)
    shader.apply("inclusive_scan", value, reduction_op=operation)
    shader.apply("exclusive_scan", value, reduction_op=operation)


@pytest.mark.parametrize(
    ("machine", "operation"),
    [*zip(cycle(MACHINES), REDUCTIONS), (MACHINES[0], "fadd"), (("gfx1201", 64), "iadd")],
    ids=str,
)
def test_reductions_and_scans(machine, operation):
    def write(shader):
        for size in sizes(shader, operation):
            combine(shader, operation, size, (0, 1, 2, 4, 8, 16, 32) if size == 32 else (0,))
        combine(shader, operation, 64, (0, 4), uniform=True)

    check(machine, write)


@every_generation
def test_a_uniform_value_takes_no_trip_through_the_lanes(machine):
    def write(shader):
        in_vgpr = shader.alu(32, "u2f32", shader.seed)
        for value in (in_vgpr, shader.constant(0x12345), shader.constant(0x500000077, 64)):
            for operation in ("imin", "ior", "iadd"):
                shader.apply("reduce", value, reduction_op=operation, cluster_size=0)
                shader.apply("inclusive_scan", value, reduction_op=operation)
                shader.apply("exclusive_scan", value, reduction_op=operation)
            shader.apply("quad_swap_diagonal", value)
            shader.apply("shuffle", value, shader.below(4))

    assert not re.search("dpp|ds_|permlane|row_", check(machine, write).assembly)


def test_a_wave_of_32_takes_the_low_half_of_a_wider_mask():
    def write(shader):
        shader.store(shader.call(1, "inverse_ballot", shader.value(64, uniform=True)))

    check(("gfx1030", 32), write)


@every_generation
def test_booleans(machine):
    def write(shader):
        constants = [shader.constant(each, 1) for each in ("true", "false")]
        for value in (shader.value(1), shader.value(1, uniform=True), *constants):
            for name in ("vote_any", "vote_all", "quad_vote_any", "quad_vote_all", "read_first_invocation"):
                shader.apply(name, value)
            shader.apply("quad_swap_diagonal", value)
            shader.apply("reduce", value, reduction_op="ixor", cluster_size=4)
            shader.apply("exclusive_scan", value, reduction_op="iand")
            for name, size in (("ballot", shader.wave_size), ("ballot", 64), ("ballot_relaxed", shader.wave_size)):
                shader.store(mask := shader.call(size, name, value))
            shader.store(shader.call(32, "mbcnt_amd", shader.call(mask[1], "ballot", value), shader.mixed))
        shader.store(shader.call(1, "elect"))
        shader.store(shader.call(32, "first_invocation"))
        shader.store(shader.call(32, "last_invocation"))

    check(machine, write)


@every_generation
def test_reads_and_shuffles(machine):
    def write(shader):
        lanes = shader.constant(shader.wave_size - 3), shader.below(shader.wave_size, uniform=True)
        for size in (16, 64):
            value = shader.value(size)
            shader.apply("read_first_invocation", value)
            shader.apply("shuffle", value, shader.below(shader.wave_size))
            for lane in lanes:
                shader.apply("read_invocation", value, lane)
                shader.apply("shuffle", value, lane)
                shader.apply("write_invocation_amd", value, shader.value(size, uniform=True), lane)
        shader.apply("lane_permute_16_amd", shader.value(), shader.seed, shader.constant(0x01234567))

    check(machine, write)


@every_generation
def test_rotations(machine):
    def write(shader):
        for cluster in (1, 2, 4, 8, 16, 32, 0):
            size = cluster or shader.wave_size
            distances = [shader.constant(each) for each in sorted({0, 1, 2, 5, size // 2, size - 1, size + 1})]
            for distance in (*distances, shader.below(64, uniform=True)):
                shader.apply("rotate", shader.value(), distance, cluster_size=cluster)
        shader.apply("rotate", shader.value(64), shader.constant(1), cluster_size=0)
        shader.apply("rotate", shader.value(8), shader.constant(7), cluster_size=0)

    check(machine, write)


@every_generation
def test_quads_and_swizzles(machine):
    def write(shader):
        for size in (16, 64):
            value = shader.value(size)
            for direction in ("horizontal", "vertical", "diagonal"):
                shader.apply(f"quad_swap_{direction}", value)
            for lane in (shader.constant(2), shader.below(4, uniform=True), shader.below(4)):
                shader.apply("quad_broadcast", value, lane)
            shader.apply("quad_swizzle_amd", value, swizzle_mask="3012", fetch_inactive=0)
        value = shader.value()
        for mask in (0x1F, 0x41F, 0x101F, 0x1C1F, 0x201F, 0x3C1F, 0x401F, 0x7C1F, 0x0, 0x70, 0x1E0, 0x2A55):
            moved = shader.call(
                32,
                "masked_swizzle_amd",
                value,
                swizzle_mask=f"((id & {mask & 31}) | {mask >> 5 & 31}) ^ {mask >> 10}",
                fetch_inactive=0,
            )
            shader.store(shader.alu(32, "isub", shader.lane, moved))
        for distance in (-15, -1, 3):
            shader.apply("dpp16_shift_amd", value, base=distance)

    check(machine, write)


def cross_lane_code(machine, write):
    """What the operation adds to a shader that just stores the value."""
    plain, shader = Shader(machine), Shader(machine)
    plain.store(plain.value())
    write(shader)
    before, after = (COMPILER.compile(each.parsed()).stats for each in (plain, shader))
    return sum(after[unit] - before[unit] for unit in ("valu", "salu", "lds"))


@pytest.mark.parametrize(("machine", "length"), [(("gfx900", 64), 8), (("gfx1030", 64), 10), (("gfx1030", 32), 8)])
def test_a_sum_takes_one_instruction_a_step(machine, length):
    def write(shader):
        shader.apply("reduce", shader.value(), reduction_op="iadd", cluster_size=0)

    assert cross_lane_code(machine, write) <= length


@pytest.mark.parametrize(("operation", "last"), [("iadd", "s_add_co_u32"), ("fadd", "s_add_f32")])
def test_the_halves_of_a_sum_meet_on_the_scalar_unit(operation, last):
    def write(shader):
        shader.apply("reduce", shader.value(kind=operation[0]), reduction_op=operation, cluster_size=0)

    assert re.search(rf"v_readlane_b32 (s\d+), v\d+, 63.*{last} .*\1", check(("gfx1201", 64), write).assembly, re.S)


def test_a_swizzle_is_folded_into_its_user():
    def write(shader):
        value = shader.value()
        shader.store(shader.alu(32, "umax", value, shader.call(32, "quad_swap_vertical", value)))

    assert cross_lane_code(("gfx1030", 64), write) == 1


def test_a_swizzle_of_a_phi_is_folded_too():
    shader = Shader(("gfx1030", 64))
    value, (condition, _) = shader.value(), shader.value(1)
    shader.lines.append(f"if {condition} {{\nblock b1:")
    shader.store(value)
    shader.lines.append("} else {\nblock b2:\n}\nblock b3:")
    phi = shader.define(32, f"phi b1: {value[0]}, b2: {shader.mixed[0]}")
    shader.store(shader.alu(32, "umax", phi, shader.call(32, "quad_swap_vertical", phi)))
    program = COMPILER.compile(shader.parsed())
    assert "v_max_u32_dpp" in program.assembly
    assert check_code(shader.parsed(), program.code, CheckOptions(exact=True)).verdict is Verdict.AGREES


def test_swapping_the_halves_needs_no_index_on_gfx12():
    def write(shader):
        shader.apply("rotate", shader.value(), shader.constant(32), cluster_size=0)

    code = check(("gfx1201", 64), write).assembly
    assert "v_permlane64_b32" in code and "ds_bpermute" not in code


def test_an_append_reads_the_last_lane_where_another_wave_can_come_between_the_halves():
    shader = Shader(("gfx1100", 64))
    shader.store(shader.call(32, "shared_append_amd", base=0))
    two_waves = evolve(shader.parsed(), workgroup_size=(128, 1, 1), shared_size=4)
    code = COMPILER.compile(two_waves).assembly
    assert re.search(r"s_clz_i32_u64 (s\d+), exec.*s_sub_u32 (s\d+), 63, \1.*v_readlane_b32 s\d+, v\d+, \2", code, re.S)
