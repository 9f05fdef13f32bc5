"""Small shaders for the tests of the reader, the interpreter and the checker."""

import numpy as np

from egraph_backend.interpret.run import interpret
from egraph_backend.launch.bindings import Buffer
from egraph_backend.launch.description import Launch
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.nir.builder import ShaderBuilder
from egraph_backend.nir.reader import parse_shader

HEADER = "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 64, 1, 1\n"


def function(body, header=HEADER):
    """With the default header, the body's first line is line 5."""
    return f"{header}impl main {{\nblock b0:\n{body.strip()}\nblock b99:\n}}\n"


def shader_of(body, target="gfx1030"):
    return parse_shader(function(body), "test.nir", target)


def run_shader(shader, buffers, groups=1, max_steps=100_000):
    """Buffers are lists of words, by binding. Returns them as the interpreter leaves them."""
    contents = [np.array(words, "<u4").tobytes() for words in buffers]
    launch = Launch((groups, 1, 1), b"", tuple(Buffer(0, at, len(each), each) for at, each in enumerate(contents)))
    dispatch = Dispatch(shader, launch, max_steps)
    interpret(dispatch)
    return [np.frombuffer(dispatch.content_of(each), "<u4").tolist() for each in launch.buffers]


def by_lane(compute, invocations=64, **options):
    """What `compute(builder, index)` gives in each invocation."""
    b = ShaderBuilder("gfx1030", invocations, **options)
    index = b.local_index()
    b.store(0, b.alu("ishl", index, 2), compute(b, index))
    return run_shader(b.shader(), [[0] * invocations])[0]
