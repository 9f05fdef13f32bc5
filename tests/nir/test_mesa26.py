"""Mesa 26's dumps are read as they are, and give the code that Mesa 25.0's would."""

import json
import struct

import pytest

from egraph_backend import InputError, UnsupportedError
from egraph_backend.emulate.run import emulate
from egraph_backend.interpret.run import interpret
from egraph_backend.launch.bindings import Buffer
from egraph_backend.launch.description import Launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.launch.errors import Fault
from egraph_backend.nir.float_controls import PRESERVE_ALL
from egraph_backend.nir.reader import parse_shader
from tests.helpers.compiled import checked, code_for, mnemonics
from tests.helpers.shaders import HEADER, function

HEADER_26 = f"""{HEADER}max_subgroup_size: 64
min_subgroup_size: 64
decl_var ssbo none In #0 (~0, 0, 0)
decl_var ssbo none Out #1 (~0, 0, 1)
"""
TABLE = "access=readonly|reorderable|smem-amd, align_mul=4, align_offset=0"
# Leaves four words of the input in %10, the first by way of the scalar cache in %9, and stores %99.
BODY = f"""
32 %0 = @load_scalar_arg_amd (base=0, arg_num_lsb_zero=2)
32 %1 = load_const (0xffff8000)
64 %2 = pack_64_2x32_split %0, %1
32 %3 = load_const (0x0)
32x4 %4 = @load_global_amd (%2, %3) (base=0, {TABLE})
32 %5 = load_const (0xffffbfff)
32 %6 = iand %4.y, %5
32x4 %7 = vec4 %4.x, %6, %4.z, %4.w
32 %9 = @load_ssbo (%7, %3) ({TABLE})
32x4 %10 = @load_ssbo (%4, %3) (access=readonly, align_mul=16, align_offset=0)
WORK
32x4 %98 = @load_global_amd (%2, %3) (base=16, {TABLE})
@store_ssbo (%99, %98, %3) (wrmask=x, access=none, align_mul=4, align_offset=0)
"""


def shader_of(work, target="gfx1100"):
    return parse_shader(function(BODY.replace("WORK", work), HEADER_26), "x.nir", target)


def stored(shader, **launch):
    """By the interpreter, and by the compiled code."""
    buffers = Buffer(0, 0, 16, struct.pack("<4I", 7, 8, 9, 10)), Buffer(0, 1, 4, bytes(4))
    first, second = (Dispatch(shader, Launch(buffers=buffers, **launch)) for _ in range(2))
    interpret(first)
    emulate(second, checked(shader).code)
    return [int.from_bytes(each.content_of(buffers[1]), "little") for each in (first, second)]


def test_descriptors_are_loaded_together_and_survive_the_clearing_of_bit_46():
    shader = shader_of("32 %99 = iadd %9, %10.y")
    assert stored(shader) == [15, 15] and not shader.abi.guesses
    assert [each for each in mnemonics(checked(shader)) if each.startswith("s_load")] == ["s_load_b256"]


def test_a_load_past_the_set_is_a_fault():
    with pytest.raises(Fault, match="descriptor set 0"):
        stored(shader_of(f"32 %99 = @load_global_amd (%2, %3) (base=32, {TABLE})"))


def test_the_default_abi_finds_the_system_values():
    abi = shader_of("""
        32 %20 = @load_scalar_arg_amd (base=1)
        32 %21 = @load_scalar_arg_amd (base=2, arg_upper_bound_u32_amd=65535)
        32 %22 = @load_scalar_arg_amd (base=3, arg_upper_bound_u32_amd=65535)
        32 %99 = @load_scalar_arg_wg_div_amd (base=4)
    """).abi
    names = ["descriptor_set[0]", "workgroup_id.x", "workgroup_id.y", "workgroup_id.z", "tg_size"]
    assert ([each.name for each in abi.arguments], abi.user_sgprs) == (names, 1)


@pytest.mark.parametrize(
    ("work", "wanted"),
    [
        ("32 %99 = @load_ttmp_register_amd (base=9)", 70_000),
        ("32 %99 = @load_ttmp_register_amd (base=7)", 3 << 16 | 2),
        ("32 %99 = @load_ttmp_register_amd (base=7, arg_upper_bound_u32_amd=65535)", 2),
        ("32x3 %20 = @load_workgroup_id\n32 %99 = imul %20.y, %20.z", 6),
    ],
)
def test_gfx12_has_the_workgroup_id_in_trap_temporaries(work, wanted):
    shader = shader_of(work, "gfx1201")
    assert stored(shader, groups=(70_001, 3, 4), only=((70_000, 2, 3),)) == [wanted] * 2
    assert bool(checked(shader).stats["rsrc2"] & 1 << 9) == (wanted != 2)


@pytest.mark.parametrize(("target", "number"), [("gfx1100", 9), ("gfx1201", 6)])
def test_other_trap_temporaries_are_refused(target, number):
    with pytest.raises(InputError, match=f"nothing in ttmp{number}"):
        shader_of(f"32 %99 = @load_ttmp_register_amd (base={number})", target)


