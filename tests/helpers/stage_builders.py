"""Fragment and legacy vertex shaders from Python, and the check that their code does what the interpreter does."""

import json

import numpy as np

from egraph_backend import Options, ShaderBuilder
from egraph_backend.api import parse_nir, shared_compiler
from egraph_backend.check.static.checks import static_findings
from egraph_backend.emulate.run import emulate
from egraph_backend.interpret.run import interpret
from egraph_backend.launch.bindings import Buffer
from egraph_backend.launch.description import Launch
from egraph_backend.launch.draw.description import Draw
from egraph_backend.launch.draw.fragments import FragmentDispatch, FragmentWave
from egraph_backend.launch.draw.vertices import VertexDispatch
from egraph_backend.launch.draw.words import Words
from egraph_backend.nir.abi import DEFAULT_ADDRESS32_HI, place_arguments

_BARYCENTRICS, _PIXEL, _VERTEX_ID = 4, 5, 3
_WAVES, _BUFFERS, _ATTRIBUTES = 4, 2, 2
_VERTICES, _STRIDE = 30, 48


def _parsed(builder, stage, arguments, **keys):
    text = builder.text().replace("COMPUTE", stage.upper()).replace("workgroup_size: 64, 1, 1\n", "")
    arguments = place_arguments([("ring_offsets", "s", 2), *arguments])
    listed = [{"name": each.name, "file": each.file, "reg": each.register, "size": each.size} for each in arguments]
    abi = {
        "target": builder.target,
        "wave_size": builder.wave_size,
        "workgroup_size": [builder.wave_size, 1, 1],
        "stage": stage,
        "abi": {"args": listed, "user_sgprs": 3, "address32_hi": DEFAULT_ADDRESS32_HI},
    }
    return parse_nir(text, abi=json.dumps(abi | keys), name="built.nir")


class VertexBuilder(ShaderBuilder):
    """It has a vertex buffer of random bytes, and exports a position."""

    def fetch(self, name, components, size=32, offset=0, **indices):
        pointer = self.alu("pack_64_2x32_split", self.intrinsic("load_scalar_arg_amd", base=1), DEFAULT_ADDRESS32_HI)
        descriptor = self.intrinsic("load_smem_amd", pointer, 0, components=4, align_mul=16)
        operands = descriptor, offset, 0, self.intrinsic("load_vector_arg_amd", base=_VERTEX_ID)
        return self.intrinsic(name, *operands, size=size, components=components, mem_modes="shader_in", **indices)

    def export(self, *channels):
        self.effect("export_amd", self.vector(*(channels * 4)[:4]), base=12, wrmask="xyzw", flags=2)

    def shader(self):
        arguments = [("vertex_buffers_ptr", "s", 1), ("scratch_offset", "s", 1), ("vertex_id", "v", 1)]
        state = {"buffer": {"stride": _STRIDE}, "buffer_descriptors": [{"binding": 0}]}
        return _parsed(self, "vertex", arguments, vertex=state)


