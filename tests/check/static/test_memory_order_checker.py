"""A shader is a line of words, and its code is written by hand or comes from a compiler and is then weakened."""

from contextlib import ExitStack

import pytest
from attrs import evolve

from egraph_backend import Options, ShaderBuilder, load_shader
from egraph_backend.api import shared_compiler
from egraph_backend.asm.encode import encode
from egraph_backend.check.checker import CheckOptions, check_code
from egraph_backend.check.results import Verdict
from egraph_backend.check.static.checks import static_findings
from egraph_backend.check.static.findings import Kind
from egraph_backend.check.static.memory_order.check import check_memory_order
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.machine.loading import load_machine
from tests.helpers.assembly import assemble
from tests.helpers.commands import egb

BITS, WAIT = [Kind.NOT_COHERENT], [Kind.UNFINISHED_AT_FENCE]
WORD = {"align_mul": 4, "align_offset": 0}
ACCESS = {"": "none", "!": "coherent", "?": "readonly|reorderable"}
FENCES = {
    "release": ("NONE", "DEVICE", "REL", "ssbo|global"),
    "acquire": ("NONE", "DEVICE", "ACQ", "ssbo|global"),
    "fence": ("NONE", "DEVICE", "ACQ|REL", "ssbo|shared|global"),
    "subgroup": ("NONE", "SUBGROUP", "ACQ|REL", "ssbo|global"),
    "barrier": ("WORKGROUP", "WORKGROUP", "ACQ|REL", "ssbo|global"),
}
CODE = {
    "L": "buffer_load_dword v1, off, s[0:3], 0",
    "S": "buffer_store_dword v2, off, s[0:3], 0",
    "A": "buffer_atomic_add v3, off, s[0:3], 0 glc",
    "F": "flat_store_dword v[4:5], v2",
    "D": "ds_write_b32 v2, v2",
    "VM": "s_waitcnt vmcnt(0)",
    "VS": "s_waitcnt_vscnt null, 0",
    "LGKM": "s_waitcnt lgkmcnt(0)",
}


def shader_of(text, target, size=256):
    b = ShaderBuilder(target, size, shared_size=1024, scratch_size=64, push_constants=2)
    at, nested = b.alu("ishl", b.local_index(), 2), []
    value = b.variable(at)
    for word in text.split():
        name = word.rstrip("!?")
        access = ACCESS[word[len(name) :]]
        if name in ("if", "never", "loop"):
            condition = b.alu("ult", value, 100) if name == "if" else b.alu("ult", 5000, at)
            nested.append(ExitStack())
            nested[-1].enter_context(b.loop() if name == "loop" else b.if_(condition))
        elif name == "end":
            nested.pop().close()
        elif name in ("else", "break", "continue"):
            getattr(b, f"{name}_")()
        elif name == "load":
            b.assign(value, b.alu("ixor", value, b.load(0, at, access=access)))
        elif name == "store":
            b.effect("store_ssbo", value, b.descriptor(0), at, access=access, wrmask="x", **WORD)
        elif name == "pointer":
            pointer = b.alu("pack_64_2x32_split", b.push_constant(0), b.push_constant(1))
            b.effect("store_global_amd", value, pointer, at, base=0, access=access, wrmask="x", **WORD)
        elif name == "atomic":
            b.assign(value, b.intrinsic("ssbo_atomic", b.descriptor(1), at, value, access=access, atomic_op="iadd"))
        elif name in ("shared", "scratch"):
            b.effect(f"store_{name}", value, b.alu("iand", at, 60), wrmask="x", **WORD)
        else:
            indices = ("execution_scope", "memory_scope", "mem_semantics", "mem_modes")
            b.effect("barrier", **dict(zip(indices, FENCES[name], strict=True)))
    return b.shader()


def kinds(target, nir, code, size=256):
    text = " ".join(CODE.get(word, word) for word in code.replace(";", " ; ").split())
    return [each.kind for each in check_memory_order(shader_of(nir, target, size), assemble(text, target))]


