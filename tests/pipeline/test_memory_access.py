"""Right values where the hardware or the driver is particular about an address, a descriptor or a dispatch."""

import json
import struct

import numpy as np
import pytest
from attrs import evolve

from egraph_backend import Options, ShaderBuilder, parse_nir
from egraph_backend.api import shared_compiler
from egraph_backend.emulate.run import emulate
from egraph_backend.interpret.run import interpret
from egraph_backend.launch.bindings import Buffer
from egraph_backend.launch.description import Launch, read_launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.launch.errors import Fault
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.nir.abi import Argument, Binding
from egraph_backend.nir.reader import parse_shader, read_shader
from egraph_backend.support.errors import InputError
from tests.helpers.compiled import checked, mnemonics

OUTPUT = Buffer(0, 0, 512, bytes(512))
COUNTING = Buffer(0, 1, 256, bytes(range(256)))
ARGUMENTS = "unused", "descriptor_set[0]", "push_constant[0]"
SCALAR = {"access": "readonly|reorderable|smem-amd", "align_mul": 4, "align_offset": 0}


def compiled(shader):
    return shared_compiler(Options()).compile(shader)


def with_abi(shader, **changes):
    return evolve(shader, abi=evolve(shader.abi, **changes))


def output(shader, *pushed, program=None, **launch):
    """The words of binding 0, on which the emulator and the interpreter must agree."""
    launch = Launch((1, 1, 1), struct.pack(f"<{len(pushed)}I", *pushed), (OUTPUT, COUNTING), **launch)
    program, reference = program or compiled(shader), Dispatch(shader, launch)
    dispatch = Dispatch(shader, launch, scratch_size=program.stats["scratch_size"])
    emulate(dispatch, program.code)
    interpret(reference)
    assert dispatch.content_of(OUTPUT) == reference.content_of(OUTPUT)
    return np.frombuffer(dispatch.content_of(OUTPUT), "<u4").tolist()


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_each_lane_keeps_its_scratch(target):
    b = ShaderBuilder(target, scratch_size=64, push_constants=1)
    index = b.local_index()
    b.effect("store_scratch", index, b.alu("ishl", b.alu("iand", index, 15), 2), wrmask="x", align_mul=4)
    offset = b.alu("ishl", b.alu("iand", b.alu("iadd", index, b.push_constant(0)), 15), 2)
    b.store(0, b.alu("ishl", index, 2), b.intrinsic("load_scratch", offset, align_mul=4))
    shader = b.shader()
    assert output(shader, 16)[:64] == list(range(64))
    with pytest.raises(Fault, match="past the 60 bytes"):
        emulate(Dispatch(shader, Launch(buffers=(OUTPUT,)), scratch_size=60), compiled(shader).code)


@pytest.mark.parametrize("target", ["gfx704", "gfx803", "gfx1100"])
@pytest.mark.parametrize(("constant", "offset"), [(0, None), (2, None), (9, None), (16, None), (0, 6), (3, 8)])
def test_only_the_sum_of_a_scalar_address_is_aligned(target, constant, offset):
    b = ShaderBuilder(target, 1, push_constants=3)
    pointer = b.alu("pack_64_2x32_split", b.push_constant(0), b.push_constant(1))
    b.store(0, 0, b.intrinsic("load_global_amd", pointer, offset or b.push_constant(2), base=constant, **SCALAR))
    shader = b.shader()
    program, start = compiled(shader), Dispatch(shader, Launch(buffers=(OUTPUT, COUNTING))).address_of(COUNTING)
    assert "s_load_dword" in mnemonics(program) or "s_load_b32" in mnemonics(program)
    for given in [offset] if offset else range(4, 8):
        high, low = divmod(start + 32 - constant - given, 2**32)
        assert output(shader, low, high, given, program=program)[0] == 0x23222120


