"""Primitive assembly: makes triangles of what the waves of a vertex workgroup have exported."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from ...machine.chips import Chip
from ...nir.intrinsics import Effect
from ...nir.shader import Shader, intrinsics
from ..errors import Fault
from ..images.buffers import attribute_ring_offset
from ..memory import GlobalMemory, Indices
from .exports import PARAMETER, POSITION, POSITIONS, PRIMITIVE, VertexExports, target_name
from .stage import ATTRIBUTE_RING
from .words import Words

RING_OFFSET = 0x600  # where in the attribute ring a workgroup's part is; any multiple of 512 would do
_NULL_PRIMITIVE = 1 << 31
_MOST_PARAMETERS = 32


@frozen(eq=False)
class Triangles:
    """Each array is by triangle, export, channel and corner."""

    positions: Words
    parameters: Words

    def __len__(self) -> int:
        return len(self.positions.values)


def index_shifts(chip: Chip) -> Indices:
    """Where a primitive export has its three indices. An edge flag follows each."""
    return np.arange(3) * (9 if chip.has("ngg_packed_primitives") else 10)


def parameter_slots(shader: Shader) -> tuple[range, range]:
    """Those for each vertex, and those for each primitive, where NGG has gl_PrimitiveID from RDNA2 on.

    Only the NIR says whether there are any of the latter. In the ring they follow at least one slot of the former
    (radv_set_vs_output_param).
    """
    assert shader.abi.vertex
    count, end = shader.abi.vertex.param_exports, 0
    for each in intrinsics(shader.body):
        if each.info.effect is Effect.EXPORT:
            end = max(end, each.number("base") - PARAMETER + 1)
        elif each.name == "store_buffer_amd" and "is-swizzled-amd" in each.flags("access"):
            end = max(end, each.number("base") // 16 + 1)
    first = max(count, shader.abi.chip.has("attribute_ring"))
    return range(count), range(first, min(max(first, end), _MOST_PARAMETERS) if shader.abi.is_ngg else first)


class Assembler:
    def __init__(self, shader: Shader, memory: GlobalMemory) -> None:
        assert shader.abi.vertex
        self._abi, self._chip, self._memory = shader.abi, shader.abi.chip, memory
        self._positions = POSITIONS[: shader.abi.vertex.pos_exports]
        self._of_vertices, self._of_primitives = parameter_slots(shader)
        ngg = shader.abi.vertex.ngg
        self._asks = ngg is not None and not (ngg.passthrough and self._chip.has("ngg_passthrough_no_message"))

    def exports(self, wave: int) -> VertexExports:
        slots = [] if self._chip.has("attribute_ring") else [*self._of_vertices, *self._of_primitives]
        targets = {*self._positions, *(PARAMETER + slot for slot in slots), *[PRIMITIVE] * self._abi.is_ngg}
        return VertexExports(self._abi, targets, allocates=self._asks and wave == 0)

    def assemble(self, waves: Sequence[VertexExports], vertices: int, triangles: Indices) -> Triangles:
        """`vertices` and `triangles` are what the workgroup was given."""
        primitives, threads = len(triangles), np.arange(len(triangles))
        if self._asks:
            vertices, primitives = self._allocation(waves[0], vertices, primitives)
        if any(POSITION in each.sent and not each.has_finished_positions for each in waves):
            raise Fault("the last position export lacks `done`")
        if self._abi.is_ngg:
            threads, triangles = self._exported_triangles(self._gathered(waves, PRIMITIVE, primitives)[0], vertices)
        positions = Words.undefined(len(self._positions), 4, vertices)
        # Navi1x exports one position that is not a number when it has culled everything.
        for index, target in enumerate(self._positions[: 1 if self._asks and vertices == 1 else None]):
            positions[index] = self._gathered(waves, target, vertices)
        parameters = Words.undefined(self._of_primitives.stop, 4, *triangles.shape)
        for slot in self._of_vertices:
            parameters[slot] = self._parameter(waves, slot, vertices)[:, triangles]
        for slot in self._of_primitives:
            parameters[slot] = self._parameter(waves, slot, primitives)[:, threads, None]
        return Triangles(_by_triangle(positions[:, :, triangles]), _by_triangle(parameters))

    def _allocation(self, first: VertexExports, vertices: int, primitives: int) -> tuple[int, int]:
        if not first.allocation:
            raise Fault("it ends without allocating its exports")
        if first.allocation[0] > vertices or first.allocation[1] > primitives:
            asked = "{} vertices and {} primitives".format(*first.allocation)
            raise Fault(f"it allocates {asked}, but it has {vertices} and {primitives}")
        if not first.allocation[1] and self._chip.has("ngg_fully_culled_bug"):
            raise Fault(f"it allocates no primitive, which hangs {self._chip.name}")
        return first.allocation

    def _gathered(self, waves: Sequence[VertexExports], target: int, count: int) -> Words:
        """The four channels of the first `count` threads, which must be just those that have exported them."""
        size = self._abi.wave_size
        channels, lanes = Words.undefined(4, size * len(waves)), np.zeros(size * len(waves), np.bool_)
        for index, wave in enumerate(waves):
            if export := wave.sent.get(target):
                own = slice(index * size, (index + 1) * size)
                channels[:, own], lanes[own] = export.channels, export.lanes
        wrong = np.flatnonzero(lanes != (np.arange(len(lanes)) < count))
        if len(wrong) and (target < PARAMETER or lanes.any()):  # a parameter that nothing exports is merely undefined
            verb = "exports" if lanes[wrong[0]] else "does not export"
            raise Fault(f"thread {wrong[0]} {verb} {target_name(target)}, of which there must be {count}")
        return channels[:, :count]

    def _exported_triangles(self, words: Words, vertices: int) -> tuple[Indices, Indices]:
        """The threads whose primitives are not null, and the indices of those."""
        shifts = index_shifts(self._chip)
        ones, values, poison = (1 << shifts[1] - 1) - 1, words.values.astype(np.intp), words.poison.astype(np.intp)
        threads = np.flatnonzero(values & ~poison & _NULL_PRIMITIVE == 0)
        if len(undefined := threads[poison[threads] & (_NULL_PRIMITIVE | (ones << shifts).sum()) != 0]):
            raise Fault(f"the primitive of thread {undefined[0]} has undefined bits")
        triangles = values[threads, None] >> shifts & ones
        if len(threads) and triangles.max() >= vertices:
            raise Fault(f"a primitive names vertex {triangles.max()}, but there are {vertices}")
        return threads, triangles

    def _parameter(self, waves: Sequence[VertexExports], slot: int, count: int) -> Words:
        if not self._chip.has("attribute_ring"):
            return self._gathered(waves, PARAMETER + slot, count)
        offsets = attribute_ring_offset(np.arange(count, dtype=np.uint64), 16 * slot, 16 * self._of_primitives.stop)
        return Words(*self._memory.load(ATTRIBUTE_RING.start + RING_OFFSET + offsets, 4, 4))


def _by_triangle(words: Words) -> Words:
    return Words(np.moveaxis(words.values, 2, 0), np.moveaxis(words.poison, 2, 0))
