"""The check catches seeded faults, and says undecided where it has no evidence."""

from types import SimpleNamespace

import numpy as np
import pytest
from attrs import evolve

from egraph_backend.check.checker import CheckOptions, check_code, check_compiler, search_for
from egraph_backend.check.results import Verdict
from egraph_backend.interpret.state import Bits
from egraph_backend.machine.locations import vgpr
from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.nir.expression import expression_shader
from egraph_backend.nir.reader import read_shader
from egraph_backend.pipeline import Compiler
from tests.helpers.assembly import assemble
from tests.helpers.listing import CODE, SHADER

EXACT, INEXACT = CheckOptions(exact=True, effort=0.1), CheckOptions(effort=0.1)


def test_right_code_agrees():
    result = check_code(SHADER, assemble(CODE, "gfx900"), EXACT)
    assert (result.verdict, result.evidence.blocks_reached, result.evidence.blocks) == (Verdict.AGREES, 4, 4)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("v3, v3, v0", "v3, v0, v3", " of set 0, binding 1, in lane "),
        ("BYTE_1", "BYTE_2", "; the code stores 0x"),
        ("s_mov_b64 exec, s[4:5]", "", "in lane 20 of wave 0 in workgroup (0, 0, 0); the code stores nothing there"),
        ("v_cmp_gt", "v_mov_b32 v2, v1; v_cmp_gt", "; the code stores 0x"),
        ("v3, v3, v0", "v3, v3, v9", "the code stores 0x????????"),
        ("s[12:15], 0 offen", "s[12:15], 0 offen; buffer_store_byte v0, v1, s[8:11], 0 offen", "the NIR does not"),
        ("s_waitcnt vmcnt(0)", "", "load in flight"),
        (
            "buffer_store",
            "v_readfirstlane_b32 s6, v0; buffer_load_dword v7, off, s[8:11], s6; buffer_store",
            "VMEM reads it",
        ),
    ],
    ids=[
        "swapped operand",
        "wrong select",
        "exec not restored",
        "clobbered",
        "unwritten",
        "stray store",
        "wait",
        "hazard",
    ],
)
def test_a_seeded_fault_is_caught(old, new, cause):
    result = check_code(SHADER, assemble(CODE.replace(old, new), "gfx900"), EXACT)
    assert result.verdict is Verdict.DIFFERS and cause in result.causes[0]


def test_a_load_that_the_nir_does_not_make_is_suspect():
    code = CODE.replace("s_waitcnt vmcnt", "buffer_load_dword v7, v1, s[8:11], 0 offen offset:256; s_waitcnt vmcnt")
    result = check_code(SHADER, assemble(code, "gfx900"), EXACT)
    assert (result.verdict, result.is_suspect) == (Verdict.UNDECIDED, True)
    assert "buffer_load_dword at 0x20" in result.causes[0] and "byte 0x100 of set 0, binding 0" in result.causes[0]


def test_code_that_does_not_end_is_undecided():
    result = check_code(SHADER, assemble("s_branch -1", "gfx900"), EXACT)
    assert result.verdict is Verdict.UNDECIDED and "the code has not" in result.causes[0]


def stores_nothing(b):
    b.load(0, 0)


def stores_only_undefined_bits(b):
    b.store(0, 0, b.undefined())


def never_ends(b):
    b.store(0, 0, 1)
    with b.loop():
        b.alu("ineg", 1)


def stores_to_one_place(b):
    b.store(0, 0, b.local_index())


def exchange(b, barrier=False, distance=4):
    offset = b.alu("ishl", b.local_index(), 2)
    b.effect("store_shared", offset, offset, wrmask="x")
    if barrier:
        b.barrier()
    b.store(0, offset, b.intrinsic("load_shared", b.alu("ixor", offset, distance)))