def table_shader(target, base, *, uniform):
    """As Mesa reads an element of 16 bits: from the aligned word around it."""
    b = ShaderBuilder(target, 1, push_constants=1)
    index = b.alu("iadd", b.push_constant(0), 0 if uniform else b.intrinsic("mbcnt_amd", b.constant(0, 64), 0))
    offset = b.alu("iand", b.alu("ishl", index, 1), -4)
    word = b.intrinsic("load_constant", offset, base=base, range=38, **SCALAR | ({} if uniform else {"access": "none"}))
    b.store(0, 0, b.alu("iand", b.alu("ushr", word, b.alu("ishl", index, 4)), 0xFFFF))
    arguments = [{"file": "s", "reg": at, "size": 1, "name": name} for at, name in enumerate(ARGUMENTS)]
    abi = {
        "target": target,
        "wave_size": 64,
        "abi": {"args": arguments, "address32_hi": 0xFFFF8000},
        "descriptors": [{"set": 0, "binding": 0, "type": "storage_buffer", "count": 1, "offset": 0}],
        "constant_data": (bytes(base) + struct.pack("<19H", *range(101, 120))).hex(),
    }
    return parse_shader(b.text().replace("\n", f"\nconstants: {base + 38}\n", 1), "t.nir", None, json.dumps(abi))


@pytest.mark.parametrize("target", ["gfx704", "gfx900", "gfx1100"])
@pytest.mark.parametrize(("base", "uniform"), [(0, True), (0, False), (38, True), (1, False)])
def test_a_table_may_begin_and_end_within_a_word(target, base, uniform):
    shader = table_shader(target, base, uniform=uniform)
    program = compiled(shader)
    assert [output(shader, index, program=program)[0] for index in (0, 1, 18)] == [101, 102, 119]


@pytest.mark.parametrize(("target", "loads"), [("gfx704", 2), ("gfx803", 1), ("gfx900", 2), ("gfx1030", 1)])
def test_a_scalar_load_is_widened_only_where_the_bound_protects_it(target, loads):
    b = ShaderBuilder(target, 1)
    b.store(0, 0, b.intrinsic("load_ssbo", b.descriptor(1), 0, components=3, **SCALAR))
    assert sum(name.startswith("s_buffer_load") for name in mnemonics(compiled(b.shader()))) == loads


