"""s[0:3] describes a buffer of the 16 bytes 0x80 to 0x8f. More bytes follow it, out of its bounds."""

import pytest

from egraph_backend.launch.dispatch import SCRATCH
from egraph_backend.launch.errors import Fault
from egraph_backend.launch.memory import GlobalMemory
from egraph_backend.machine.locations import EXEC, M0, sgpr, vgpr
from tests.helpers.assembly import run

BASE = 0x5_0000_0000
CONTENT = bytes(range(0x80, 0xA0))
FLAGS = {"gfx704": 0x27FAC, "gfx803": 0x27FAC, "gfx900": 0x27FAC, "gfx1030": 0x31016FAC, "gfx1100": 0x30016FAC}
WAIT = "; s_waitcnt 0"


def run_on_buffer(text, registers, target="gfx1030", lanes=1):
    memory = GlobalMemory(lambda address: None)
    memory.put(BASE, CONTENT)
    given = {sgpr(0, 2): BASE, sgpr(2): 16, sgpr(3): FLAGS[target], sgpr(EXEC, 2): (1 << lanes) - 1}
    return run(text + WAIT, given | registers, target, memory=memory), memory.get(BASE, len(CONTENT))


@pytest.mark.parametrize(
    ("target", "text", "offset", "expected"),
    [
        ("gfx900", "buffer_load_dword v0, v2, s[0:3], 0 offen offset:4", 4, 0x8B8A8988),
        ("gfx900", "buffer_load_dword v0, v2, s[0:3], 0 offen", 16, 0),
        ("gfx900", "buffer_load_dword v0, v2, s[0:3], 0 offen offset:8", 0xFFFFFFFC, 0x87868584),
        ("gfx900", "buffer_load_dword v0, v2, s[0:3], 8 offen", 0xFFFFFFFC, 0),
        ("gfx803", "buffer_load_dword v0, v2, s[0:3], 8 offen", 8, 0),
        ("gfx704", "buffer_load_dword v0, v2, s[0:3], 8 offen", 8, 0x93929190),
        ("gfx704", "v_mov_b32 v3, 0; buffer_load_dword v0, v[2:3], s[0:3], 0 addr64", 16, 0x93929190),
        ("gfx1100", "buffer_load_i8 v0, v2, s[0:3], 0 offen", 15, 0xFFFFFF8F),
        ("gfx1030", "buffer_load_ushort v0, v2, s[0:3], null offen", 2, 0x8382),
        ("gfx1030", "buffer_load_short_d16_hi v0, v2, s[0:3], 0 offen", 2, 0x83822222),
        ("gfx1030", "buffer_load_sbyte_d16 v0, v2, s[0:3], 0 offen", 2, 0x1111FF82),
        ("gfx900", "global_load_dword v0, v2, s[0:1] offset:-4", 20, 0x93929190),
        ("gfx803", "v_mov_b32 v3, 5; flat_load_ubyte v0, v[2:3]", 1, 0x81),
    ],
)
def test_vector_load(target, text, offset, expected):
    wave, _ = run_on_buffer(text, {vgpr(0): 0x11112222, vgpr(2): offset}, target)
    assert wave.values(vgpr(0))[:2] == [expected, 0x11112222]


def test_each_word_is_checked_against_the_bounds():
    text = "buffer_load_dwordx2 v[4:5], v2, s[0:3], 0 offen; buffer_store_dwordx2 v[0:1], v2, s[0:3], 0 offen"
    wave, content = run_on_buffer(text, {vgpr(0, 2): 0, vgpr(2): 12})
    assert wave.values(vgpr(4, 2))[0] == 0x8F8E8D8C
    assert content == CONTENT[:12] + bytes(4) + CONTENT[16:]


def test_storing_the_high_half():
    _, content = run_on_buffer("buffer_store_short_d16_hi v0, off, s[0:3], 0 offset:2", {vgpr(0).part(2, 2): 0x0201})
    assert content[:5] == b"\x80\x81\x01\x02\x84"


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("gfx704", "s_load_dwordx2 s[4:5], s[0:1], 3", 0x939291908F8E8D8C),
        ("gfx900", "s_load_dwordx2 s[4:5], s[0:1], 13", 0x939291908F8E8D8C),
        ("gfx1030", "s_buffer_load_dwordx2 s[4:5], s[0:3], s6 offset:4", 0x8F8E8D8C),
    ],
)
def test_scalar_load(target, text, expected):
    assert run_on_buffer(text, {sgpr(6): 8}, target)[0].values(sgpr(4, 2)) == [expected]


