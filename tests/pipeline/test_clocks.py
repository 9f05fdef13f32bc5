import numpy as np
import pytest

from egraph_backend import TARGETS
from egraph_backend.emulate.run import emulate
from egraph_backend.interpret.run import interpret
from egraph_backend.launch.bindings import Buffer
from egraph_backend.launch.description import Launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.machine.chips import find_chip
from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.support.errors import UnsupportedError
from tests.helpers.compiled import checked, mnemonics


def timed(target, scope):
    """Triples a word, and stores the time before and after."""
    b = ShaderBuilder(target, 1)
    before = b.intrinsic("shader_clock", components=2, memory_scope=scope)
    b.store(0, 0, b.alu("imul", b.load(0, 0), 3))
    after = b.intrinsic("shader_clock", components=2, memory_scope=scope)
    b.store(0, 8, b.vector(*b.components(before), *b.components(after)))
    return b.shader()


@pytest.mark.parametrize(
    ("target", "scope", "read"),
    [
        ("gfx704", "SUBGROUP", ["s_memtime"]),
        ("gfx900", "SUBGROUP", ["s_memtime"]),
        ("gfx803", "DEVICE", ["s_memrealtime"]),
        ("gfx1010", "SUBGROUP", ["s_memtime"]),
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
