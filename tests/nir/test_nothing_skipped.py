"""All that a dump holds is honoured, known to be harmless, or refused by name and line."""

import json

import pytest

from egraph_backend import BackendError, compile_shader, parse_nir
from egraph_backend.nir.shader import Alu, instructions
from tests.helpers.compiled import checked, mnemonics
from tests.helpers.shaders import HEADER, function
from tests.nir.test_reader import ABI, TEXT, outline

MESA_26 = "min_subgroup_size: 64\nmax_subgroup_size: 64\n"
LOADED = """
32   %0 = @load_scalar_arg_amd (base=1, arg_upper_bound_u32_amd=0, arg_num_lsb_zero=2)
32   %1 = load_const (0xffff8000)
64   %2 = pack_64_2x32_split %0, %1
32   %3 = load_const (0x00000000)
32x4 %4 = @load_smem_amd (%2, %3) (align_mul=16, align_offset=0)
32   %5 = @load_vector_arg_amd (base=2, arg_upper_bound_u32_amd=63)
32   %6 = load_const (0x00000004)
32   %7 = ishl %5, %6
32x4 %8 = @load_ssbo (%4, %7) (access=none, align_mul=16, align_offset=0, offset_shift=0)
32   %9 = load_const (0x3f000000)
"""
STORE = "@store_ssbo (%5, %4, %7) (wrmask=x, access=coherent, align_mul=16, align_offset=0)"
BARRIER = "@barrier (execution_scope=WORKGROUP, memory_scope=WORKGROUP, mem_semantics=ACQ|REL, mem_modes=shared)\n"


def storing(lines, header=""):
    """The lines compute %20 from the words of %8."""
    store = "@store_ssbo (%20, %4, %7) (wrmask=x, access=none, align_mul=16, align_offset=0)"
    return parse_nir(function(f"{LOADED}{lines}\n{store}", HEADER + header), "gfx1030")


def with_header(lines, abi=None, target="gfx1030"):
    return parse_nir(TEXT.replace(HEADER, HEADER + lines), target, abi=abi and json.dumps(ABI | abi))


@pytest.mark.parametrize(
    ("comment", "flags"),
    [
        ("exact", {"exact"}),
        ("no-contract", {"no-contract"}),
        ("no-reassoc, preserve:nan", {"no-reassoc", "nan"}),
        ("preserve:sz,inf,nan", {"sz", "inf", "nan"}),
    ],
)
def test_flags_stay_on_their_instruction(comment, flags):
    shader = storing(f"32 %10 = fmul %8.x, %9 // {comment}\n32 %20 = fmul %8.x, %9")
    assert [each.flags for each in instructions(shader.body) if isinstance(each, Alu)][-2:] == [flags, set()]


@pytest.mark.parametrize(
    ("product", "total", "is_fused"),
    [("", "", True), ("// exact", "", False), ("", "// exact", False), ("// no-contract", "// no-contract", False)],
)
def test_what_is_exact_is_not_fused(product, total, is_fused):
    code = mnemonics(checked(storing(f"32 %10 = fmul %8.x, %8.y {product}\n32 %20 = fadd %10, %8.z {total}")))
    assert any("fma" in each for each in code) == is_fused


def test_an_exact_use_does_not_share_the_freedom_of_another():
    lines = """32 %10 = fmul %8.x, %8.y
               32 %11 = fadd %10, %8.z
               32 %12 = fadd %10, %8.w // exact
               32 %20 = ixor %11, %12"""
    assert {"v_mul_f32", "v_add_f32"} <= set(mnemonics(checked(storing(lines))))


@pytest.mark.parametrize(
    ("comment", "header", "loses_the_sign"),
    [("", "", True), ("// preserve:sz", "", False), ("", "float_controls_execution_mode: 0x1\n", False)],
)
def test_the_sign_of_zero_is_preserved(comment, header, loses_the_sign):
    shader = storing(f"32 %10 = fadd %8.x, %8.y\n32 %20 = fmul %10, %9 {comment}", "subgroup_size: 64\n" + header)
    assert ("div:2" in compile_shader(shader).assembly) == loses_the_sign


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("loop {", "loop  // don't unroll {"),
        ("if %8 {", "if %8  // divergent always taken {"),
        ("access=none", "access=restrict|speculatable|non-temporal"),
        ("impl", "name: 100%\nray queries: 1\nspec[0] = 0x00000040\n// a remark\ndecl_function main ()\nimpl"),
    ],
)
def test_what_is_harmless_is_read(old, new):
    assert outline(parse_nir(TEXT.replace(old, new), "gfx1030")) == outline(parse_nir(TEXT, "gfx1030"))


