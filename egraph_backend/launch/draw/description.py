"""The key `draw` of launch.json, checked against the pipeline that its two shaders were compiled for."""

from pathlib import Path
from typing import Annotated, Literal

from attrs import Factory, define, field, frozen

from ...nir.shader import Shader
from ...nir.stages import FragmentState, VertexState
from ...support.files import TextFile, file_errors, read_bytes
from ...support.schema import Document, Mismatch, between, one_of
from ..bindings import BindingEntries, file_in_folder, read_bindings
from ..description import Launch, require_push_constants
from ..images.entries import MOST_BYTES
from ..images.formats import FORMATS, Format, known_format

MOST_VERTICES, MOST_PIXELS = 1 << 18, 4096  # over all instances; along each axis
_DEPTH_FORMATS = ("D16_UNORM", "D32_SFLOAT")


@frozen(eq=False)
class Target:
    file: str
    format: Format
    content: bytes = field(repr=False)


@frozen(eq=False, kw_only=True)
class Draw:
    """A list of triangles, without indices."""

    vertex_count: int
    instance_count: int = 1
    first_vertex: int = 0
    cull: str = "none"
    extent: tuple[int, int] = (16, 16)
    targets: tuple[Target, ...] = ()  # by location
    depth: Target | None = None
    vertices: bytes | None = field(default=None, repr=False)  # the vertex buffer. None: the launch's background
    vertex_file: str = ""

    @property
    def attachments(self) -> tuple[Target, ...]:
        return (*self.targets, self.depth) if self.depth else self.targets


@frozen
class _TargetEntry:
    file: str
    format: Annotated[str, known_format]


@frozen
class _DepthEntry:
    file: str
    format: Annotated[str, one_of(_DEPTH_FORMATS)]


@frozen
class _AttributeEntry:
    location: Annotated[int, between(0, 31)]
    format: Annotated[str, known_format]
    offset: Annotated[int, between(0, 2047)] = 0


@frozen
class _VertexBufferEntry:
    file: str
    stride: Annotated[int, between(0, 2048)]
    attributes: list[_AttributeEntry]


@frozen
class DrawEntry:
    vertex_count: Annotated[int, between(0, MOST_VERTICES)]
    extent: list[Annotated[int, between(1, MOST_PIXELS)]]
    instance_count: Annotated[int, between(0, MOST_VERTICES)] = 1
    first_vertex: Annotated[int, between(0, 2**31 - 1)] = 0
    cull: Literal["none", "back"] = "none"
    targets: list[_TargetEntry] = Factory(list)
    depth: _DepthEntry | None = None
    vertex_buffer: _VertexBufferEntry | None = None


@frozen
class _Schema(BindingEntries):
    draw: DrawEntry
    push_constants: bytes = b""


@frozen
class DrawFile:
    """It says enough of the pipeline for a capture, before it is read against the shaders."""

    document: Document
    given: _Schema

    @staticmethod
    def of(path: Path) -> "DrawFile":
        document = Document.json(TextFile.of(path))
        if "groups" in document.data:
            raise document.error("is for a compute shader; a vertex and a fragment shader need `draw`", "groups")
        return DrawFile(document, document.read(_Schema))

    def read(self, vertex: Shader, fragment: Shader) -> tuple[Launch, Draw]:
        assert vertex.abi.vertex and fragment.abi.fragment
        document, given, entry = self.document, self.given, self.given.draw
        if len(entry.extent) != 2:
            raise document.error("must be two sizes: width and height", "draw", "extent")
        if (total := entry.vertex_count * entry.instance_count) > MOST_VERTICES:
            raise document.error(f"has {total:,} vertices in all; the limit is {MOST_VERTICES:,}", "draw")
        for shader in (vertex, fragment):
            require_push_constants(document, given.push_constants, shader.abi)
        bound = read_bindings(document, given, (vertex, fragment))
        launch = Launch(push_constants=given.push_constants, **bound)
        reader = _Reader(document, entry, {each.file for each in launch.resources})
        targets = reader.color_targets(fragment.abi.fragment)
        depth = reader.target(entry.depth, "depth") if entry.depth else None
        vertex_file, vertices = reader.vertex_buffer(vertex.abi.vertex)
        return launch, Draw(
            vertex_count=entry.vertex_count,
            instance_count=entry.instance_count,
            first_vertex=entry.first_vertex,
            cull=entry.cull,
            extent=(entry.extent[0], entry.extent[1]),
            targets=targets,
            depth=depth,
            vertices=vertices,
            vertex_file=vertex_file,
        )