# target, shader, code, what is enough in the place of {}, what is not, and the finding
CASES = [
    ("gfx900", "load!", "L {}", "glc", "slc", BITS),
    ("gfx1030", "load!", "L {}", "glc dlc", "glc", BITS),
    ("gfx1030", "store!", "S {}", "glc", "", BITS),
    ("gfx1100", "load! store!", "L {}; S", "glc", "dlc", BITS),
    ("gfx900", "load? load!", "L {}; L", "glc", "", BITS),
    ("gfx900", "load if load! end", "{}", "L; s_cbranch_execz 2; L glc", "L glc; s_cbranch_execz 2; L", BITS),
    ("gfx900", "atomic acquire load!", "A; VM; {}; L", "buffer_wbinvl1", "", BITS),
    ("gfx1030", "atomic acquire load!", "A; VM; buffer_gl0_inv; {}; L", "buffer_gl1_inv", "", BITS),
    ("gfx900", "atomic acquire load!", "A; {}; L", "VM; buffer_wbinvl1", "buffer_wbinvl1; VM", BITS),
    ("gfx900", "store release atomic", "S; {}; A", "VM", "LGKM", WAIT),
    ("gfx1100", "store release atomic", "S; {}; A", "VS", "VM", WAIT),
    ("gfx1030", "load release store", "L; {}; S", "VM", "VS", WAIT),
    ("gfx1030", "atomic acquire load", "A; {}; L", "VM", "", WAIT),
    ("gfx1030", "store fence shared", "S; {}; D", "VS", "", WAIT),
    ("gfx1030", "shared fence store", "D; {}; S", "LGKM", "", WAIT),
    ("gfx1030", "store barrier", "S; {}; s_barrier", "VS", "", WAIT),
    ("gfx803", "pointer barrier", "F; {}; s_barrier", "VM", "LGKM", WAIT),
    ("gfx1030", "atomic acquire load", "{}", "A; VM; L", "L; A; VM", WAIT),
    ("gfx1030", "store store release store", "S; {}; S", "S; VS", "VS; S", WAIT),
    (
        "gfx1030",
        "loop release store if break end end",
        "again: {}; S; s_cbranch_execnz again",
        "VS",
        "",
        WAIT,
    ),
    (
        "gfx1030",
        "if store release atomic else store store end",
        "s_cbranch_scc0 a; S; S; s_branch b; a: S; {}; A; b:",
        "VS",
        "",
        WAIT,
    ),
]


@pytest.mark.parametrize(("target", "nir", "code", "enough", "not_enough", "found"), CASES)
def test_what_is_needed(target, nir, code, enough, not_enough, found):
    assert kinds(target, nir, code.format(enough)) == []
    assert kinds(target, nir, code.format(not_enough)) == found


@pytest.mark.parametrize(
    ("target", "nir", "code", "size"),
    [
        ("gfx900", "store barrier", "S; s_barrier", 256),  # the waves share a cache
        ("gfx1030", "store barrier store", "S; S", 64),  # there is one wave
        ("gfx1030", "store subgroup store", "S; S", 256),
        ("gfx1030", "store acquire store", "S; S", 256),
        ("gfx1030", "load? release store", "L; S", 256),
        ("gfx1030", "if store else release store end", "S; S", 256),
        # The lanes that store do not come round to the fence.
        ("gfx1030", "loop release if store break end end", "a: s_cbranch_execz b; S; b: s_cbranch_scc1 a", 256),
    ],
)
def test_what_is_not_needed(target, nir, code, size):
    assert kinds(target, nir, code, size) == []


def test_a_barrier_that_does_not_order_lds_need_not_wait_for_it():
    code = assemble(f"{CODE['D']}; s_barrier", "gfx1030")
    assert static_findings(shader_of("shared barrier", "gfx1030"), code) == []
    assert [each.kind for each in static_findings(shader_of("shared fence barrier", "gfx1030"), code)] == WAIT


