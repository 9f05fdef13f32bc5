import json
import struct
from functools import reduce

import pytest

from egraph_backend.interpret.run import interpret
from egraph_backend.launch.description import read_launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.launch.errors import Fault, OutOfSteps
from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.nir.reader import read_shader
from tests.helpers.shaders import by_lane, run_shader

LANES = range(64)
ACTIVE = [lane for lane in LANES if lane % 3]


def in_two_of_three_lanes(compute, **options):
    def guarded(b, index):
        result = b.variable(0)
        with b.if_(b.alu("ine", b.alu("umod", index, 3), 0)):
            b.assign(result, compute(b, index))
        return result

    return [value for lane, value in enumerate(by_lane(guarded, **options)) if lane % 3]


def test_lanes_break_and_continue_by_themselves():
    def compute(b, index):
        step, total = b.variable(0), b.variable(0)
        with b.loop():
            b.assign(step, b.alu("iadd", step, 1))
            with b.if_(b.alu("ult", index, step)):
                b.break_()
                b.else_()
                with b.if_(b.alu("bitnz", b.alu("ixor", step, index), 0)):
                    b.continue_()
            b.assign(total, b.alu("iadd", total, step))
        return total

    assert by_lane(compute) == [sum(range(lane, 0, -2)) for lane in LANES]


def test_phis_are_parallel():
    def compute(b, index):
        first, second, left = b.variable(1), b.variable(2), b.variable(index)
        with b.loop():
            with b.if_(b.alu("ieq", left, 0)):
                b.break_()
            old = b.vector(first)
            b.assign(first, second)
            b.assign(second, old)
            b.assign(left, b.alu("isub", left, 1))
        return first

    assert by_lane(compute) == [1, 2] * 32