def verdict_on(build):
    b = ShaderBuilder("gfx1030", 128, shared_size=512, push_constants=3)
    build(b)
    return check_compiler(b.shader(), Compiler(), INEXACT)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (stores_nothing, "nothing defined was stored"),
        (stores_only_undefined_bits, "nothing defined was stored"),
        (never_ends, "the steps ran out"),
        (stores_to_one_place, "race for memory at line "),
        (exchange, "race for memory at lines "),
        (lambda b: exchange(b, distance=256), "race for memory at lines "),
    ],
)
def test_no_evidence_is_no_agreement(build, cause):
    result = verdict_on(build)
    assert result.verdict is Verdict.UNDECIDED and cause in result.causes[0] and not result.is_suspect


def races_beside_its_work(b):
    b.store(0, 0, b.local_index())
    b.store(1, lane_offset(b), b.local_index())


def races_for_values_that_it_drops(b):
    b.effect("store_shared", b.local_index(), lane_offset(b), wrmask="x")
    loaded = b.intrinsic("load_shared", b.alu("umin", lane_offset(b), 60))
    b.store(0, lane_offset(b), b.alu("bcsel", b.alu("ult", b.local_index(), 15), loaded, 7))


def one_lane_overwrites_what_all_have_loaded(b):
    loaded = b.load(0, b.alu("iand", lane_offset(b), 0x1C0))
    with b.if_(b.alu("ieq", b.alu("iand", b.local_index(), 15), 0)):
        b.store(0, lane_offset(b), b.alu("iadd", loaded, 1))
    with b.if_(b.alu("ine", loaded, 77)):
        b.store(1, lane_offset(b), loaded)


def stores_one_value_and_reads_it_back(b):
    b.store(0, 0, 7)
    b.store(1, b.alu("ishl", b.local_index(), 2), b.load(0, 0))


def needs_particular_push_constants(b):
    with b.if_(b.alu("ieq", b.push_constant(0), 1234)):
        stride = b.alu("ishl", b.push_constant(1), 2)
        b.store(0, b.alu("imul", b.local_index(), stride), b.local_index())


def follows_a_pointer(b):
    pointer = b.alu("pack_64_2x32_split", b.push_constant(0), b.push_constant(1))
    target = b.intrinsic("load_global_amd", pointer, 0, size=64, align_mul=8)
    b.effect("store_global_amd", 5, target, b.alu("ishl", b.local_index(), 4), wrmask="x", align_mul=16)


@pytest.mark.parametrize(
    "build",
    [
        lambda b: exchange(b, barrier=True),
        races_beside_its_work,
        one_lane_overwrites_what_all_have_loaded,
        races_for_values_that_it_drops,
        stores_one_value_and_reads_it_back,
        needs_particular_push_constants,
        follows_a_pointer,
    ],
)
def test_inputs_are_found(build):
    assert verdict_on(build).verdict is Verdict.AGREES


@pytest.mark.parametrize(
    ("expression", "code", "exact", "inexact"),
    [
        ("fadd(fmul(a, b), c)", "v_mul_f32 v0, v0, v1; v_add_f32 v0, v0, v2", "agrees", "agrees"),
        ("fadd(fmul(a, b), c)", "v_fma_f32 v0, v0, v1, v2", "differs", "agrees"),
        ("fsub(a, fneg(fmul(b, c)))", "v_fma_f32 v0, v1, v2, v0", "differs", "agrees"),
        ("fadd(fmul(a, b), c)", "v_fma_f32 v0, v0, v2, v1", "differs", "differs"),
        ("fadd(fadd(a, b), c)", "v_add_f32 v1, v1, v2; v_add_f32 v0, v0, v1", "differs", "differs"),
        ("fneg(fmul(a, b))", "v_mul_f32 v0, -v0, v1", "agrees", "agrees"),
        ("fadd(a, 0.0)", "", "differs", "agrees"),
        ("fneg(a)", "v_mul_f32 v0, -1.0, v0", "differs", "agrees"),
        ("fabs(a)", "v_mul_f32 v0, 1.0, |v0|", "differs", "agrees"),
        ("fabs(a)", "v_mul_f32 v0, -1.0, v0", "differs", "differs"),
        ("fsqrt(a)", "v_sqrt_f32 v0, v0; v_min_f32 v0, 0x7f800000, v0", "differs", "agrees"),
        ("f2u32(a)", "v_cvt_u32_f32 v0, v0; v_min_u32 v0, -2, v0", "agrees", "agrees"),
        (
            "umin(a, 1000)",
            "v_cmp_lt_u32 vcc, 1001, v0; v_mov_b32 v1, 1000; v_cndmask_b32 v0, v0, v1, vcc",
            "differs",
            "differs",
        ),
    ],
    ids=[
        "plain",
        "fused",
        "fused through signs",
        "misfused",
        "reassociated",
        "other NaN",
        "zero and denormal",
        "negated by a product",
        "absolute by a product",
        "wrong sign",
        "no NaN",
        "undefined",
        "off by one",
    ],
)
def test_what_an_expression_may_give(expression, code, exact, inexact):
    shader, code = expression_shader(expression, "gfx900"), assemble(code, "gfx900")
    verdicts = [check_code(shader, code, CheckOptions(each), vgpr(0)).verdict.value for each in (True, False)]
    assert verdicts == [exact, inexact]


