"""Shaders with more live values than their workgroup, or the user, leaves them registers."""

import pytest

from egraph_backend import Options, ShaderBuilder
from egraph_backend.api import shared_compiler
from egraph_backend.asm.disassemble import disassemble
from egraph_backend.machine.loading import load_machine
from tests.helpers.compiled import checked


def ring(target, count, workgroup_size=64, *, wave_size=64, multiplies=False, shuffles=False):
    """`count` values are live round a loop, in which each takes up its neighbour."""
    b = ShaderBuilder(target, workgroup_size, wave_size=wave_size, push_constants=1)
    offset, factor = b.alu("ishl", b.local_index(), 2), b.push_constant(0)
    values = [b.variable(b.load(0, b.alu("iadd", offset, 4 * index))) for index in range(count)]
    left = b.variable(2)
    with b.loop():
        with b.if_(b.alu("ieq", left, 0)):
            b.break_()
        b.assign(left, b.alu("iadd", left, -1))
        for value, neighbour in zip(values, [*values[1:], values[0]], strict=True):
            b.assign(value, b.alu("iadd", b.alu("imul", value, factor) if multiplies else value, neighbour))
    if shuffles:
        b.assign(values[0], b.intrinsic("shuffle", values[0], b.alu("iand", values[1], 63)))
    for index, value in enumerate(values):
        b.store(1, b.alu("iadd", offset, 4 * workgroup_size * index), value)
    return b.shader()


def compiled(shader, **options):
    return shared_compiler(Options(verify=True, **options)).compile(shader)


def vgprs_given(program):
    """By COMPUTE_PGM_RSRC1 and RSRC3: the wave's own, and the shared ones."""
    return ((program.stats["rsrc1"] & 63) + 1) * 256 // program.wave_size, 8 * program.stats["rsrc3"]


@pytest.mark.parametrize(
    ("target", "wave_size", "limit", "waves", "options"),
    [
        ("gfx704", 64, 64, 4, {"level": 0}),
        ("gfx803", 64, 64, 4, {"level": 1, "max_vgprs": 200}),
        ("gfx900", 64, 64, 4, {}),
        ("gfx1030", 32, 128, 8, {"level": 1}),
        ("gfx1100", 64, 192, 4, {"level": 0}),
    ],
)
def test_a_large_workgroup_spills_to_fit(target, wave_size, limit, waves, options):
    program = compiled(ring(target, limit + 2, 1000, wave_size=wave_size), **options)
    assert vgprs_given(program) == (limit, 0)
    assert program.stats["spilled_vgprs"] and program.stats["waves"] == waves


def test_shared_vgprs_count():
    program = compiled(ring("gfx1030", 122, 1024, shuffles=True), level=1)
    assert vgprs_given(program) == (120, 16) and program.stats["waves"] == 4


def test_shared_vgprs_start_where_the_driver_ends_the_others():
    program = checked(ring("gfx1030", 7, shuffles=True))
    assert vgprs_given(program) == (16, 16) and "v_mov_b32_dpp v16," in program.assembly


def test_the_scheduler_hoists_loads_only_while_the_workgroup_fits():
    def sums(workgroup_size):
        b = ShaderBuilder("gfx900", workgroup_size)
        offset = b.alu("ishl", b.local_index(), 4)
        totals = [b.variable(b.vector(0.0, 0.0, 0.0, 0.0)) for _ in range(8)]
        position = b.variable(offset)
        with b.loop():
            with b.if_(b.alu("uge", position, 100000)):
                b.break_()
            for index in range(20):
                loaded = b.load(0, b.alu("iadd", position, 32 * index), components=4, access="readonly|reorderable")
                b.assign(totals[index % 8], b.alu("fadd", totals[index % 8], loaded))
            b.assign(position, b.alu("iadd", position, 40000))
        for index, total in enumerate(totals):
            b.store(1, b.alu("iadd", offset, 16384 * index), total)
        return compiled(b.shader()).stats

    small, large = sums(64), sums(1024)
    assert small["vgprs"] > 64 >= large["vgprs"] and not large["spilled_vgprs"]


@pytest.mark.parametrize("max_vgprs", [8, 12])
def test_a_spilled_multiply_add_does_not_overwrite_its_operands(max_vgprs):
    program = checked(ring("gfx1100", 12, multiplies=True), level=1, max_vgprs=max_vgprs)
    code = disassemble(program.code, load_machine("gfx1100")).instructions()
    products = [each for each in code if each.spec.name == "v_mad_u64_u32"]
    assert program.stats["spilled_vgprs"] and len(products) == 12
    for each in products:
        result = each.results[0].target
        for source in (source for source, *_ in each.operands if source.file is result.file):
            assert source.start + source.size <= result.start or result.start + 8 <= source.start


def test_values_that_pass_through_register_pairs_take_one_register_each():
    assert not checked(ring("gfx1100", 40, multiplies=True), level=1, max_vgprs=48).stats["spilled_vgprs"]
