"""Small vertex and fragment shaders, as NIR or as assembly, each run by itself."""

import json

import numpy as np

from egraph_backend.emulate.run import emulate
from egraph_backend.interpret.run import interpret
from egraph_backend.launch.bindings import Buffer
from egraph_backend.launch.description import Launch
from egraph_backend.launch.draw.description import Draw
from egraph_backend.launch.draw.fragments import FragmentDispatch, FragmentWave
from egraph_backend.launch.draw.vertices import VertexDispatch
from egraph_backend.launch.draw.words import Words
from egraph_backend.nir.abi import place_arguments
from egraph_backend.nir.reader import parse_shader
from tests.helpers.assembly import assemble
from tests.helpers.shaders import function

OUTPUT = Buffer(0, 0, 256, bytes(256))
# Three quads: a full one, and one with only its last pixel; then, of another primitive, one with its top row.
COVERED = np.array([1, 1, 1, 1, 0, 0, 0, 1, 1, 1, 0, 0], bool)


def bits(numbers):
    return np.array(numbers, "<f4").view("<u4")


def floats(words):
    """None where a bit is undefined."""
    return np.where(words.poison, None, words.values.astype("<u4").view("<f4")).tolist()


def _shader(stage, target, body, arguments, **keys):
    placed = [
        {"name": it.name, "file": it.file, "reg": it.register, "size": it.size} for it in place_arguments(arguments)
    ]
    abi = {"target": target, "wave_size": 64, "stage": stage, "abi": {"args": placed, "address32_hi": 0}} | keys
    abi["descriptors"] = [{"set": 0, "binding": 0, "type": "storage_buffer", "offset": 0}]
    return parse_shader(function(body, f"shader: MESA_SHADER_{stage.upper()}\n"), "test.nir", None, json.dumps(abi))


def fragment_shader(target, body="", formats=("32_R",), **state):
    """s2 points to a set with OUTPUT, s3 is prim_mask, v0 and v1 are barycentrics, and v2 is the lane's square."""
    arguments = [("ring_offsets", "s", 2), ("descriptor_set[0]", "s", 1), ("prim_mask", "s", 1)]
    arguments += [("persp_center", "v", 2), ("frag_pos.x", "v", 1)]
    targets = [{"mrt": at, "location": at, "format": "", "export_format": each} for at, each in enumerate(formats)]
    config = {"spi_shader_z_format": 9 if state.get("writes_sample_mask") else int(state.get("writes_z", 0))}
    return _shader("fragment", target, body, arguments, fragment={"color_targets": targets} | state, config=config)


def fragment_wave(attributes=None):
    """In primitive n, each channel of the one attribute has P0 = 100 n + 1, P10 = 8 and P20 = 16, unless given."""
    lanes = np.arange(len(COVERED))
    entry = {"persp_center": Words.of(bits([lanes / 8, lanes * 0 + 0.5])), "frag_pos.x": Words.of(bits(lanes**2))}
    attributes = bits([[[[first, 8, 16]] * 4] for first in (1, 101)]) if attributes is None else attributes
    return FragmentWave(COVERED, np.array([0, 0, 1]), entry, Words.of(attributes))


def shade_pixels(shader, assembly=None, wave=None, **options):
    """The dispatch, after it has run. Without assembly, the NIR is interpreted."""
    waves = [wave or fragment_wave()]
    return _run(FragmentDispatch(shader, Launch(buffers=(OUTPUT,)), 10_000, waves=waves, **options), assembly)


def vertex_shader(target, body="", **state):
    """s2 and s3 are gs_tg_info and merged_wave_info, s4 is gs_attr_offset; v0 is the primitive, v1 the vertex's ID."""
    arguments = [("ring_offsets", "s", 2), *((name, "s", 1) for name in ("gs_tg_info", "merged_wave_info"))]
    arguments += [("gs_attr_offset", "s", 1), ("gs_vtx_offset[0]", "v", 1), ("vertex_id", "v", 1)]
    return _shader("vertex", target, body, arguments, vertex=state, workgroup_size=[128, 1, 1])


def shade_vertices(shader, assembly=None, count=6):
    """The triangles of each workgroup."""
    dispatch = VertexDispatch(shader, Launch(buffers=(OUTPUT,)), 10_000, draw=Draw(vertex_count=count))
    return _run(dispatch, assembly).results


def _run(dispatch, assembly):
    if assembly is None:
        interpret(dispatch)
    else:
        emulate(dispatch, assemble(assembly, dispatch.shader.abi.target))
    return dispatch


def live_floats(dispatch, target=0, channel=0):
    """What the surviving pixels have exported."""
    (shaded,) = dispatch.results
    return floats(shaded.exports[target][channel, shaded.survivors])


def stored(dispatch):
    return np.frombuffer(dispatch.content_of(OUTPUT), "<u4")[: len(COVERED)].tolist()