def controls_of(driver, controls=""):
    abi = {"target": "gfx1100", "wave_size": 64, "abi": {"args": [], "address32_hi": 0}, "driver": driver}
    shader = parse_shader(function("", HEADER_26 + controls), "x.nir", None, json.dumps(abi))
    return shader.float_controls, shader.unknown_controls, shader.abi.float_mode


def test_releases_count_float_controls_differently():
    line = "float_controls_execution_mode: 0x2\n"
    assert controls_of("Mesa 25.3.1", line) == (2, PRESERVE_ALL, 192)  # f32 preserves signed zeros
    assert controls_of("Mesa 26.0.0", line) == (2 << 9, PRESERVE_ALL, 240)  # f32 keeps denormals
    assert controls_of("Mesa 27.1.0", line) == (2 << 9, 0, 240)
    assert controls_of("") == (0, PRESERVE_ALL, 192)
    with pytest.raises(UnsupportedError, match="nothing says which"):
        controls_of("", line)


@pytest.mark.parametrize("opcode", ["imul24_relaxed", "umul24_relaxed"])
def test_the_products_that_a_16_bit_division_becomes(opcode):
    assert stored(shader_of(f"32 %99 = {opcode} %9, %10.y")) == [56, 56]


def test_the_new_names_of_sine_and_cosine():
    assert "v_sin_f32" in mnemonics(checked(shader_of("32 %99 = fsin_normalized_2_pi %10.x")))
    assert code_for("fcos_normalized_2_pi(a)", "gfx900") == "v_cos_f32 v, v"


@pytest.mark.parametrize(
    ("flags", "fuses", "scales"),
    [
        ("", True, True),
        ("// preserve:inf,nan", True, True),
        ("// preserve:sz", True, False),
        ("// no-contract", False, True),
        ("// exact", False, False),
    ],
)
def test_a_flag_withholds_only_its_own_freedom(flags, fuses, scales):
    program = checked(
        shader_of(f"""
            32 %20 = fmul %10.x, %10.y
            32 %21 = fadd %20, %10.z {flags}
            32 %22 = fadd %10.x, %10.w
            32 %23 = load_const (0x3f000000)
            32 %24 = fmul %22, %23 {flags}
            32 %99 = ixor %21, %24
        """)
    )
    assert ("v_fma" in program.assembly, "div:2" in program.assembly) == (fuses, scales)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_use_without_flags_lends_no_freedom_to_its_twin(order):
    sums = ["32 %21 = fadd %20, %10.z // no-contract", "32 %22 = fadd %20, %10.z // preserve:inf"]
    work = "\n".join(["32 %20 = fmul %10.x, %10.y", *(sums[each] for each in order), "32 %99 = iadd %21, %22"])
    assert "v_fma" not in checked(shader_of(work)).assembly


@pytest.mark.parametrize(("flags", "fuses"), [("", True), ("// exact", False)])
def test_a_packed_product_is_fused_into_a_scalar_sum(flags, fuses):
    program = checked(
        shader_of(f"""
            16x2 %20 = unpack_32_2x16 %10.x
            16x2 %21 = unpack_32_2x16 %10.y
            16x2 %22 = fmul %20, %21 {flags}
            16 %23 = u2u16 %10.z
            16 %24 = fadd %22.x, %23
            16 %25 = fadd %22.y, %24
            32 %99 = u2u32 %25
        """)
    )
    assert ("v_pk_mul_f16" not in program.assembly) == fuses


def started_toward_zero(work, target, controls=""):
    """As where ACO's code begins with a conversion that rounds so."""
    arguments = [{"name": "descriptor_set[0]", "file": "s", "reg": 0, "size": 1}]
    abi = {
        "target": target,
        "wave_size": 64,
        "driver": "Mesa 26.2.6",
        "config": {"float_mode": 204},
        "abi": {"args": arguments, "user_sgprs": 1, "address32_hi": 0xFFFF8000},
        "descriptors": [{"set": 0, "binding": at, "type": "storage_buffer", "offset": 16 * at} for at in (0, 1)],
    }
    return parse_shader(function(BODY.replace("WORK", work), controls + HEADER_26), "x.nir", None, json.dumps(abi))


@pytest.mark.parametrize("target", ["gfx906", "gfx1030", "gfx1201"])
def test_halves_round_to_nearest_whatever_mode_acos_code_starts_in(target):
    work = "16 %11 = u2f16 %9\n16 %12 = load_const (0x68c8)\n16 %13 = fadd %11, %12\n32 %99 = f2u32 %13"
    shader = started_toward_zero(work, target)
    assert stored(shader) == [2456, 2456]  # 7 + 2448, where halves are two apart
    assert checked(shader).stats["rsrc1"] >> 12 & 255 == 204


def test_the_mode_stays_where_no_result_depends_on_it():
    to_even = "float_controls_execution_mode: 0x00000040\n"
    shader = started_toward_zero("32 %99 = pack_half_2x16_rtz_split %9, %10.y", "gfx1030", to_even)
    assert shader.abi.float_mode == 204 and "s_round_mode" not in mnemonics(checked(shader))
