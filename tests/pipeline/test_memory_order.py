"""What the code must do for other waves, which no run of the emulator shows."""

import re

import pytest

from egraph_backend import ShaderBuilder
from egraph_backend.api import shared_compiler
from egraph_backend.machine.chips import MAIN_TARGETS
from egraph_backend.nir.lds_races import racing_lds_loads
from egraph_backend.options import Options

WORD = {"align_mul": 4, "align_offset": 0}


def assembly(b):
    return shared_compiler(Options(verify=True)).compile(b.shader()).assembly


def start(target, size=256, **options):
    b = ShaderBuilder(target, size, shared_size=2048, push_constants=2, **options)
    return b, b.alu("ishl", b.local_index(), 2)


def write_lds(b, offset):
    b.effect("store_shared", offset, offset, base=0, wrmask="x", **WORD)


def read_lds(b, offset):
    return b.intrinsic("load_shared", offset, base=0, **WORD)


@pytest.mark.parametrize("target", MAIN_TARGETS)
def test_a_store_through_a_pointer_is_awaited_before_a_barrier(target):
    b, offset = start(target)
    pointer = b.alu("pack_64_2x32_split", b.push_constant(0), b.push_constant(1))
    b.effect("store_global_amd", offset, pointer, offset, base=0, access="coherent", wrmask="x", **WORD)
    b.barrier()
    assert re.search(r"_store_.*(vmcnt\(0\)|vscnt null, 0x0|storecnt 0).*s_barrier", assembly(b), re.DOTALL)


@pytest.mark.parametrize(
    ("target", "wave_size", "source", "tears"),
    [
        ("gfx1030", 64, "racing lds", True),
        ("gfx1100", 64, "racing lds", True),
        ("gfx1030", 64, "settled lds", False),
        ("gfx1030", 32, "racing lds", False),
        ("gfx900", 64, "racing lds", False),
        ("gfx900", 64, "coherent", True),
        ("gfx1030", 32, "volatile", True),
        ("gfx1030", 64, "coherent|readonly|reorderable", True),
        ("gfx1030", 64, "readonly|reorderable", False),
    ],
)
def test_a_uniform_load_that_can_tear_is_read_from_one_lane_only(target, wave_size, source, tears):
    b, offset = start(target, wave_size=wave_size)
    write_lds(b, offset)
    if source == "settled lds":
        b.barrier()
    value = read_lds(b, 0) if "lds" in source else b.load(0, 0, access=source)
    with b.if_(b.alu("ine", value, 0)):
        b.store(1, offset, value)
    stores_the_copy = r"v_readfirstlane_b32 (s\d+).*v_mov_b32\w* (v\d+), \1\b.*_store_\w+ \2,"
    assert bool(re.search(stores_the_copy, assembly(b), re.DOTALL)) == tears


def test_a_load_races_with_the_next_iteration_unless_a_barrier_comes_between():
    def races(barriers, size=256):
        b, offset = start("gfx1030", size)
        with b.loop():
            write_lds(b, offset)
            b.barrier()
            with b.if_(b.alu("ieq", read_lds(b, 0), 0)):
                b.break_()
            if barriers == 2:
                b.barrier()
        return bool(racing_lds_loads(b.shader()))

    assert (races(1), races(2), races(1, size=64)) == (True, False, False)


@pytest.mark.parametrize("target", ["gfx900", "gfx1100"])
def test_loads_that_may_race_keep_their_order(target):
    """Else the later one could see the older value. Left free, the second would go first, as its address is ready."""
    b, offset = start(target)
    write_lds(b, offset)
    first = b.intrinsic("load_shared", b.load(0, offset, access="readonly|reorderable"), base=4, **WORD)
    second = b.intrinsic("load_shared", offset, base=8, **WORD)
    b.store(1, offset, b.alu("isub", first, second))
    assert re.findall(r"ds_(?:read|load).* offset:(\d)", assembly(b)) == ["4", "8"]


def test_each_lane_keeps_a_torn_value_that_nothing_needs_to_be_uniform():
    b, offset = start("gfx1030")
    b.store(1, offset, b.alu("fmul", b.load(0, 0, access="coherent"), 3.0))
    assert "v_readfirstlane" not in assembly(b)


@pytest.mark.parametrize(("access", "stays"), [("none", False), ("volatile", True)])
def test_a_load_whose_result_a_rule_drops_goes_too(access, stays):
    b, offset = start("gfx1030")
    value = b.load(0, b.alu("imul", offset, offset), access=access)
    b.store(1, offset, b.alu("isub", value, value))
    assert ("buffer_load" in assembly(b), "v_mul" in assembly(b)) == (stays, stays)
