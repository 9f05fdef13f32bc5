"""Vertex waves in the emulator: legacy and NGG, and each way in which their exports can be wrong."""

import pytest

from egraph_backend.launch.errors import Fault
from tests.helpers.stages import shade_vertices, vertex_shader

POSITION, PARAMETER = "exp pos0 v1, v1, v1, v1 done", "exp param0 v1, off, off, off"
ALLOCATE = "s_mov_b32 m0, 0x2006; s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)"
PRIMITIVES = "s_mov_b64 exec, 3; exp prim v0, off, off, off done; s_waitcnt 0; s_mov_b64 exec, 63"
NGG = f"{ALLOCATE}; {PRIMITIVES}; {POSITION}; {PARAMETER}"
STORE = """s_load_b128 s[8:11], s[0:1], 0xa0; s_waitcnt 0; s_bitset1_b32 s9, 20; s_bfe_u32 s4, s4, 0xf0000
    s_lshl_b32 s4, s4, 9; buffer_store_b128 v[1:4], v1, s[8:11], s4 idxen"""
RING = f"{PRIMITIVES}; {STORE}; s_waitcnt_vscnt null, 0; {POSITION}"


def run(target, assembly, count=6, **state):
    ngg = {} if target == "gfx900" else {"ngg": {"passthrough": True}}
    return shade_vertices(vertex_shader(target, param_exports=1, **ngg, **state), assembly, count)


@pytest.mark.parametrize(
    ("target", "assembly"),
    [
        ("gfx900", f"{POSITION}; {PARAMETER}"),
        ("gfx1030", NGG),
        ("gfx1032", NGG.removeprefix(ALLOCATE)),
        ("gfx1100", RING),
        ("gfx1201", f"{PRIMITIVES}; {POSITION}; {STORE}".replace("s_waitcnt 0", "s_wait_expcnt 0; s_wait_kmcnt 0")),
    ],
)
def test_triangles_are_assembled(target, assembly):
    (triangles,) = run(target, assembly)
    assert triangles.positions.values[:, 0, 3].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert triangles.parameters.values[:, 0, 0].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert triangles.parameters.poison.all(axis=(0, 1, 3)).tolist() == [False, True, True, True]


def test_a_legacy_wave_has_21_triangles():
    assert [*map(len, run("gfx900", POSITION, count=131))] == [21, 21, 1]


def test_a_null_primitive_is_dropped():
    (triangles,) = run("gfx1030", f"s_mov_b64 exec, 1; v_bfrev_b32 v0, 1; {NGG}")
    assert triangles.positions.values[:, 0, 0].tolist() == [[3, 4, 5]]


NOTHING = ALLOCATE.replace("0x2006", "0")
FAULTS = [
    ("gfx900", POSITION.removesuffix("done"), {}, "last position export lacks `done`"),
    ("gfx900", f"{POSITION}; exp pos1 v1, off, off, off", {"pos_exports": 2}, "follows the position export"),
    ("gfx900", POSITION, {"pos_exports": 2}, "thread 0 does not export pos1"),
    ("gfx900", f"{POSITION}; {PARAMETER} done", {}, "param0 must not have `done`"),
    ("gfx900", f"{POSITION}; exp param1 v1, off, off, off", {}, "no place for param1"),
    ("gfx900", f"{POSITION} compr", {}, "must not be compressed"),
    ("gfx900", f"s_mov_b64 exec, 31; {POSITION}", {}, "thread 5 does not export pos0"),
    ("gfx900", f"{POSITION}; {PARAMETER}; s_waitcnt expcnt(1); s_mov_b64 exec, 0", {}, "may not have read exec"),
    ("gfx1030", "s_and_saveexec_b64 s[8:9], -1", {}, "exec gets undefined bits"),
    ("gfx1030", "", {}, "ends without allocating"),
    ("gfx1030", NGG.removeprefix(ALLOCATE), {}, "before the workgroup's exports are allocated"),
    ("gfx1030", f"{ALLOCATE}; {NGG}", {}, "only the first wave may allocate exports, once"),
    ("gfx1032", NGG, {}, "not where the hardware does it"),
    ("gfx1030", NGG.replace("s_mov_b32 m0", "s_mov_b32 s9"), {}, "M0 has undefined bits"),
    ("gfx1030", NGG.replace("0x2006", "0x2806"), {}, "M0 is 0x2806"),
    ("gfx1030", NGG.replace("0x2006", "0x2007"), {}, "allocates 7 vertices and 2 primitives, but it has 6 and 2"),
    ("gfx1030", NGG.replace("0x2006", "0x1006"), {}, "thread 1 exports prim, of which there must be 1"),
    ("gfx1030", NGG.replace("0x2006", "0x2005"), {}, "names vertex 5, but there are 5"),
    ("gfx1030", NGG.replace("exec, 63", "exec, 0x7f"), {}, "thread 6 exports pos0"),
    ("gfx1030", NGG.replace("off done", "off"), {}, "prim must have `done`"),
    ("gfx1030", NGG.replace("prim v0", "prim v9"), {}, "primitive of thread 0 has undefined bits"),
    ("gfx1010", NOTHING, {}, "hangs gfx1010"),
    ("gfx1100", RING.replace("null, 0", "null, 1"), {}, "attribute ring's .* may not have finished"),
    ("gfx1100", f"{PRIMITIVES}; {POSITION}; {STORE}", {}, "after the last position is exported"),
]


@pytest.mark.parametrize(("target", "assembly", "state", "message"), FAULTS, ids=[each[-1] for each in FAULTS])
def test_faults(target, assembly, state, message):
    with pytest.raises(Fault, match=message):
        run(target, assembly, **state)


def test_other_chips_may_cull_everything():
    assert [*map(len, run("gfx1030", NOTHING))] == [0]