@pytest.mark.parametrize("name", ["gfx704/ggml__pool2d_f32", "gfx900/ncnn__gelu_fp16a_0", "gfx1100/mesa__bvh_morton"])
def test_acos_code_agrees(shared, name):
    shader = read_shader(shared / f"corpus/{name}.nir")
    assert check_code(shader, (shared / f"corpus/{name}.aco.bin").read_bytes(), INEXACT).verdict is Verdict.AGREES


def lane_offset(b):
    return b.alu("ishl", b.local_index(), 2)


def stores_computed_zeros(b):
    x = b.load(0, lane_offset(b))
    b.store(1, lane_offset(b), b.alu("ushr", b.alu("bit_count", b.alu("imul", x, b.alu("iadd", x, 1))), 5))


def stores_nans(b):
    b.store(1, lane_offset(b), b.alu("fadd", b.load(0, lane_offset(b)), float("nan")))


def stores_what_was_there(b):
    b.store(0, lane_offset(b), b.load(0, lane_offset(b)))


def stores_one_defined_word(b):
    b.store(1, lane_offset(b), b.alu("bcsel", b.alu("ieq", b.local_index(), 5), b.load(0, 0), b.undefined()))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (stores_computed_zeros, "was zero"),
        (stores_nans, "every value was a NaN"),
        (stores_what_was_there, "what the memory held before"),
        (stores_one_defined_word, "nearly all that was stored"),
    ],
)
def test_little_evidence_is_no_agreement(build, cause):
    result = verdict_on(build)
    assert result.verdict is Verdict.UNDECIDED and cause in result.causes[0]


def test_a_branch_on_a_sum_that_may_be_fused_is_taken():
    b = ShaderBuilder("gfx1030", 256)
    total = b.load(0, lane_offset(b))
    for _ in range(8):
        total = b.alu("fadd", b.alu("fmul", b.alu("fsqrt", b.alu("fabs", total)), 0.7), 0.3)
    b.store(1, lane_offset(b), b.local_index())
    with b.if_(b.alu("flt", total, 2.0)):
        b.store(2, lane_offset(b), b.local_index())
    search = search_for(b.shader(), CheckOptions())
    assert any(trial.recipe.floats == "ordinary" and len(trial.observable) == 2 for trial, *_ in search.runs())
    assert check_compiler(b.shader(), Compiler(), INEXACT).verdict is Verdict.AGREES


@pytest.mark.parametrize(
    "use",
    [
        *("b2i32(flt({}, d))", "b2i32(fge(frcp({}), d))", "b2i32(ford({}, d))", "f2i32(fmul({}, d))", "ffloor({})"),
        *("fsat({})", "fmax({}, d)", "f2f16(fsqrt({}))"),
    ],
)
def test_what_fusing_can_change_stays_undefined(use):
    shader = expression_shader(use.format("fsub(fmul(a, b), fmul(b, fadd(a, fmul(c, 1e-7))))"), "gfx1030")
    assert check_compiler(shader, Compiler(), CheckOptions(effort=4)).verdict is Verdict.AGREES