class FragmentBuilder(ShaderBuilder):
    """Buffer 0 has a random word for each pixel, and buffer 1 starts as zeros. There is one 32-bit colour target."""

    def pixel(self):
        """Counts the lanes of all waves, so a quad has four neighbouring numbers."""
        return self.intrinsic("load_vector_arg_amd", base=_PIXEL)

    def random(self, shared_by=1):
        """A word that so many neighbouring lanes share."""
        return self.load(0, self.alu("ishl", self.alu("iand", self.pixel(), -shared_by), 2))

    def interpolate(self, channel, size=32, **indices):
        weights = self.intrinsic("load_vector_arg_amd", base=_BARYCENTRICS, components=2)
        return self.intrinsic("load_interpolated_input", weights, 0, size=size, base=0, component=channel, **indices)

    def flat(self, channel, vertex=None):
        if vertex is None:
            return self.intrinsic("load_input", 0, base=1, component=channel)
        return self.intrinsic("load_input_vertex", vertex, 0, base=1, component=channel)

    def export(self, *channels):
        self.effect("export_amd", self.vector(*(channels * 4)[:4]), base=0, wrmask="xyzw", flags=6)

    def shader(self):
        arguments = [(name, "s", 1) for name in ("descriptor_set[0]", "prim_mask", "scratch_offset")]
        arguments += [("persp_center", "v", 2), ("pos_fixed_pt", "v", 1)]
        buffers = [{"set": 0, "binding": at, "type": "storage_buffer", "offset": 16 * at} for at in range(_BUFFERS)]
        state = {
            "inputs": [{"attribute": 0, "mode": "float32"}, {"attribute": 1, "mode": "explicit"}],
            "color_targets": [{"mrt": 0, "location": 0, "format": "R32G32B32A32_UINT", "export_format": "32_ABGR"}],
            "can_discard": "@demote" in self.text() or "@terminate" in self.text(),
        }
        return _parsed(self, "fragment", arguments, descriptors=buffers, fragment=state)


def _floats(values):
    return Words.of(np.asarray(values, np.float32).view(np.uint32))


def fragment_dispatch(shader, seed=0):
    """The waves have fewer and fewer covered pixels, and the last one has two quads."""
    random, size, waves = np.random.default_rng(seed), shader.abi.wave_size, []
    for number in range(_WAVES):
        lanes = size if number + 1 < _WAVES else 8
        covered = random.random(lanes) < 1 - number / _WAVES
        covered[np.arange(0, lanes, 4) + random.integers(0, 4, lanes // 4)] = True
        primitives = np.cumsum([0, *random.integers(0, 2, lanes // 4 - 1)])
        entry = {
            "persp_center": _floats(random.integers(0, 8, (2, lanes)) / 8),
            "pos_fixed_pt": Words.of([size * number + np.arange(lanes)]),
        }
        attributes = _floats(8 * random.integers(0, 9, (primitives[-1] + 1, _ATTRIBUTES, 4, 3)))
        waves.append(FragmentWave(covered, primitives, entry, attributes))
    contents = random.bytes(4 * _WAVES * size), bytes(4 * _WAVES * size)
    buffers = tuple(Buffer(0, at, len(each), each) for at, each in enumerate(contents))
    return FragmentDispatch(shader, Launch((1, 1, 1), b"", buffers), 200_000, waves=waves)


def _outcome(dispatch):
    colours = [each.exports[0][:, each.survivors] for each in dispatch.results]
    assert not any(each.poison.any() for each in colours)
    survivors = [each.survivors.tolist() for each in dispatch.results]
    return survivors, [each.values.tolist() for each in colours], dispatch.content_of(dispatch.launch.buffers[1])


def _compiled(shader, **options):
    program = shared_compiler(Options(verify=True, exact=True, **options)).compile(shader)
    assert not static_findings(shader, program.code), program.assembly
    return program


def checked_fragment(shader, seed=0, **options):
    program = _compiled(shader, **options)
    interpret(expected := fragment_dispatch(shader, seed))
    emulate(found := fragment_dispatch(shader, seed), program.code)
    assert _outcome(found) == _outcome(expected), program.assembly
    return program


def checked_vertex(shader, **options):
    program = _compiled(shader, **options)
    content = np.random.default_rng(0).integers(0, 0x7C, _STRIDE * _VERTICES, np.uint8)  # no half is a NaN
    draw = Draw(vertex_count=_VERTICES, vertices=content.tobytes())
    expected, found = (VertexDispatch(shader, Launch((1, 1, 1), b"", ()), draw=draw) for _ in range(2))
    interpret(expected)
    emulate(found, program.code)
    for ours, theirs in zip(found.results, expected.results, strict=True):
        assert not ours.positions.poison[:, 0].any()
        assert ours.positions.values[:, 0].tolist() == theirs.positions.values[:, 0].tolist(), program.assembly
    return program
