"""Whole dispatches: ACO's code must give the buffers that lavapipe gave."""

import json

import numpy as np
import pytest

from egraph_backend.emulate.run import emulate
from egraph_backend.launch.bindings import Buffer
from egraph_backend.launch.description import Launch, read_launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.launch.errors import Fault, OutOfSteps
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.nir.abi import Abi, Argument, Binding
from egraph_backend.nir.reader import read_shader
from egraph_backend.nir.shader import Shader
from egraph_backend.support.errors import InputError
from tests.helpers.assembly import assemble

# Each invocation writes its index plus the workgroup's to the LDS, and stores what the mirrored one wrote.
MIRROR = """
    s_mov_b32 s2, s0; s_mov_b32 s3, 0xffff8000; s_load_dwordx4 s[4:7], s[2:3], 0
    v_lshlrev_b32 v1, 2, v0; v_add_nc_u32 v2, s1, v0; ds_write_b32 v1, v2
    s_waitcnt lgkmcnt(0); s_barrier
    v_sub_nc_u32 v2, 316, v1; ds_read_b32 v2, v2; s_mul_i32 s1, s1, 320; s_waitcnt lgkmcnt(0)
    buffer_store_dword v2, v1, s[4:7], s1 offen
"""
OUTPUT = Buffer(0, 0, 640, bytes(640))


def mirror_dispatch(wave_size, max_steps=None):
    names = [("descriptor_set[0]", "s", 0), ("workgroup_id.x", "s", 1), ("local_invocation_id.x", "v", 0)]
    arguments = tuple(Argument(*each, 1) for each in names)
    abi = Abi("gfx1030", wave_size, arguments, bindings=(Binding(0, 0, "storage_buffer", 1, 0),))
    shader = Shader("mirror", "mirror.nir", [], abi, workgroup_size=(80, 1, 1), shared_size=320)
    return Dispatch(shader, Launch((2, 1, 1), buffers=(OUTPUT,)), max_steps)


@pytest.mark.parametrize(("wave_size", "waves"), [(64, 2), (32, 3)])
def test_waves_meet_at_a_barrier(wave_size, waves):
    dispatch = mirror_dispatch(wave_size)
    dispatch.memory.stores = []
    emulate(dispatch, assemble(MIRROR, "gfx1030", wave_size))
    assert np.frombuffer(dispatch.content_of(OUTPUT), "<u4").tolist() == [*range(79, -1, -1), *range(80, 0, -1)]
    order = [(store.origin.workgroup[0], store.origin.wave) for store in dispatch.memory.stores]
    assert order == [(group, wave) for group in range(2) for wave in range(waves)]


def test_the_steps_of_all_waves_count():
    code = assemble(MIRROR, "gfx1030")
    emulate(mirror_dispatch(64, max_steps=4 * 14), code)
    with pytest.raises(OutOfSteps):
        emulate(mirror_dispatch(64, max_steps=4 * 14 - 1), code)


def test_code_must_end():
    with pytest.raises(InputError, match="leaves the code"):
        emulate(mirror_dispatch(64), assemble("s_nop 0", "gfx1030")[:-4])


def start(text, target, wave_size, invocations):
    shader = Shader("empty", "empty.nir", [], Abi(target, wave_size, ()), workgroup_size=(invocations, 1, 1))
    emulate(Dispatch(shader, Launch()), assemble(text, target, wave_size))


@pytest.mark.parametrize(
    ("target", "wave_size", "invocations", "most"),
    [
        ("gfx704", 64, 1024, 64),
        ("gfx803", 64, 257, 128),
        ("gfx900", 64, 768, 84),
        ("gfx1030", 64, 1024, 128),
        ("gfx1030", 32, 640, 192),
        ("gfx1100", 64, 1024, 192),
        ("gfx1100", 32, 896, 216),
    ],
)
def test_a_workgroup_must_have_room_for_its_vgprs(target, wave_size, invocations, most):
    start(f"v_mov_b32 v{most - 1}, 0", target, wave_size, invocations)
    with pytest.raises(Fault, match=f"could not start: the code has {most + 1} VGPRs, .* room for {most} "):
        start(f"s_cmp_eq_u32 0, 0; s_cbranch_scc1 end; v_mov_b32 v0, v{most}; end:", target, wave_size, invocations)


def test_shared_vgprs_take_room_too():
    def crossing(last):
        move = "quad_perm:[0,1,2,3] row_mask"
        return f"v_mov_b32_dpp v{last}, v0 {move}:0xc; v_mov_b32_dpp v0, v{last} {move}:0x3"

    start(crossing(121), "gfx1030", 64, 1024)
    with pytest.raises(Fault, match=r"128 VGPRs beside its shared ones, .* room for 120"):
        start(crossing(129), "gfx1030", 64, 1024)


@pytest.mark.parametrize(
    ("name", "load", "message"),
    [
        ("descriptor_set[0]", "s_load_dwordx8 s[8:15], s[0:1], 0", "0 to 31 of descriptor set 0, past the end at 16"),
        ("descriptor_set[1]", "s_load_dword s8, s[0:1], 0", "descriptor set 1, past the end at 0"),
        ("push_constants_ptr", "s_load_dwordx2 s[8:9], s[0:1], 28", "push constants, past the end at 32"),
    ],
)
def test_a_load_past_a_table_of_the_driver(name, load, message):
    abi = Abi("gfx900", 64, (Argument(name, "s", 0, 1),), bindings=(Binding(0, 0, "storage_buffer", 1, 0),))
    dispatch = Dispatch(Shader("empty", "empty.nir", [], abi), Launch(push_constants=bytes(20), buffers=(OUTPUT,)))
    with pytest.raises(Fault, match=message):
        emulate(dispatch, assemble(f"s_mov_b32 s1, 0xffff8000; {load}", "gfx900"))


@pytest.mark.parametrize(
    ("load", "message"),
    [
        ("s_mov_b32 s1, 0xffff8000; s_load_dword s8, s[0:1], 0", "there is no memory"),
        ("s_load_dwordx4 s[8:11], s[0:1], 0", "past the end of the workgroup counts"),
    ],
)
def test_the_workgroup_counts_lie_apart_from_the_tables(load, message):
    abi = Abi("gfx900", 64, (Argument("num_workgroups_ptr", "s", 0, 2),))
    shader = Shader("empty", "empty.nir", [], abi)
    emulate(Dispatch(shader, Launch()), assemble("s_load_dword s8, s[0:1], 8", "gfx900"))
    with pytest.raises(Fault, match=message):
        emulate(Dispatch(shader, Launch()), assemble(load, "gfx900"))


@pytest.mark.parametrize("target", MAIN_TARGETS)
@pytest.mark.parametrize("name", ["atomics", "bytes", "f16_halves", "phi_swaps", "scratch_array", "subgroup_quads"])
def test_code_from_aco_gives_what_lavapipe_gave(shared, name, target):
    case = shared / "cases/launches" / name
    if not (case / f"{target}.nir").exists():
        pytest.skip("the target lacks a feature that the shader needs")
    shader = read_shader(case / f"{target}.nir")
    dispatch = Dispatch(shader, read_launch(case / "launch.json", shader))
    emulate(dispatch, (case / f"{target}.aco.bin").read_bytes())
    written = json.loads((case / "expect.json").read_text())["buffers"]
    for buffer in dispatch.launch.buffers:
        folder = case / "expect" if buffer.file in written else case
        assert dispatch.content_of(buffer) == (folder / buffer.file).read_bytes()
