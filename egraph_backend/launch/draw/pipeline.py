"""A whole draw: all vertices, then the pixels of each triangle in order."""

from collections.abc import Callable, Iterable, Iterator

from attrs import define, evolve, field

from ...nir.shader import Shader
from ..bindings import Buffer
from ..description import Launch
from ..images.resources import Image
from .assembly import Triangles
from .description import Draw, Target
from .fragments import FragmentDispatch, FragmentWave
from .packing import Piece, attributes_of, packed
from .raster import Triangle, set_up
from .stage import StageDispatch
from .targets import Framebuffer
from .vertices import VertexDispatch
from .words import Words


@define(eq=False)
class Pipeline:
    """The state of one draw, as a Dispatch is that of one dispatch."""

    vertex: Shader
    fragment: Shader
    launch: Launch
    draw: Draw
    max_steps: int | None = None  # instructions, over both stages
    dispatch: StageDispatch = field(init=False)  # of the stage that is running, or that ran last
    _framebuffer: Framebuffer = field(init=False)

    def run(self, execute: Callable[[StageDispatch], object]) -> None:
        """`execute` emulates or interprets the dispatch of each stage. Raises Fault or OutOfSteps."""
        self._framebuffer = Framebuffer(self.draw, self.fragment.abi)
        self.dispatch = vertices = VertexDispatch(self.vertex, self.launch, self.max_steps, draw=self.draw)
        execute(vertices)
        pieces = self._pieces(list(self._triangles(vertices.results)))  # a bad position is the vertex shader's fault
        launch = evolve(
            self.launch,
            buffers=tuple(evolve(each, content=vertices.content_of(each)) for each in self.launch.buffers),
            images=tuple(evolve(each, content=vertices.content_of(each)) for each in self.launch.images),
        )
        self.dispatch = FragmentDispatch(self.fragment, launch, self.max_steps, waves=self._waves(pieces))
        self.dispatch.steps = vertices.steps
        execute(self.dispatch)

    @property
    def steps(self) -> int:
        return self.dispatch.steps

    def content_of(self, resource: Buffer | Image | Target) -> bytes:
        if isinstance(resource, Target):
            return self._framebuffer.content_of(resource)
        return self.dispatch.content_of(self.dispatch.launch.resources[self.launch.resources.index(resource)])

    def _waves(self, pieces: Iterable[Piece]) -> Iterator[FragmentWave]:
        """Each is written to the targets as soon as it has run, so that a large draw needs no more memory."""
        assert isinstance(self.dispatch, FragmentDispatch)
        for wave in packed(pieces, self.fragment.abi.wave_size):
            yield wave
            self._framebuffer.write(wave, self.dispatch.results.pop())

    def _triangles(self, groups: Iterable[Triangles]) -> Iterator[tuple[Triangle, Words]]:
        """Those that are not culled, each with its parameters."""
        assert self.vertex.abi.vertex
        for group in groups:
            for index in range(len(group)):
                if triangle := set_up(group.positions[index], self.vertex.abi.vertex, self.draw):
                    yield triangle, group.parameters[index]

    def _pieces(self, triangles: Iterable[tuple[Triangle, Words]]) -> Iterator[Piece]:
        assert self.fragment.abi.fragment
        for triangle, parameters in triangles:
            attributes = attributes_of(self.fragment.abi.fragment.inputs, parameters)
            yield from (Piece(triangle, attributes, quads) for quads in triangle.quads(self.draw.extent))