def test_a_fill_with_zeros_agrees():
    result = verdict_on(lambda b: b.store(0, lane_offset(b), 0))
    assert (result.verdict, result.evidence.stores_seen, result.evidence.stores) == (Verdict.AGREES, 1, 1)


def test_a_branch_on_several_inputs_is_reached():
    b = ShaderBuilder("gfx900", push_constants=3)
    x, y, z = (b.push_constant(at) for at in range(3))
    b.store(0, lane_offset(b), x)
    is_met = b.alu("iand", b.alu("ieq", b.alu("imul", x, y), 35), b.alu("ieq", b.alu("extract_u8", z, 2), 0x9A))
    with b.if_(is_met):
        b.store(1, lane_offset(b), y)
    evidence = check_compiler(b.shader(), Compiler(), CheckOptions()).evidence
    assert (evidence.blocks_reached, evidence.stores_seen) == (evidence.blocks, 2)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("mutant", ["no_accumulate", "bad_division"])
def test_a_changed_float_opcode_in_a_convolution_differs(shared, mutant, exact):
    shader = read_shader(shared / "corpus/gfx900/ggml__conv2d_dw_whcn_f16_f32.nir")
    code = (shared / f"cases/faults/mutants/{mutant}.bin").read_bytes()
    assert check_code(shader, code, CheckOptions(exact)).verdict is Verdict.DIFFERS


def test_a_store_past_the_declared_scratch_size_is_a_fault():
    b = ShaderBuilder("gfx900", scratch_size=16)
    index, aligned = b.local_index(), {"align_mul": 4, "align_offset": 0}
    offset = b.alu("iand", index, 12)
    b.effect("store_scratch", index, offset, wrmask="x", **aligned)
    b.store(0, b.alu("ishl", index, 2), b.intrinsic("load_scratch", offset, **aligned))
    shader = b.shader()
    assert check_compiler(shader, Compiler(), INEXACT).verdict is Verdict.AGREES
    program = Compiler().compile(shader)
    understated = evolve(program, stats={**program.stats, "scratch_size": 8})
    result = check_compiler(shader, SimpleNamespace(compile=lambda _: understated), INEXACT)
    assert result.verdict is Verdict.DIFFERS
    assert "stores past the 8 bytes" in result.causes[0]


def test_a_subgroup_operation_does_not_count_as_a_store():
    b = ShaderBuilder("gfx900")
    offset = b.alu("ishl", b.local_index(), 2)
    b.store(1, offset, b.intrinsic("quad_swap_horizontal", b.load(0, offset)))
    evidence = check_compiler(b.shader(), Compiler(), INEXACT).evidence
    assert (evidence.stores_seen, evidence.stores) == (1, 1)


def changed_program(build, right, wrong, effort=0.1, **options):
    """The verdicts on the code of `build(b, right)` and of `build(b, wrong)`, both against the first's NIR."""
    builders = [ShaderBuilder("gfx900", push_constants=3, **options) for _ in range(2)]
    for b, number in zip(builders, (right, wrong), strict=True):
        build(b, number)
    shaders = [each.shader() for each in builders]
    return [check_code(shaders[0], Compiler().compile(each).code, CheckOptions(effort=effort)) for each in shaders]


def behind_magic_numbers(b, number):
    b.store(1, lane_offset(b), b.local_index())
    first = b.load(0, 0)
    with b.if_(b.alu("ieq", b.alu("imul", first, 0x9E3779B1), 0x12345679)):
        second = b.load(0, b.alu("iand", first, 0xFFC))
        with b.if_(b.alu("ieq", b.alu("ixor", b.alu("iadd", second, 0x1357), first), 0x534C5A31)):
            b.store(2, lane_offset(b), b.alu("iadd", b.local_index(), number))