@pytest.mark.parametrize(
    ("name", "operands", "indices", "source"),
    [
        ("read_first_invocation", [], {}, lambda lane: 0),
        ("read_invocation", [41], {}, lambda lane: 41),
        ("rotate", [3], {"cluster_size": 8}, lambda lane: lane // 8 * 8 + (lane + 3) % 8),
        ("rotate", [63], {"cluster_size": 0}, lambda lane: (lane - 1) % 64),
        ("quad_broadcast", [2], {}, lambda lane: lane // 4 * 4 + 2),
        ("quad_swap_vertical", [], {}, lambda lane: lane ^ 2),
        ("quad_swizzle_amd", [], {"swizzle_mask": "3001"}, lambda lane: lane // 4 * 4 + (3, 0, 0, 1)[lane % 4]),
        ("masked_swizzle_amd", [], {"swizzle_mask": "((id & 28) | 1) ^ 16"}, lambda lane: (lane & 60 | 1) ^ 16),
        ("dpp16_shift_amd", [], {"base": -2}, lambda lane: lane - 2 if lane % 16 >= 2 else 0),
        ("lane_permute_16_amd", [0x89ABCDEF, 0x01234567], {}, lambda lane: lane ^ 15),
        ("write_invocation_amd", [99, 7], {}, lambda lane: 99 if lane == 7 else lane),
    ],
)
def test_permutations(name, operands, indices, source):
    assert by_lane(lambda b, index: b.intrinsic(name, index, *operands, **indices)) == list(map(source, LANES))


@pytest.mark.parametrize(
    ("name", "cluster", "included"),
    [
        ("reduce", 0, lambda lane, other: True),
        ("reduce", 8, lambda lane, other: lane // 8 == other // 8),
        ("inclusive_scan", 0, lambda lane, other: other <= lane),
        ("exclusive_scan", 0, lambda lane, other: other < lane),
    ],
)
@pytest.mark.parametrize(
    ("opcode", "combine", "identity"),
    [("iadd", int.__add__, 0), ("imul", int.__mul__, 1), ("umin", min, 2**32 - 1), ("imax", max, -(2**31))],
)
def test_reductions_leave_out_inactive_lanes(name, cluster, included, opcode, combine, identity):
    expected = [reduce(combine, [each for each in ACTIVE if included(lane, each)], identity) % 2**32 for lane in ACTIVE]
    got = in_two_of_three_lanes(lambda b, index: b.intrinsic(name, index, reduction_op=opcode, cluster_size=cluster))
    assert got == expected


@pytest.mark.parametrize(("name", "total"), [("reduce", 2**24 + 2), ("inclusive_scan", 2**24 + 2)])
def test_floats_are_combined_as_a_tree(name, total):
    """In lane order, each 1 would be rounded away."""

    def compute(b, index):
        terms = b.alu("bcsel", b.alu("ieq", index, 0), 2.0**24, b.alu("b2f32", b.alu("ult", index, 4)))
        return b.intrinsic(name, terms, reduction_op="fadd")

    assert by_lane(compute)[3] == int.from_bytes(struct.pack("<f", total), "little")


def test_masks_and_votes_see_only_active_lanes():
    def ballot(b):
        return b.intrinsic("ballot", b.constant(1, 1), size=64)

    def vote(name, limit):
        return lambda b, index: b.alu("b2i32", b.intrinsic(name, b.alu("ult", index, limit), size=1))

    assert in_two_of_three_lanes(lambda b, _: b.intrinsic("mbcnt_amd", ballot(b), 5)) == list(range(5, 47))
    assert in_two_of_three_lanes(lambda b, _: b.alu("b2i32", b.intrinsic("elect", size=1))) == [1] + [0] * 41
    assert in_two_of_three_lanes(lambda b, _: b.intrinsic("last_invocation")) == [62] * 42
    assert in_two_of_three_lanes(vote("vote_any", 1)) == [0] * 42
    assert in_two_of_three_lanes(vote("vote_all", 63)) == [1] * 42
    assert in_two_of_three_lanes(vote("quad_vote_any", 5)) == [int(lane < 8) for lane in ACTIVE]


@pytest.mark.parametrize(
    ("operation", "data", "before", "after"),
    [
        ("iadd", [3], [2, 5, 8, 11], 14),
        ("xchg", [7], [2, 7, 7, 7], 7),
        ("imin", [-1], [2] + [2**32 - 1] * 3, 2**32 - 1),
        ("inc_wrap", [3], [2, 3, 0, 1], 2),
        ("dec_wrap", [5], [2, 1, 0, 5], 4),
        ("cmpxchg", [2, 9], [2, 9, 9, 9], 9),
    ],
)
def test_atomics_go_in_lane_order(operation, data, before, after):
    b = ShaderBuilder("gfx900", 4)
    old = b.intrinsic("ssbo_atomic" + "_swap" * (len(data) > 1), b.descriptor(0), 0, *data, atomic_op=operation)
    b.store(1, b.alu("ishl", b.local_index(), 2), old)
    assert run_shader(b.shader(), [[2], [0] * 4]) == [[after], before]


def test_waves_meet_at_a_barrier():
    def compute(b, index):
        b.effect("store_shared", index, b.alu("ishl", index, 2), wrmask="x")
        b.barrier()
        return b.intrinsic("load_shared", b.alu("ishl", b.alu("isub", 99, index), 2))

    assert by_lane(compute, 100, wave_size=32, shared_size=400) == list(range(99, -1, -1))


def test_each_invocation_has_its_own_scratch():
    def compute(b, index):
        b.effect("store_scratch", b.vector(index, 7), 0, wrmask="xy")
        return b.intrinsic("load_scratch", b.alu("iand", b.alu("ishl", index, 2), 4))

    assert by_lane(compute, scratch_size=8) == [7 if lane % 2 else lane for lane in LANES]


def test_each_word_of_a_buffer_is_in_range_or_not():
    b = ShaderBuilder("gfx1100", 1)
    b.store(1, 0, b.load(0, 4, components=4))
    b.store(0, 8, b.vector(8, 9))
    assert run_shader(b.shader(), [[1, 2, 3], [5] * 4]) == [[1, 2, 8], [2, 3, 0, 0]]


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda b, index: b.undefined(), "writes undefined bits"),
        (lambda b, index: b.alu("f2u32", -2.0), "writes undefined bits"),
        (lambda b, index: b.intrinsic("shuffle", index, 64), "writes undefined bits"),
        (lambda b, index: b.intrinsic("load_shared", 0), "writes undefined bits"),
        (lambda b, index: b.load(0, b.undefined()), "the address of `load_ssbo` has undefined bits"),
        (lambda b, index: b.load(0, index), "lacks the alignment"),
        (lambda b, index: b.intrinsic("read_invocation", index, index), "differs between the lanes"),
        (lambda b, index: b.intrinsic("shared_atomic", 16, 1, atomic_op="iadd"), "beyond the 16 bytes"),
    ],
)
def test_what_is_undefined_is_a_fault(compute, message):
    with pytest.raises(Fault, match=rf"line \d+: .*{message}"):
        by_lane(compute, shared_size=16)


def test_undefined_bits_that_are_masked_off_do_no_harm():
    assert by_lane(lambda b, index: b.alu("ior", b.alu("iand", b.undefined(), 0), index)) == list(LANES)


def test_an_endless_loop_runs_out_of_steps():
    b = ShaderBuilder("gfx900")
    with b.loop():
        pass
    with pytest.raises(OutOfSteps):
        run_shader(b.shader(), [], max_steps=100)


@pytest.mark.parametrize(
    "case", ["atomics", "bytes", "odd_workgroup", "scratch_array", "subgroup_quads", "crc32_table"]
)
@pytest.mark.parametrize("target", ["gfx803", "gfx1100"])
def test_real_dispatches_give_the_buffers_of_a_cpu_driver(shared, case, target):
    folder = shared / "cases/launches" / case
    shader = read_shader(folder / f"{target}.nir")
    dispatch = Dispatch(shader, read_launch(folder / "launch.json", shader))
    interpret(dispatch)
    got = {each.file: dispatch.content_of(each) for each in dispatch.launch.buffers}
    for name in json.loads((folder / "expect.json").read_text())["buffers"]:
        assert got[name] == (folder / "expect" / name).read_bytes()