@define
class _Reader:
    document: Document
    entry: DrawEntry
    written: set[str]  # the files that the run will save

    def color_targets(self, state: FragmentState) -> tuple[Target, ...]:
        entries = self.entry.targets
        if len(entries) > 8:
            raise self.document.error(f"can have 8 targets, not {len(entries)}", "draw", "targets")
        for each in state.attachments:
            if each.location >= len(entries):
                cause = f"has no target for location {each.location}, which the fragment shader writes"
                raise self.document.error(cause, "draw", "targets")
            self._require_same(entries[each.location].format, each.format, "targets", each.location, "format")
        for index, entry in enumerate(entries):
            if FORMATS[entry.format].is_depth:
                raise self.document.error("must be a colour format", "draw", "targets", index, "format")
        return tuple(self.target(entry, "targets", index) for index, entry in enumerate(entries))

    def target(self, entry: _TargetEntry | _DepthEntry, *keys: str | int) -> Target:
        name, path, size = self._file(entry.file, *keys)
        texel, (width, height) = FORMATS[entry.format], self.entry.extent
        if name in self.written:
            raise self.document.error("repeats the file of an earlier entry", "draw", *keys, "file")
        self.written.add(name)
        if size != (wanted := width * height * texel.size):
            cause = f"has {size:,} bytes, but a target of {texel} ({width}x{height}) has {wanted:,}"
            raise self.document.error(cause, "draw", *keys, "file")
        return Target(name, texel, read_bytes(path))

    def vertex_buffer(self, state: VertexState) -> tuple[str, bytes]:
        entry, draw = self.entry.vertex_buffer, self.entry
        if not entry:
            if state.buffer_descriptors:
                raise self.document.error("lacks `vertex_buffer`, but the vertex shader has inputs", "draw")
            return "", b""
        self._check_attributes(entry, state)
        name, path, size = self._file(entry.file, "vertex_buffer")
        end = max((each.offset + FORMATS[each.format].size for each in entry.attributes), default=0)
        last = draw.first_vertex + draw.vertex_count - 1
        if draw.vertex_count and size < (wanted := last * entry.stride + end):
            cause = f"has {size:,} bytes, but vertex {last} ends at {wanted:,}"
            raise self.document.error(cause, "draw", "vertex_buffer", "file")
        if size > MOST_BYTES:
            cause = f"has {size:,} bytes; the limit is {MOST_BYTES >> 20} MiB"
            raise self.document.error(cause, "draw", "vertex_buffer", "file")
        return name, read_bytes(path)

    def _check_attributes(self, entry: _VertexBufferEntry, state: VertexState) -> None:
        keys, indices = ("vertex_buffer", "attributes"), dict[int, int]()
        for index, given in enumerate(entry.attributes):
            if indices.setdefault(given.location, index) != index:
                raise self.document.error("repeats the location of an earlier attribute", "draw", *keys, index)
        for each in state.buffer.attributes:
            if each.location not in indices:
                cause = f"has none for location {each.location}, which the vertex shader has"
                raise self.document.error(cause, "draw", *keys)
            given = entry.attributes[index := indices[each.location]]
            self._require_same(given.format, each.format, *keys, index, "format")
            self._require_same(given.offset, each.offset, *keys, index, "offset")
        if state.buffer.attributes:
            self._require_same(entry.stride, state.buffer.stride, "vertex_buffer", "stride")

    def _require_same(self, given: object, compiled: object, *keys: str | int) -> None:
        if given != compiled:
            raise self.document.error(f"is {given}, but the pipeline was compiled for {compiled}", "draw", *keys)

    def _file(self, file: str, *keys: str | int) -> tuple[str, Path, int]:
        """Its name among the results, its path and its size."""
        try:
            name = file_in_folder(file)
        except Mismatch as error:
            raise self.document.error(error.args[0], "draw", *keys, "file") from None
        with file_errors("read", path := Path(self.document.file.name).parent / name):
            return name, path, path.stat().st_size