def behind_a_checksum(b, number):
    total = b.alu("iadd", b.load(0, 0), number)
    for at in range(1, 9):
        total = b.alu("imul", b.alu("ixor", total, b.load(0, 4 * at)), 0x1000193)
    b.store(1, lane_offset(b), b.alu("bcsel", b.alu("ieq", total, b.push_constant(0)), 1, 2))


def at_a_boundary(b, number):
    size = b.alu("iadd", b.alu("imul", b.push_constant(0), 3), b.push_constant(1))
    b.store(1, lane_offset(b), b.alu("bcsel", b.alu("ult", size, 1_000_000 + number), 1, 2))


def overwritten(b, number):
    b.store(1, lane_offset(b), b.alu("iadd", b.alu("ishl", b.local_index(), 8), number))
    b.barrier()
    b.store(2, lane_offset(b), b.alu("ushr", b.load(1, b.alu("ixor", lane_offset(b), 4)), 4))
    b.barrier()
    b.store(1, lane_offset(b), b.load(0, lane_offset(b)))


def in_the_lds(b, number):
    b.effect("store_shared", b.alu("iadd", b.alu("ishl", b.local_index(), 8), number), lane_offset(b), wrmask="x")
    b.barrier()
    b.store(0, lane_offset(b), b.alu("ushr", b.intrinsic("load_shared", b.alu("ixor", lane_offset(b), 4)), 8))


def in_a_loop_that_is_too_long(b, number):
    offset = b.variable(lane_offset(b))
    with b.loop():
        b.store(1, offset, b.alu("iadd", b.load(0, offset), number))
        b.assign(offset, b.alu("iadd", offset, 256))
        with b.if_(b.alu("uge", offset, 1 << 30)):
            b.break_()


def behind_roundings(b, number):
    total = b.load(0, lane_offset(b))
    for _ in range(16):
        total = b.alu("fadd", b.alu("fmul", b.alu("fsqrt", b.alu("fabs", total)), 0.77), 0.3)
    b.store(1, lane_offset(b), b.alu("fmul", total, number + 0.5))


def in_stores_that_race(b, number):
    b.store(0, 0, b.alu("iadd", b.alu("ishl", b.local_index(), 8), number))


@pytest.mark.parametrize(
    ("build", "verdict"),
    [
        (behind_magic_numbers, Verdict.AGREES),
        (behind_a_checksum, Verdict.AGREES),
        (at_a_boundary, Verdict.AGREES),
        (behind_roundings, Verdict.AGREES),
        (overwritten, Verdict.AGREES),
        (in_the_lds, Verdict.AGREES),
        (in_a_loop_that_is_too_long, Verdict.UNDECIDED),
        (in_stores_that_race, Verdict.UNDECIDED),
    ],
)
def test_a_wrong_constant_is_noticed(build, verdict):
    right, wrong = changed_program(build, 16, 17, 0.25 if verdict is Verdict.AGREES else 0.1, shared_size=256)
    assert (right.verdict, wrong.verdict) == (verdict, Verdict.DIFFERS)


def test_a_shift_that_is_wrong_only_for_huge_indices_differs():
    def build(b, opcode):
        index = b.alu("iadd", b.alu("imul", b.push_constant(0), 64), b.local_index())
        with b.if_(b.alu("ult", index, b.push_constant(1))):
            b.store(1, lane_offset(b), b.alu(opcode, index, b.push_constant(2)))

    right, wrong = changed_program(build, "ushr", "ishr", effort=1)
    assert (right.verdict, wrong.verdict) == (Verdict.AGREES, Verdict.DIFFERS)