def weakened(shader, code):
    """The code without one coherence bit, or without one wait for stores."""
    machine = load_machine(shader.abi.target, shader.abi.wave_size)
    for each in list(decode_cfg(code, machine)):
        fields = each.instruction.fields
        changes = [{bit: 0} for bit in ("glc", "dlc", "scope") if fields.get(bit) and "atomic" not in each.name]
        for change in changes + [{"imm": 63}] * (each.name in ("s_waitcnt_vscnt", "s_wait_storecnt")):
            changed = encode(evolve(each.instruction, fields=fields | change), machine, each.offset)
            yield code[: each.offset] + changed + code[each.following :]


def assert_silent_until_weakened(shader, code):
    assert check_memory_order(shader, code) == []
    verdicts = [bool(check_memory_order(shader, each)) for each in weakened(shader, code)]
    assert verdicts
    assert all(verdicts)


@pytest.mark.parametrize("target", ["gfx803", "gfx1030", "gfx1100"])
@pytest.mark.parametrize(
    "nir",
    [
        "load? store! scratch load! release atomic acquire load? load! store",
        "load! never store! load! end store! barrier load! store",
        "loop load! if store! release atomic break end store if continue end load! end store!",
    ],
)
def test_our_code(nir, target):
    shader = shader_of(nir, target)
    assert_silent_until_weakened(shader, shared_compiler(Options()).compile(shader).code)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_code_from_aco(shared, target):
    (path,) = (
        each
        for corpus in ("corpus", "sets/rdna/corpus")
        for each in shared.glob(f"{corpus}/{target}/mesa__bvh_lbvh_generate_ir.nir")
    )
    assert_silent_until_weakened(load_shader(path), path.with_suffix(".aco.bin").read_bytes())


@pytest.mark.parametrize("compiler", ["aco", "ours"])
@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_the_attribute_ring(shared, target, compiler):
    """Its stores must finish before the position is exported on the one, and be coherent on the other."""
    path = shared / f"sets/graphics/corpus/{target}/bgfx__bokeh.vs.nir"
    shader = load_shader(path)
    ours = compiler == "ours" and shared_compiler(Options()).compile(shader).code
    assert_silent_until_weakened(shader, ours or path.with_suffix(".aco.bin").read_bytes())


COHERENT_IMAGES = """#version 460
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 128) in;
layout(binding = 0, r32ui) uniform uimage2D counter;
layout(binding = 1, r32ui) uniform coherent uimage2D image;
layout(binding = 2, r32ui) uniform coherent uimageBuffer texels;
layout(binding = 3) uniform usampler2D table;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    imageStore(image, at, texelFetch(table, at, 0));
    memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsImage, gl_SemanticsRelease);
    int ticket = int(imageAtomicAdd(counter, ivec2(0), 1u));
    memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsImage, gl_SemanticsAcquire);
    imageStore(texels, at.x, imageLoad(image, ivec2(ticket)) + imageLoad(texels, ticket));
}
"""


@pytest.mark.parametrize("target", ["gfx900", "gfx1030", "gfx1201"])
def test_coherent_images_and_texel_buffers(radv, tmp_path, target):
    (tmp_path / "images.comp").write_text(COHERENT_IMAGES)
    assert egb("capture", tmp_path / "images.comp", "--target", target, "--out-dir", tmp_path).exit_code == 0
    shader = load_shader(tmp_path / "images.nir")
    assert_silent_until_weakened(shader, (tmp_path / "images.aco.bin").read_bytes())
    assert_silent_until_weakened(shader, shared_compiler(Options()).compile(shader).code)


def test_check_objects_though_the_results_agree():
    shader = shader_of("load! store", "gfx1030")
    code = next(weakened(shader, shared_compiler(Options()).compile(shader).code))
    result = check_code(shader, code, CheckOptions(effort=0.1))
    assert result.verdict is Verdict.DIFFERS
    assert ["needs glc dlc" in cause for cause in result.causes] == [True]
