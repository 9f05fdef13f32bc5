"""What to run a shader on, and launch.json, the file that says so."""

from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from attrs import field, frozen

from ..files import read_bytes, read_text
from ..json_input import Json
from ..lang.lane_integers import Lanes
from ..nir.abi import Abi
from .memory import Page

BUFFER_TYPES = ("storage_buffer", "uniform_buffer")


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


def read_launch(path: Path, abi: Abi) -> Launch:
    root = Json.parse(read_text(path), str(path))
    groups = [each.integer(2**32) for each in root["groups"].items()]
    if len(groups) != 3:
        raise root["groups"].error("must be three workgroup counts, for x, y and z")
    pushed = root.get("push_constants", "")
    if len(pushed.hex_bytes()) < abi.push_constant_size:
        raise pushed.error(f"has {len(pushed.hex_bytes())} bytes, but the shader has {abi.push_constant_size}")
    listed = root.get("buffers", [])
    buffers: list[Buffer] = []
    for item in listed.items():
        buffer = _buffer(item, path.parent, abi)
        if any(str(buffer) == str(other) or buffer.file == other.file for other in buffers):
            raise item.error("repeats the binding or the file of an earlier buffer")
        buffers.append(buffer)
    bound = {(buffer.set, buffer.binding) for buffer in buffers}
    for each in abi.bindings:
        if each.type in BUFFER_TYPES and (each.set, each.binding) not in bound:
            raise listed.error(f"has no file for set {each.set}, binding {each.binding}")
    return Launch((groups[0], groups[1], groups[2]), pushed.hex_bytes(), tuple(buffers))


def _buffer(item: Json, folder: Path, abi: Abi) -> Buffer:
    name = PurePosixPath(item["file"].string())
    if name.is_absolute() or ".." in name.parts or "\0" in str(name):  # the result is saved under the same name
        raise item["file"].error("must name a file in the launch's folder, or below it")
    content = read_bytes(folder / name)
    place = item["set"].integer(32), item["binding"].integer(2**32)
    count = next((each.count for each in abi.bindings if (each.set, each.binding) == place), 1)
    return Buffer(*place, len(content), content, item.get("element", 0).integer(count), str(name))