def lowered_quotient(b, dividend, divisor, corrections):
    """As nir_lower_idiv has it."""
    guess = b.alu("f2u32", b.alu("fmul", b.alu("frcp", b.alu("u2f32", divisor)), 4294966784.0))
    inverse = b.alu("iadd", guess, b.alu("umul_high", guess, b.alu("imul", guess, b.alu("ineg", divisor))))
    quotient = b.alu("umul_high", dividend, inverse)
    rest = b.alu("isub", dividend, b.alu("imul", quotient, divisor))
    for _ in range(corrections):
        is_short = b.alu("uge", rest, divisor)
        quotient = b.alu("bcsel", is_short, b.alu("iadd", quotient, 1), quotient)
        rest = b.alu("bcsel", is_short, b.alu("isub", rest, divisor), rest)
    return quotient


def test_a_division_without_its_second_correction_differs():
    def build(b, corrections):
        index = b.alu("iadd", b.alu("imul", b.push_constant(0), 64), b.local_index())
        with b.if_(b.alu("ult", index, b.alu("imul", b.push_constant(1), b.push_constant(2)))):
            b.store(1, lane_offset(b), lowered_quotient(b, index, b.push_constant(1), corrections))

    right, wrong = changed_program(build, 2, 1, effort=0.5)
    assert (right.verdict, wrong.verdict) == (Verdict.AGREES, Verdict.DIFFERS)


def test_a_wave_that_overwrites_what_it_has_loaded_is_run_in_order():
    def build(b, number):
        b.effect("store_shared", b.load(1, lane_offset(b)), lane_offset(b), wrmask="x")
        b.barrier()
        neighbours = b.intrinsic("load_shared", b.alu("ixor", lane_offset(b), 4))
        b.effect("store_shared", b.alu("iadd", neighbours, number), lane_offset(b), wrmask="x")
        b.store(0, lane_offset(b), b.intrinsic("load_shared", lane_offset(b)))

    right, wrong = changed_program(build, 16, 17, shared_size=256)
    assert (right.verdict, right.is_suspect, wrong.is_suspect) == (Verdict.UNDECIDED, False, True)
    assert "race for memory" in right.causes[0]
    assert "if a wave's racing accesses to the LDS keep their order" in wrong.causes[0]


def test_wrong_code_behind_a_race_is_suspect():
    def build(b, number):
        b.effect("store_shared", b.local_index(), 0, wrmask="x")
        loaded = b.intrinsic("load_shared", 0)
        with b.if_(b.alu("ine", loaded, 1000)):
            b.store(0, lane_offset(b), b.alu("iadd", loaded, number))

    right, wrong = changed_program(build, 16, 17, shared_size=256)
    assert (right.verdict, right.is_suspect, wrong.is_suspect) == (Verdict.UNDECIDED, False, True)
    assert "if loads ignore all stores, the code stores" in wrong.causes[0]


def test_what_other_waves_leave_in_the_lds_is_solved_for():
    b = ShaderBuilder("gfx900", 128, shared_size=512)
    b.effect("store_shared", b.local_index(), lane_offset(b), wrmask="x")
    b.barrier()
    b.store(0, lane_offset(b), b.local_index())
    with b.if_(b.alu("ieq", b.intrinsic("load_shared", b.alu("ixor", lane_offset(b), 256)), 0x1234567)):
        b.store(1, lane_offset(b), b.local_index())
    result = check_compiler(b.shader(), Compiler(), CheckOptions(effort=0.5))
    assert result.agrees and result.evidence.stores_seen == 2


def test_a_branch_is_reached_after_a_loop_that_its_input_also_steers():
    b = ShaderBuilder("gfx900", push_constants=1)
    count, limit = b.variable(0), b.push_constant(0)
    with b.loop():
        b.assign(count, b.alu("iadd", count, 1))
        with b.if_(b.alu("uge", count, b.alu("iand", limit, 7))):
            b.break_()
    b.store(0, lane_offset(b), count)
    for at, number in enumerate((0x11111, 0x22223, 0x33335, 0x44447)):
        with b.if_(b.alu("ieq", limit, number)):
            b.store(1, b.alu("iadd", lane_offset(b), 256 * at), count)
    evidence = check_compiler(b.shader(), Compiler(), CheckOptions(effort=0.5)).evidence
    assert evidence.stores_seen == evidence.stores == 5