@pytest.mark.parametrize(
    ("text", "registers", "message"),
    [
        ("buffer_load_dword v0, off, s[0:3], 0 offset:2", {}, "not a multiple of 4"),
        ("buffer_atomic_add_x2 v[0:1], off, s[0:3], 4", {vgpr(0, 2): 0}, "not a multiple of 8"),
        ("global_load_ushort v0, v1, s[0:1]", {vgpr(1): 1}, "not a multiple of 2"),
        ("global_load_dword v0, v[2:3], off", {vgpr(2, 2): BASE | 1 << 48}, "no memory near 0x1000500000000"),
        ("s_load_dword s4, s[0:1], -4", {}, "less than zero"),
        ("s_buffer_load_dword s4, s[0:3], s5 offset:8", {sgpr(5): 0xFFFFFFFC}, "more than 32 bits"),
        ("ds_read_b128 v[0:3], v4", {vgpr(4): 8}, "not a multiple of 16"),
        ("buffer_load_dword v0, off, s[0:3], 0", {sgpr(3): 0x27FAC}, "not that of a raw buffer"),
        ("global_load_dword v0, v1, s[0:1]", {vgpr(1): 0x100000}, "global_load_dword at 0x0.*no memory near"),
        ("scratch_load_dword v0, v1, off offset:-8", {vgpr(1): 4}, "outside scratch memory"),
    ],
)
def test_bad_address(text, registers, message):
    with pytest.raises(Fault, match=message):
        run_on_buffer(text, registers)


@pytest.mark.parametrize("name", ["s_load_dword s4, s[0:1]", "s_buffer_load_dword s4, s[0:3]"])
def test_each_part_of_a_scalar_address_loses_its_low_bits(name):
    wave, _ = run_on_buffer(f"{name}, s5 offset:3", {sgpr(0, 2): BASE + 3, sgpr(5): 7})
    assert wave.values(sgpr(4)) == [0x87868584]


@pytest.mark.parametrize(("target", "vector"), [("gfx900", 0x8F8E8D8C), ("gfx1030", 0x8F8E8D8C), ("gfx1100", 0)])
def test_a_word_that_straddles_the_bound(target, vector):
    text = "s_buffer_load_dwordx2 s[4:5], s[0:3], 12; buffer_load_dword v0, off, s[0:3], 12"
    wave, _ = run_on_buffer(text, {sgpr(2): 14}, target)
    assert (wave.values(sgpr(4, 2))[0], wave.values(vgpr(0))[0]) == (0x8F8E8D8C, vector)


@pytest.mark.parametrize("target", FLAGS)
def test_a_descriptor_without_a_format_is_unbound(target):
    text = "buffer_load_dword v0, off, s[0:3], 0; buffer_store_dword v1, off, s[0:3], 0"
    wave, content = run_on_buffer(text, {sgpr(3): FLAGS[target] & ~0x7F000, vgpr(1): 1}, target)
    assert (wave.values(vgpr(0))[0], content) == (0, CONTENT)


@pytest.mark.parametrize(("flags", "loaded"), [(0xEA7000, 5), (0xE87000, 0)])
def test_scratch_needs_a_format_on_gfx7(flags, loaded):
    descriptor = {sgpr(0, 2): SCRATCH.start | 1 << 63, sgpr(2): 0xFFFFFFFF, sgpr(3): flags, vgpr(1): 5}
    text = "buffer_store_dword v1, off, s[0:3], 0; buffer_load_dword v0, off, s[0:3], 0" + WAIT
    assert run(text, descriptor, "gfx704").values(vgpr(0))[0] == loaded


@pytest.mark.parametrize(
    ("target", "text", "message"),
    [
        ("gfx900", "scratch_load_dword v0, off, s0 offset:-2", "negative offset"),
        ("gfx1100", "scratch_load_b32 v0, v1, s0", "carry"),
        ("gfx900", "s_bitset1_b32 flat_scratch_hi, 31; scratch_load_dword v0, v1, off offset:2", "no address"),
    ],
)
def test_bad_scratch_address(target, text, message):
    with pytest.raises(Fault, match=message):
        run(text, {sgpr(0): 6, vgpr(1): 2}, target)


