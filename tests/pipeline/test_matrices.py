"""Cooperative matrices. matrices/ has captures of its two GLSL files, by Mesa 25.0 and 26.2, with ACO's code."""

from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

from egraph_backend import TARGETS, Options
from egraph_backend.api import load_shader, shared_compiler
from egraph_backend.check.static.checks import static_findings
from egraph_backend.check.static.findings import Kind
from egraph_backend.check.static.hazards import check_hazards
from egraph_backend.emulate.run import emulate
from egraph_backend.interpret.run import interpret
from egraph_backend.launch.bindings import Buffer
from egraph_backend.launch.description import Launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.launch.errors import Fault
from egraph_backend.machine.chips import find_chip
from egraph_backend.machine.locations import vgpr
from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.support.errors import BackendError
from tests.helpers.assembly import kinds_found, run
from tests.helpers.compiled import checked, mnemonics

FOLDER = Path(__file__).with_name("matrices")
FP8 = {0: 0, 1: 0x38, 2: 0x40, 3: 0x44}


def encoded(kind, numbers):
    """They are small enough for every format to hold them, and their sums, exactly."""
    match kind:
        case "bf16":
            return (numbers.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        case "bf8":
            return (numbers.astype("<f2").view("<u2") >> 8).astype("u1").tobytes()
        case "fp8":
            return bytes(FP8[abs(each)] | 0x80 * (each < 0) for each in numbers.ravel().tolist())
    return numbers.astype({"f16": "<f2", "f32": "<f4", "i8": "i1", "u8": "u1"}.get(kind, "<i4")).tobytes()


def assert_all_give(name, inputs, wanted):
    """The interpreter, our code and ACO's."""
    shader = load_shader(FOLDER / f"{name}.nir")
    contents = [*inputs, bytes(len(wanted))]
    buffers = tuple(Buffer(0, binding, len(each), each) for binding, each in enumerate(contents))
    ours = shared_compiler(Options(verify=True)).compile(shader).code
    for code in (None, ours, (FOLDER / f"{name}.aco.bin").read_bytes()):
        dispatch = Dispatch(shader, Launch(push_constants=(2).to_bytes(4, "little"), buffers=buffers))
        if code:
            assert not static_findings(shader, code)
            emulate(dispatch, code)
        else:
            interpret(dispatch)
        assert dispatch.content_of(buffers[3]) == wanted


@pytest.mark.parametrize("name", sorted(each.stem for each in FOLDER.glob("gfx*.nir")))
def test_products_are_those_of_numpy(name):
    random, kinds = np.random.default_rng(1), name.split("-")[2:]
    a, b = (random.integers(*{"i8": (-128, 128), "u8": (0, 256)}.get(each, (-3, 4)), (2, 16, 16)) for each in kinds[:2])
    c = random.integers(-9, 10, (16, 16))
    if kinds[2] in ("i32", "sat"):
        c[0], c[1] = 2**31 - 1, -(2**31)
    total = c
    for product in a @ b:
        total = np.clip(total + product, -(2**31), 2**31 - 1) if kinds[2] == "sat" else total + product
    assert_all_give(name, map(encoded, kinds, (a, b, c)), encoded(kinds[2], total))


def test_negated_and_constant_operands():
    a, b, c = np.random.default_rng(2).integers(1, 5, (3, 16, 16))
    wanted = (-a @ b - c) + (a @ b + 2) * 3 + c + 2 * a @ b
    assert_all_give("signs", map(encoded, ("f16", "f16", "f32"), (a, b, c)), encoded("f32", wanted))


def chained(target, period=16, **indices):
    """A product of halves, which is then a factor. The first factor repeats after `period` lanes."""
    b, count = ShaderBuilder(target, 32, wave_size=32), 16 if target == "gfx1100" else 8
    lane = b.local_index()
    product = b.vector(*[b.alu("u2f16", b.alu("iadd", b.alu("iand", lane, period - 1), 1))] * count)
    zero = b.vector(*[b.constant(0, 16)] * count)
    for _ in range(2):
        product = b.intrinsic("cmat_muladd_amd", product, product, zero, size=16, components=count, **indices)
    b.store(0, b.alu("ishl", lane, 1), b.components(product)[0])
    return b.shader()


def test_a_product_that_is_the_next_factor_is_kept_apart_from_it():
    assert "v_wmma_f16_16x16x16_f16 v_nop v_wmma" in " ".join(mnemonics(checked(chained("gfx1201", period=2))))


WMMA = "v_wmma_f32_16x16x16_f16"


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (f"{WMMA} v[0:7], v[8:15], v[16:23], v[0:7]; {WMMA} v[0:7], v[8:15], v[16:23], v[0:7]", []),
        (f"{WMMA} v[0:7], v[8:15], v[8:15], 0; s_nop 0; {WMMA} v[16:23], v[8:15], v[0:7], 0", [Kind.WMMA_THEN_WMMA]),
        (f"{WMMA} v[0:7], v[8:15], v[8:15], 0; v_nop; {WMMA} v[16:23], v[8:15], v[0:7], 0", []),
        (f"{WMMA} v[0:7], v[0:7], v[8:15], v[0:7]", [Kind.RESULT_OVERLAPS]),
        (f"{WMMA} v[0:7], v[16:23], v[16:23], v[4:11]", [Kind.RESULT_OVERLAPS]),
    ],
)
def test_the_hazard_checker(text, kinds):
    assert kinds_found(check_hazards, text, "gfx1100", 32) == kinds


def test_each_chip_with_wmma_has_its_hazard_and_its_layout():
    for chip in map(find_chip, TARGETS):
        table = chip.instructions
        assert chip.has("wmma") == (WMMA in table)
        assert chip.has("wmma_replicas") == (WMMA in table and "global_load_tr_b64" not in table)


def test_factors_must_be_replicated_and_all_lanes_active():
    registers = {vgpr(number): 0 for number in range(8)}
    with pytest.raises(Fault, match="lane 17 of a factor does not repeat lane 1"):
        run(f"{WMMA} v[8:15], v[0:7], v[0:7], 0", registers | {vgpr(3): [0] * 17 + [1] * 15}, "gfx1100", 32)
    with pytest.raises(Fault, match="inactive"):
        run(f"s_mov_b32 exec_lo, 1; {WMMA} v[8:15], v[0:7], v[0:7], 0", registers, "gfx1100", 32)
    with pytest.raises(Fault, match="the same in each group of 16 lanes"):
        interpret(Dispatch(chained("gfx1100", period=32), Launch()))
    with pytest.raises(Fault, match="needs all 32 lanes"):
        interpret(Dispatch(evolve(chained("gfx1100"), workgroup_size=(16, 1, 1)), Launch()))


@pytest.mark.parametrize(
    ("target", "indices", "cause"),
    [
        ("gfx1030", {}, "gfx1030 has no matrix product of f16 by f16 into f16"),
        ("gfx1201", {"saturate": 1}, "no matrix product of f16 by f16 into saturating f16"),
        ("gfx1201", {"src_base_type": 8, "src_base_type2": 8}, "no matrix product of u8 by u8 into i16"),
    ],
)
def test_other_products_are_refused(target, indices, cause):
    with pytest.raises(BackendError, match=cause):
        chained(target, **indices)