def test_a_sum_is_seen_with_two_terms_though_each_needs_its_own_input():
    def build(b, opcode):
        count, total = b.variable(0), b.variable(0)
        with b.loop():
            with b.if_(b.alu("ieq", b.alu("imul", b.load(0, b.alu("ishl", count, 2)), 0x9E3779B1), 0x12345679)):
                b.assign(total, b.alu(opcode, total, b.load(2, lane_offset(b))))
            b.assign(count, b.alu("iadd", count, 1))
            with b.if_(b.alu("uge", count, 2)):
                b.break_()
        b.store(1, lane_offset(b), total)

    right, wrong = changed_program(build, "iadd", "ior", effort=0.5)
    assert (right.verdict, wrong.verdict) == (Verdict.AGREES, Verdict.DIFFERS)


def test_a_wrong_load_whose_value_never_shows_is_suspect():
    def build(b, number):
        loaded = b.load(0, b.alu("iadd", lane_offset(b), number))
        square = b.alu("iand", b.alu("imul", loaded, loaded), 0xFF)
        b.store(1, lane_offset(b), b.alu("bcsel", b.alu("ieq", square, 3), 99, b.local_index()))

    right, wrong = changed_program(build, 16, 20)
    assert (right.verdict, wrong.verdict) == (Verdict.AGREES, Verdict.UNDECIDED)
    assert "loads byte 0x10 of set 0, binding 0, and the code does not" in wrong.causes[0]


def test_a_load_whose_value_cancels_may_be_dropped():
    def build(b):
        x, y = b.load(0, lane_offset(b)), b.load(2, lane_offset(b))
        b.store(1, lane_offset(b), b.alu("isub", b.alu("iadd", x, y), y))

    assert verdict_on(build).agrees


def test_an_omitted_store_to_the_lds_is_suspect():
    def build(b, lanes):
        with b.if_(b.alu("ult", b.local_index(), lanes)):
            b.effect("store_shared", b.local_index(), lane_offset(b), wrmask="x")
        b.store(0, lane_offset(b), b.local_index())

    right, wrong = changed_program(build, 17, 16, shared_size=256)
    assert (right.verdict, wrong.is_suspect) == (Verdict.AGREES, True)
    assert "byte 0x40 of LDS" in wrong.causes[0]


def test_a_store_is_compared_though_a_later_one_to_its_place_is_undefined():
    def build(b, number):
        b.effect("store_shared", b.alu("iadd", b.local_index(), number), lane_offset(b), wrmask="x")
        b.barrier()
        loaded = b.intrinsic("load_shared", b.alu("ixor", lane_offset(b), 4))
        b.barrier()
        b.effect("store_shared", b.alu("fadd", b.alu("u2f32", loaded), float("nan")), lane_offset(b), wrmask="x")
        b.store(0, lane_offset(b), b.local_index())

    right, wrong = changed_program(build, 16, 17, shared_size=256)
    assert (right.verdict, wrong.verdict) == (Verdict.AGREES, Verdict.DIFFERS)
    assert "stores 0x10 to byte 0x0 of LDS, and the code something else" in wrong.causes[0]


def test_an_undefined_value_is_not_known_to_be_in_range():
    """With a limit of 0 the difference is always 0, which the undefined bits of a subtraction do not show."""
    b = ShaderBuilder("gfx704")
    b.store(0, lane_offset(b), index := b.local_index())
    with b.if_(b.alu("ine", index, 0)):
        other, limit = b.intrinsic("quad_swap_horizontal", b.load(2, lane_offset(b))), b.load(2, 1024)
        room = b.alu("bcsel", b.alu("ult", other, limit), b.alu("isub", limit, other), 0)
        b.store(1, lane_offset(b), room)
    shader = b.shader()
    interpreter = search_for(shader, INEXACT).interpreter
    undefined, zero = Bits(np.ones(1, np.uint64), np.full(1, 0xFFFFFFFF, np.uint64)), Bits(np.zeros(1, np.uint64))
    assert interpreter.arithmetic.operator("ult", (32, 32)).apply(undefined, zero).undefined.tolist() == [1]
    assert check_compiler(shader, Compiler(), CheckOptions(effort=0.3)).agrees