@pytest.mark.parametrize("size", [8, 16])
def test_a_uniform_byte_or_half_comes_from_the_scalar_cache(size):
    b = ShaderBuilder("gfx1201", 1, push_constants=1)
    aligned = SCALAR | {"align_mul": size // 8}
    b.store(0, 0, b.alu("u2u32", b.intrinsic("load_ssbo", b.descriptor(1), b.push_constant(0), size=size, **aligned)))
    program = compiled(shader := b.shader())
    assert not [name for name in mnemonics(program) if name.startswith("buffer_load")]
    for offset in range(4, 12, size // 8):
        expected = int.from_bytes(bytes(range(offset, offset + size // 8)), "little")
        assert output(shader, offset, program=program)[0] == expected


def reads_element(element):
    b = ShaderBuilder("gfx1030", 1, push_constants=1)
    b.store(0, 0, 7)
    with b.if_(b.alu("ult", element, b.push_constant(0))):
        b.store(0, 0, b.load(1 + element, 0))
    bindings = Binding(0, 0, "storage_buffer", 1, 0), Binding(0, 1, "storage_buffer", 1001, 16)
    return with_abi(b.shader(), bindings=bindings)


@pytest.mark.parametrize("element", [1, 2, 1000])
def test_a_descriptor_that_may_not_be_there_stays_behind_its_branch(element):
    shader = reads_element(element)
    assert output(shader, 1)[0] == 7
    checked(shader)
    with pytest.raises(Fault, match="descriptor set 0, past the end at 32"):
        output(shader, 2000)


def test_a_descriptor_that_must_be_there_is_loaded_on_entry():
    shader = reads_element(0)
    fixed = with_abi(shader, bindings=(shader.abi.bindings[0], evolve(shader.abi.bindings[1], count=1)))
    assert [name for name in mnemonics(compiled(fixed)) if name.startswith("s_load")] == ["s_load_dwordx8"]
    for array in (shader, evolve(fixed, descriptor_arrays={(0, 1)})):
        assert mnemonics(compiled(array)).count("s_load_dwordx4") == 2


def test_the_header_tells_an_array_of_one_from_a_single_descriptor():
    declared = (
        "decl_var ssbo INTERP_MODE_NONE restrict B[1] b (~0, 2, 5)\ndecl_var ssbo INTERP_MODE_NONE O #0 (~0, 0, 0)"
    )
    text = ShaderBuilder("gfx900", 1).text().replace("impl main", f"{declared}\nimpl main")
    assert parse_nir(text, target="gfx900").descriptor_arrays == {(2, 5)}


def pushed_behind_a_pointer(offset, components):
    b = ShaderBuilder("gfx900", 1, push_constants=1)
    pointer = b.alu("pack_64_2x32_split", b.intrinsic("load_scalar_arg_amd", base=3), 0xFFFF8000)
    with b.if_(b.alu("ine", b.push_constant(0), 0)):
        words = b.intrinsic("load_smem_amd", pointer, offset, components=components, align_mul=4)
        b.store(0, 0, b.components(words)[0])
    shader = with_abi(b.shader(), push_constant_size=16)
    assert Argument("push_constants_ptr", "s", 4, 1) in shader.abi.arguments
    return shader


def test_a_load_past_the_push_constants_stays_behind_its_branch():
    shader = pushed_behind_a_pointer(16, 1)
    assert output(shader, 0, 0, 0, 0)[0] == 0
    with pytest.raises(Fault, match="push constants, past the end at 16"):
        output(shader, 1, 0, 0, 0)


def test_mesa_itself_may_widen_a_load_past_the_push_constants():
    assert output(pushed_behind_a_pointer(4, 4), 1, 5, 0, 0)[0] == 5


@pytest.mark.parametrize("target", ["gfx704", "gfx1030"])
def test_the_drivers_own_shaders_may_start_with_part_of_a_wave(target):
    b = ShaderBuilder(target, 128)
    index = b.local_index()
    with b.if_(b.alu("ult", index, 3)):
        b.store(0, b.alu("ishl", index, 2), 1)
    b.store(0, b.alu("ishl", index, 2), b.intrinsic("reduce", b.alu("iadd", index, 1), reduction_op="umax"))
    internal = evolve(b.shader(), internal=True)
    assert output(internal, last_group=(70, 1, 1)) == [64] * 64 + [70] * 6 + [0] * 58
    with pytest.raises(Fault, match="undefined"):
        output(internal, last_group=(70, 1, 1), program=compiled(b.shader()))
    with pytest.raises(InputError, match="internal: true"):
        output(b.shader(), last_group=(70, 1, 1))
    with pytest.raises(InputError, match="larger than the workgroup"):
        output(internal, last_group=(70, 2, 1))


def test_an_atomic_sum_in_memory_flushes_and_rounds_to_nearest_whatever_the_mode():
    b = ShaderBuilder("gfx1100", 1, push_constants=2)
    for word in range(2):
        b.intrinsic("ssbo_atomic", b.descriptor(0), 0, b.push_constant(word), access="none", atomic_op="fadd")
    shader = with_abi(b.shader(), float_mode=0xF3)
    assert output(shader, 0x800000, 0x7FFFFF)[0] == 0x800000
    assert output(shader, 0x3F800000, 0x33C00000)[0] == 0x3F800001


@pytest.mark.parametrize("name", ["table_tail", "variable_descriptors"])
def test_captured_shaders_and_acos_code_for_them(shared, name):
    case = shared / "cases/faults" / name
    shader = read_shader(case / "shader.nir")
    launch = read_launch(case / "launch.json", shader)
    wanted = 119 if name == "table_tail" else int.from_bytes(launch.buffers[1].content[:4], "little")
    for code in (compiled(shader).code, (case / "shader.aco.bin").read_bytes(), None):
        dispatch = Dispatch(shader, launch)
        emulate(dispatch, code) if code else interpret(dispatch)
        assert int.from_bytes(dispatch.content_of(launch.buffers[0])[:4], "little") == wanted