def test_memory_behind_a_buffer_is_undefined():
    assert run_on_buffer("s_load_dword s4, s[0:1], 32", {})[0].values(sgpr(4)) == [None]


def test_atomics_go_in_lane_order_and_return_only_with_glc():
    text = "buffer_atomic_add v0, off, s[0:3], 0 glc; buffer_atomic_umin v1, off, s[0:3], 0 offset:4"
    wave, content = run_on_buffer(text, {vgpr(0): range(1, 65), vgpr(1): range(9, 73)}, lanes=3)
    assert wave.values(vgpr(0))[:4] == [0x83828180, 0x83828181, 0x83828183, 4]
    assert wave.values(vgpr(1))[0] == 9
    assert content[:8] == b"\x86\x81\x82\x83\x09\0\0\0"


def test_compare_and_swap_takes_the_new_value_first():
    text = "buffer_atomic_cmpswap v[0:1], off, s[0:3], 0 glc"
    wave, content = run_on_buffer(text, {vgpr(0): range(1, 65), vgpr(1): 0x83828180}, lanes=2)
    assert (wave.values(vgpr(0))[:2], content[:4]) == ([0x83828180, 1], b"\1\0\0\0")


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("gfx900", "ds_cmpst_b32 v0, v1, v2", 9),
        ("gfx1100", "ds_cmpstore_b32 v0, v2, v1", 9),
        ("gfx1100", "ds_cmpstore_b32 v0, v1, v2", 5),
        ("gfx900", "ds_inc_u32 v0, v2", 9),
        ("gfx900", "ds_dec_u32 v0, v2", 1),
        ("gfx900", "ds_append v3", 69),
    ],
)
def test_lds_atomic_on_a_five(target, text, expected):
    text = f"ds_write_b32 v0, v1; {text}; ds_read_b32 v4, v0" + WAIT
    assert run(text, {vgpr(0): 0, vgpr(1): 5, vgpr(2): 9}, target).values(vgpr(4)) == [expected] * 64


def test_lds_pairs_count_their_offsets_in_elements():
    text = "ds_write2st64_b32 v0, v1, v2 offset0:1 offset1:2; ds_read2_b32 v[4:5], v0 offset0:128 offset1:64" + WAIT
    assert run(text, {vgpr(0): 8, vgpr(1): 1, vgpr(2): 2}).values(vgpr(4, 2))[0] == 1 << 32 | 2


def test_m0_bounds_the_lds_up_to_gfx8():
    text, registers = "ds_write_b32 v0, v0; ds_read_b32 v1, v0" + WAIT, {vgpr(0): range(0, 256, 4)}
    assert run(text, registers | {sgpr(M0): 8}, "gfx803").values(vgpr(1))[:3] == [0, 4, 0]
    assert run(text, registers, "gfx900").values(vgpr(1))[:3] == [0, 4, 8]
    with pytest.raises(Fault, match="M0"):
        run(text, registers, "gfx803")


def test_the_lds_must_be_aligned():
    with pytest.raises(Fault, match="not a multiple of 8"):
        run("ds_read_b64 v[2:3], v0", {vgpr(0): 4, sgpr(M0): 0xFFFFFFFF}, "gfx803")


@pytest.mark.parametrize(
    ("target", "text"),
    [
        ("gfx803", "buffer_store_dword v1, v2, s[0:3], 0 offen offset:4; buffer_load_dword v3, off, s[0:3], s4"),
        ("gfx900", "scratch_store_dwordx2 v2, v[0:1], off; scratch_load_dword v3, v2, off offset:4"),
        ("gfx1100", "scratch_store_b64 off, v[0:1], off offset:8; scratch_load_b32 v3, v2, off offset:4"),
    ],
)
def test_each_lane_has_its_own_scratch(target, text):
    descriptor = {sgpr(0, 2): SCRATCH.start | 1 << 63, sgpr(2): 0xFFFFFFFF, sgpr(3): 0xE80000, sgpr(4): 12 * 64}
    wave = run(text + WAIT, descriptor | {vgpr(1): range(64), vgpr(2): 8}, target)
    assert wave.values(vgpr(3)) == list(range(64))