@pytest.mark.parametrize(
    ("old", "new", "line", "name"),
    [
        ("%7, %6.x", "%7, %6.x // saturate", 27, "saturate"),
        ("%7, %6.x", "%7, %6.x // exact, preserve:denorm", 27, "preserve:denorm"),
        ("=63)", "=63) // exact", 10, "exact"),
        ("@store_ssbo", "@barrier (execution_scope=NONE) // late\n@store_ssbo", 28, "late"),
        ("break", "break // twice", 19, "twice"),
        ("loop {", "loop  // reversed {", 13, "reversed"),
        ("if %8 {", "if %8 { // inverted", 17, "inverted"),
        ("iadd.nuw", "iadd.sat", 24, ".sat"),
        ("@load_ssbo", "@load_ssbo!", 11, "!"),
        ("%7, %6.x", "%7 (neg), %6.x", 27, "neg"),
        ("(access=none", "(base=16, access=none", 11, "base"),
        ("(access=none", "(offset_shift=2, access=none", 11, "offset_shift"),
        ("(access=none", "(align_mul=8, access=none", 11, "align_mul"),
        ("(access=none", "(access=readonly|is-swizzled-amd", 11, "is-swizzled-amd"),
        ("(access=none", "(fp-fast-math, access=none", 11, "fp-fast-math"),
        ("@store_ssbo", BARRIER.replace("ACQ|REL", "REL|AVAILABLE") + "@store_ssbo", 28, "AVAILABLE"),
        ("@store_ssbo", BARRIER.replace("WORKGROUP", "DEVICE") + "@store_ssbo", 28, "execution_scope=DEVICE"),
        ("@store_ssbo", BARRIER.replace("=shared", "=task_payload") + "@store_ssbo", 28, "task_payload"),
        ("64, 1, 1", "64, 1, 1 (variable)", 2, "variable"),
        ("impl", "zero_initialize_shared_memory: true\nimpl", 3, "zero_initialize_shared_memory"),
        ("impl", "maximally reconverges\nimpl", 3, "maximally reconverges"),
        ("shader: MESA_SHADER_COMPUTE", "user_data_components_amd: 2", 1, "user_data_components_amd"),
        ("impl", "workgroup_size: 32, 1, 1\nimpl", 3, "twice"),
        ("impl", "derivative_group: 1\nimpl", 3, "derivative_group"),
        ("impl", "subgroup_size: 16\nimpl", 3, "subgroup_size"),
        ("impl", "float_controls_execution_mode: 0x00200000\nimpl", 3, "not known"),
        ("impl", "float_controls_execution_mode: 0x00002400\nimpl", 3, "does not give"),
    ],
)
def test_what_is_unknown_is_refused(old, new, line, name):
    with pytest.raises(BackendError) as raised:
        parse_nir(TEXT.replace(old, new), "gfx1030")
    assert name in raised.value.cause and raised.value.line == line


def test_a_mode_that_keeps_denormals_was_demanded():
    assert with_header(MESA_26, {"config": {"float_mode": 240}}).float_controls == 0x400


def test_an_abi_file_without_a_mode_follows_the_header():
    assert with_header("float_controls_execution_mode: 0x400\n", {"wave_size": 64}).abi.float_mode == 240


def test_a_guessed_workgroup_need_not_fill_its_waves():
    branch = f"1 %10 = ult %5, %6\nif %10 {{\nblock b1:\n{STORE}\n}} else {{\nblock b2:\n}}\nblock b3:\n"
    text = function(LOADED + branch + STORE)
    stated, guessed = (compile_shader(parse_nir(each, "gfx900")).assembly for each in (text, text.removeprefix(HEADER)))
    assert "exec, -1" in stated and "exec, -1" not in guessed


def test_the_header_gives_the_wave_size():
    assert with_header(MESA_26.replace("64", "32")).abi.wave_size == 32
    assert with_header("internal: true\n").internal


@pytest.mark.parametrize(
    ("lines", "abi", "target", "message"),
    [
        ("subgroup_size: 32\n", None, "gfx900", "a wave of gfx900 has 64"),
        (MESA_26, {"wave_size": 32}, None, "has 32 lanes"),
        ("float_controls_execution_mode: 0x400\n", {"config": {"float_mode": 192}}, None, "float mode 192"),
    ],
)
def test_the_header_must_agree_with_the_abi(lines, abi, target, message):
    with pytest.raises(BackendError, match=message):
        with_header(lines, abi, target)
