"""What to run a shader on, and launch.json, the file that says so."""

from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated

from attrs import Factory, field, frozen

from ..lang.lane_integers import Lanes
from ..nir.abi import Abi
from ..support.files import TextFile, read_bytes
from ..support.schema import Document, between
from .memory import Page

BUFFER_TYPES = ("storage_buffer", "uniform_buffer", "storage_buffer_dynamic", "uniform_buffer_dynamic")


@frozen
class Buffer:
    set: int
    binding: int
    size: int
    content: bytes | None = field(default=None, repr=False)  # None: the launch's background
    element: int = 0  # of a binding that is an array
    file: str = ""

    def __str__(self) -> str:
        return f"set {self.set}, binding {self.binding}" + (f", element {self.element}" if self.element else "")


@frozen(eq=False)
class Launch:
    groups: tuple[int, int, int] = (1, 1, 1)
    push_constants: bytes = b""
    buffers: tuple[Buffer, ...] = ()
    # The rest serves checks and expressions.
    only: tuple[tuple[int, int, int], ...] | None = None  # the workgroups to run, if not all
    background: Callable[[int], Page] | None = None  # the page at any address that nothing else fills
    shared_content: bytes | None = None  # repeated to fill the LDS; without it the LDS starts undefined
    # An expression's variables: a value for each lane, or one for all, and its bit size.
    variables: Mapping[str, tuple[Lanes, int]] = field(factory=dict)
    # In an unaligned dispatch, the size of the last workgroup on each axis.
    last_group: tuple[int, ...] = field(default=(), kw_only=True)
    set_sizes: dict[int, int] = field(factory=dict, kw_only=True)  # with a background: as far as the NIR has read


@frozen
class _BufferEntry:
    set: Annotated[int, between(0, 31)]
    binding: Annotated[int, between(0, 2**32 - 1)]
    file: str
    element: int = 0


@frozen
class _Schema:
    groups: list[Annotated[int, between(0, 2**32 - 1)]]
    push_constants: bytes = b""
    buffers: list[_BufferEntry] = Factory(list)
    last_group: list[Annotated[int, between(1, 1024)]] = Factory(list)


def read_launch(path: Path, abi: Abi) -> Launch:
    document = Document.json(TextFile.of(path))
    given = document.read(_Schema)
    groups, pushed = given.groups, given.push_constants
    if len(groups) != 3:
        raise document.error("must be three workgroup counts, for x, y and z", "groups")
    if len(pushed) < abi.push_constant_size:
        raise document.error(f"has {len(pushed)} bytes, but the shader has {abi.push_constant_size}", "push_constants")
    buffers: list[Buffer] = []
    for index, item in enumerate(given.buffers):
        buffer = _buffer(item, index, document, abi)
        if any(str(buffer) == str(other) or buffer.file == other.file for other in buffers):
            raise document.error("repeats the binding or the file of an earlier buffer", "buffers", index)
        buffers.append(buffer)
    bound = {(buffer.set, buffer.binding) for buffer in buffers}
    for each in abi.bindings:
        if each.type in BUFFER_TYPES and (each.set, each.binding) not in bound:
            raise document.error(f"has no file for set {each.set}, binding {each.binding}", "buffers")
    if len(given.last_group) not in (0, 3):
        raise document.error("must be three sizes, for x, y and z", "last_group")
    return Launch((groups[0], groups[1], groups[2]), pushed, tuple(buffers), last_group=tuple(given.last_group))


def _buffer(item: _BufferEntry, index: int, document: Document, abi: Abi) -> Buffer:
    name = PurePosixPath(item.file)
    if name.is_absolute() or ".." in name.parts or "\0" in str(name):  # the result is saved under the same name
        raise document.error("must name a file in the launch's folder, or below it", "buffers", index, "file")
    content = read_bytes(Path(document.file.name).parent / name)
    count = next((each.count for each in abi.bindings if (each.set, each.binding) == (item.set, item.binding)), 1)
    if not 0 <= item.element < count:
        raise document.error(f"must be from 0 to {count - 1}, not {item.element}", "buffers", index, "element")
    return Buffer(item.set, item.binding, len(content), content, item.element, str(name))
