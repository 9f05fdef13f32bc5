"""Every pass copes with the deepest nesting that the reader takes."""

import sys
from contextlib import ExitStack

import numpy as np
import pytest

from egraph_backend import ShaderBuilder
from egraph_backend.api import shared_compiler
from egraph_backend.check.static.checks import static_findings
from egraph_backend.emulate.run import emulate
from egraph_backend.launch.bindings import Buffer
from egraph_backend.launch.description import Launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.nir.syntax import MAX_NESTING
from egraph_backend.options import Options
from tests.helpers.shaders import run_shader

FENCE = {"execution_scope": "NONE", "memory_scope": "DEVICE", "mem_semantics": "ACQ|REL", "mem_modes": "ssbo"}


@pytest.fixture(autouse=True)
def _with_the_default_recursion_limit():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(limit)


def nested(kinds, depth):
    """Each invocation stores how many levels it has entered. Lane N fails the divergent ifs from level 16 N on."""
    b = ShaderBuilder("gfx1030")
    index, count = b.local_index(), b.variable(0)
    reach, groups = b.alu("ishl", index, 4), b.components(b.intrinsic("load_num_workgroups", components=3))[0]

    def leave_if(condition):
        with b.if_(condition):
            b.break_()

    with ExitStack() as stack:
        for level in range(depth):
            match kinds[level % len(kinds)]:
                case "divergent":
                    stack.enter_context(b.if_(b.alu("ult", level, reach)))
                case "uniform":
                    stack.enter_context(b.if_(b.alu("ult", groups, level + 2)))
                case "else":
                    stack.enter_context(b.if_(b.alu("ieq", groups, level + 2)))
                    b.assign(count, 0)
                    b.else_()
                case "loop":
                    stack.enter_context(b.loop())
                    stack.callback(leave_if, b.alu("ult", groups, 2))
                case "divergent loop":
                    stack.enter_context(b.loop())
                    stack.callback(leave_if, b.alu("ult", b.alu("iand", reach, groups), groups))
                case "fence":
                    stack.enter_context(b.if_(b.alu("ult", groups, level + 2)))
                    b.store(1, b.alu("ishl", index, 2), count)
                    b.effect("barrier", **FENCE)
            b.assign(count, b.alu("iadd", count, 1))
    b.store(0, b.alu("ishl", index, 2), count)
    return b.shader()


@pytest.mark.slow
def test_the_deepest_shader_compiles_and_runs():
    kinds, depth = (
        ["divergent", "uniform", "loop", "else", "fence", "uniform", "else", "divergent loop"],
        MAX_NESTING - 1,
    )
    shader = nested(kinds, depth)  # the last loop's exit is one more level
    code = shared_compiler(Options(level=1)).compile(shader).code
    wanted = [min(16 * lane, depth) for lane in range(64)]
    assert run_shader(shader, [[0] * 64] * 2)[0] == wanted
    dispatch = Dispatch(shader, Launch(buffers=tuple(Buffer(0, at, 256, bytes(256)) for at in range(2))), 100_000)
    emulate(dispatch, code)
    assert np.frombuffer(dispatch.content_of(dispatch.launch.buffers[0]), "<u4").tolist() == wanted
    assert static_findings(shader, code) == []
