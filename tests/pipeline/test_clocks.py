import numpy as np
import pytest

from egraph_backend import TARGETS
from egraph_backend.api import parse_nir
from egraph_backend.emulate.run import emulate
from egraph_backend.interpret.run import interpret
from egraph_backend.launch.description import Buffer, Launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.machine.chips import find_chip
from egraph_backend.support.errors import UnsupportedError
from tests.helpers.compiled import checked, mnemonics


def timed(target, scope):
    """Triples a word, and stores the time before and after."""
    return parse_nir(
        f"""
        workgroup_size: 1, 1, 1
        32 %0 = load_const (0x00000000)
        32 %1 = @load_scalar_arg_amd (base=1)
        32x4 %2 = @load_smem_amd (%1, %0) (align_mul=16, align_offset=0)
        32x2 %3 = @shader_clock (memory_scope={scope})
        32 %4 = @load_ssbo (%2, %0) (align_mul=4, align_offset=0)
        32 %5 = load_const (0x00000003)
        32 %6 = imul %4, %5
        @store_ssbo (%6, %2, %0) (wrmask=x, align_mul=4, align_offset=0)
        32x2 %7 = @shader_clock (memory_scope={scope})
        32x4 %8 = vec4 %3.x, %3.y, %7.x, %7.y
        32 %9 = load_const (0x00000008)
        @store_ssbo (%8, %2, %9) (wrmask=xyzw, align_mul=8, align_offset=0)
        """,
        target=target,
    )


@pytest.mark.parametrize(
    ("target", "scope", "read"),
    [
        ("gfx704", "SUBGROUP", ["s_memtime"]),
        ("gfx900", "SUBGROUP", ["s_memtime"]),
        ("gfx803", "DEVICE", ["s_memrealtime"]),
        ("gfx1030", "SUBGROUP", ["s_getreg_b32"]),
        ("gfx1030", "DEVICE", ["s_memrealtime"]),
        ("gfx1100", "DEVICE", ["s_sendmsg_rtn_b64"]),
        ("gfx1201", "SUBGROUP", ["s_getreg_b32"] * 3),
        ("gfx1201", "DEVICE", ["s_sendmsg_rtn_b64"]),
    ],
)
def test_a_clock_keeps_its_place_and_a_check_takes_any_time(target, scope, read):
    shader = timed(target, scope)
    program = checked(shader)
    order = [each.split("_")[1] if "buffer" in each else each for each in mnemonics(program)]
    assert [each for each in order if each in (*read, "load", "store")] == [*read, "load", "store", *read, "store"]
    for execute in (interpret, lambda dispatch: emulate(dispatch, program.code)):
        execute(dispatch := Dispatch(shader, Launch(buffers=(buffer := Buffer(0, 0, 24, bytes(24)),))))
        _, before, after = np.frombuffer(dispatch.content_of(buffer), "<u8")
        assert 0 < before <= after


def test_gfx7_has_no_clock_for_the_device():
    with pytest.raises(UnsupportedError, match="`shader_clock`: gfx704 has no clock of device scope"):
        checked(timed("gfx704", "DEVICE"))


def test_each_chip_has_the_counter_that_aco_reads():
    for chip in map(find_chip, TARGETS):
        assert chip.shader_cycles == (64 if chip.name[:-2] == "gfx12" else 20 * (int(chip.name[3:], 16) >= 0x1030))
