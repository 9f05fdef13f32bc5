"""Runs a vertex shader by itself: workgroups of vertices in, assembled triangles out."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from attrs import define, field, frozen

from ...lang.lane_integers import Lanes
from ...nir.shader import Shader
from ..dispatch import Workgroup, scratch_address
from ..errors import Fault
from ..images.buffers import vertex_buffer_descriptor
from ..images.channels import float_bits
from ..memory import Indices
from ..tables import VERTEX_BUFFERS
from .assembly import RING_OFFSET, Assembler, Triangles, index_shifts
from .description import Draw
from .exports import VertexExports
from .stage import StageDispatch, StageWave
from .words import Words

VERTEX_BUFFER = 0x3100_0000_0000
_BACKGROUND_SIZE, _BACKGROUND_STRIDE = 1 << 24, 256  # of one that has no content of its own
# Of `ngg_culling_settings` (radv_get_ngg_culling_settings). The top byte is the exponent of the subpixel precision.
_CULL_FRONT, _CULL_BACK, _FRONT_IS_CCW, _CULL_SMALL, _PRECISION = 1, 2, 4, 8, -8 % 256 << 24
# Only a check has the last two. With no bit set, the shader skips its culling.
_CULLING = {"none": _CULL_SMALL, "back": _CULL_SMALL | _CULL_BACK, "front": _CULL_FRONT, "off": 0}


@frozen(eq=False)
class VertexGroup:
    """A wave of a legacy vertex shader, or a workgroup of an NGG one."""

    vertex_ids: Lanes  # without the draw's first vertex
    instance_ids: Lanes
    triangles: Indices  # a row of three indices into those for each
    primitive_ids: Lanes


@frozen(eq=False)
class VertexWave(StageWave):
    exports: VertexExports

    def __str__(self) -> str:
        return f"vertex workgroup {self.workgroup[0]}, wave {self.index}"


def vertex_groups(shader: Shader, draw: Draw) -> Iterator[VertexGroup]:
    """Of a triangle list without indices. A group has as many whole triangles as fit, of any instances."""
    assert shader.abi.vertex
    ngg, in_instance = shader.abi.vertex.ngg, draw.vertex_count // 3
    most = min(ngg.max_vertices // 3, ngg.max_primitives) if ngg else shader.abi.wave_size // 3
    total = in_instance * draw.instance_count
    for first in range(0, total, most):
        instances, primitives = np.divmod(np.arange(first, min(first + most, total), dtype=np.uint64), in_instance)
        vertices = np.add.outer(3 * primitives, np.arange(3, dtype=np.uint64)).ravel()
        yield VertexGroup(vertices, np.repeat(instances, 3), np.arange(len(vertices)).reshape(-1, 3), primitives)


@define(eq=False, kw_only=True)
class VertexDispatch(StageDispatch):
    draw: Draw
    groups: Iterable[VertexGroup] | None = None  # if not those of the draw
    user_sgprs: Mapping[str, int] = field(factory=dict)  # by name, where they are not the draw's
    results: list[Triangles] = field(factory=list, init=False)  # for each group, without those that the shader culls

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        state, chip, draw = self.shader.abi.vertex, self.shader.abi.chip, self.draw
        assert state
        count, stride = len(state.buffer_descriptors), state.buffer.stride
        if draw.vertices is None:  # each descriptor then has memory of its own
            size, stride = _BACKGROUND_SIZE, stride or _BACKGROUND_STRIDE
            starts = [VERTEX_BUFFER + each * size for each in range(count)]
        else:
            size, starts = len(draw.vertices), [VERTEX_BUFFER] * count
            self.memory.put(VERTEX_BUFFER, draw.vertices)
        descriptors = b"".join(vertex_buffer_descriptor(chip, each, size, stride) for each in starts)
        self.driver_tables.put(VERTEX_BUFFERS, "the vertex buffers", descriptors)

    def workgroups(self) -> Iterator[Workgroup]:
        assembler, size = Assembler(self.shader, self.memory), self.shader.abi.wave_size
        for number, group in enumerate(vertex_groups(self.shader, self.draw) if self.groups is None else self.groups):
            threads = max(len(group.vertex_ids), len(group.triangles) * self.shader.abi.is_ngg)
            count = -(-threads // size)
            waves = [self._vertex_wave(number, group, index, count, assembler.exports(index)) for index in range(count)]
            yield self._workgroup(number, [*waves])
            try:
                triangles = assembler.assemble([each.exports for each in waves], len(group.vertex_ids), group.triangles)
            except Fault as fault:
                raise Fault(f"vertex workgroup {number}: {fault}") from None
            self.results.append(triangles)

    def _vertex_wave(
        self, number: int, group: VertexGroup, index: int, count: int, exports: VertexExports
    ) -> VertexWave:
        abi = self.shader.abi
        own = slice(index * abi.wave_size, (index + 1) * abi.wave_size)
        vertices, triangles = len(group.vertex_ids[own]), len(group.triangles[own])
        given = {name: Words.of(value) for name, value in self._user_sgprs().items()}
        given |= {"vertex_id": Words.of(group.vertex_ids[own]), "instance_id": Words.of(group.instance_ids[own])}
        if abi.is_ngg:
            given |= self._primitives(group.triangles[own]) | {
                "gs_prim_id": Words.of(group.primitive_ids[own]),
                "gs_tg_info": Words.of(len(group.vertex_ids) << 12 | len(group.triangles) << 22, 0xFFF),
                "merged_wave_info": Words.of(vertices | triangles << 8 | index << 24 | count << 28, 0xFF0000),
                "gs_attr_offset": Words.of(RING_OFFSET >> 9, 0xFFFF8000),
            }
        else:
            given["vs_prim_id"] = Words.undefined(vertices)
            given["vs_prim_id"][group.triangles] = Words.of(group.primitive_ids[:, None])
        lanes = abi.wave_size if abi.is_ngg else vertices
        return VertexWave((number, 0, 0), index, lanes, self._entry(index, given), scratch_address(index), exports)

    def _user_sgprs(self) -> dict[str, int]:
        halves = float_bits(np.array(self.draw.extent) / 2).tolist()
        viewport = {
            f"ngg_viewport_{part}.{axis}": half
            for part in ("scale", "translate")
            for axis, half in zip("xy", halves, strict=True)
        }
        return viewport | {
            "vertex_buffers_ptr": VERTEX_BUFFERS,
            "base_vertex": self.draw.first_vertex,
            "start_instance": 0,
            "draw_id": 0,
            "ngg_state": 3,  # vertices in a primitive; the first provokes, and there is no query
            "ngg_culling_settings": _CULLING[self.draw.cull] | _FRONT_IS_CCW | _PRECISION,
            **self.user_sgprs,
        }

    def _primitives(self, triangles: Indices) -> dict[str, Words]:
        abi = self.shader.abi
        assert abi.vertex and abi.vertex.ngg
        if abi.vertex.ngg.passthrough or abi.chip.has("ngg_packed_primitives"):
            return {"gs_vtx_offset[0]": Words.of((triangles << index_shifts(abi.chip)).sum(axis=1))}
        first, second, third = triangles.T
        return {"gs_vtx_offset[0]": Words.of(first | second << 16), "gs_vtx_offset[1]": Words.of(third, 0xFFFF0000)}