def test_a_store_that_is_made_less_often_is_suspect():
    def build(b, lanes):
        b.effect("store_shared", 7, lane_offset(b), wrmask="x")
        b.barrier()
        with b.if_(b.alu("ult", b.local_index(), lanes)):
            b.effect("store_shared", 7, lane_offset(b), wrmask="x")
        b.store(0, lane_offset(b), b.local_index())

    right, wrong = changed_program(build, 4, 3, shared_size=256)
    assert (right.verdict, wrong.is_suspect) == (Verdict.AGREES, True)
    assert "byte 0xc of LDS, and the code stores there less often" in wrong.causes[0]


def test_a_store_that_is_repeated_is_suspect():
    def build(b, lanes):
        with b.if_(b.alu("ult", b.local_index(), lanes)):
            index = b.alu("iand", b.local_index(), 15)
            b.store(0, b.alu("ishl", index, 2), index)

    right, wrong = changed_program(build, 16, 17)
    assert (right.verdict, wrong.is_suspect) == (Verdict.AGREES, True)
    assert "byte 0x0 of set 0, binding 0, and the code stores there more often" in wrong.causes[0]


@pytest.mark.parametrize(("access", "cause"), [("store", "does not leave there"), ("load", "the code does not")])
def test_what_the_code_omits_before_a_run_is_cut_short_is_suspect(access, cause):
    def build(b, lanes):
        with b.if_(b.alu("ult", b.local_index(), lanes)):
            if access == "store":
                b.store(0, lane_offset(b), b.local_index())
            else:
                b.store(1, b.alu("iand", b.alu("imul", x := b.load(0, lane_offset(b)), x), 2), b.constant(7, 8))
        with b.loop():
            b.alu("ineg", 1)

    right, wrong = changed_program(build, 17, 16)
    assert (right.verdict, right.is_suspect, wrong.is_suspect) == (Verdict.UNDECIDED, False, True)
    assert cause in wrong.causes[0]


def test_a_loop_that_no_input_shortens_is_run_to_its_end():
    b = ShaderBuilder("gfx900")
    count, total = b.variable(0), b.variable(b.local_index())
    with b.loop():
        b.assign(total, b.alu("imul", total, 3))
        b.assign(count, b.alu("iadd", count, 1))
        with b.if_(b.alu("uge", count, 1500)):
            b.break_()
    b.store(0, lane_offset(b), total)
    search = search_for(b.shader(), CheckOptions(effort=0.2))
    assert [trial.observed > 0 for trial, *_ in search.runs()] == [True] and len(search.trials) == 2


def test_most_runs_have_one_wave_but_a_whole_workgroup_comes_first():
    b = ShaderBuilder("gfx900", 256)
    b.store(1, lane_offset(b), b.alu("iadd", b.load(0, lane_offset(b)), 1))
    first, *others = [trial.recipe.waves for trial, *_ in search_for(b.shader(), EXACT).runs()]
    single = [each for each in others if each and len(each) == 1]
    assert first is None and len(single) > 3 * (len(others) - len(single))


def test_gfx12_passes_the_count_of_waves(shared):
    shader = read_shader(shared / "sets/rdna/corpus/gfx1201/ggml__mul_mat_vec_q6_k_q8_1_f32_subgroup.nir")
    assert shader.abi.argument("tg_size").register == shader.abi.user_sgprs


@pytest.mark.parametrize("opcode", ["ieq", "ine", "ixor"])
def test_an_operation_on_booleans_is_covered(opcode):
    def build(b):
        first, second = (b.alu("ult", b.push_constant(at), 1000) for at in range(2))
        b.store(0, lane_offset(b), b.alu("bcsel", b.alu(opcode, first, second), 1, 2))

    assert verdict_on(build).verdict is Verdict.AGREES
