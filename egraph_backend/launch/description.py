"""What to run a shader on, and launch.json, the file that says so."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

from attrs import Factory, field, frozen

from ..lang.lane_integers import Lanes
from ..nir.abi import Abi
from ..nir.shader import Shader
from ..support.files import TextFile
from ..support.schema import Document, between
from .bindings import BindingEntries, Buffer, read_bindings
from .images.resources import Image, Sampler, Slot
from .memory import Page


@frozen(eq=False)
class Launch:
    groups: tuple[int, int, int] = (1, 1, 1)
    push_constants: bytes = b""
    buffers: tuple[Buffer, ...] = ()
    images: tuple[Image, ...] = field(default=(), kw_only=True)
    samplers: tuple[Sampler, ...] = field(default=(), kw_only=True)
    null_descriptors: tuple[Slot, ...] = field(default=(), kw_only=True)
    # The rest serves checks and expressions.
    only: tuple[tuple[int, int, int], ...] | None = None  # the workgroups to run, if not all
    background: Callable[[int], Page] | None = None  # the page at any address that nothing else fills
    shared_content: bytes | None = None  # repeated to fill the LDS; without it the LDS starts undefined
    # An expression's variables: a value for each lane, or one for all, and its bit size.
    variables: Mapping[str, tuple[Lanes, int]] = field(factory=dict)
    # In an unaligned dispatch, the size of the last workgroup on each axis.
    last_group: tuple[int, ...] = field(default=(), kw_only=True)
    set_sizes: dict[int, int] = field(factory=dict, kw_only=True)  # with a background: as far as the NIR has read

    @property
    def resources(self) -> tuple[Buffer | Image, ...]:
        """All that has memory of its own."""
        return (*self.buffers, *self.images)


@frozen
class _Schema(BindingEntries):
    groups: list[Annotated[int, between(0, 2**32 - 1)]]
    push_constants: bytes = b""
    last_group: list[Annotated[int, between(1, 1024)]] = Factory(list)


def read_launch(path: Path, shader: Shader) -> Launch:
    document = Document.json(TextFile.of(path))
    if "draw" in document.data:
        raise document.error("is for a vertex and a fragment shader; a compute shader needs `groups`", "draw")
    given = document.read(_Schema)
    groups, pushed = given.groups, given.push_constants
    if len(groups) != 3:
        raise document.error("must be three workgroup counts, for x, y and z", "groups")
    require_push_constants(document, pushed, shader.abi)
    bound = read_bindings(document, given, [shader])
    if len(given.last_group) not in (0, 3):
        raise document.error("must be three sizes, for x, y and z", "last_group")
    return Launch((groups[0], groups[1], groups[2]), pushed, last_group=tuple(given.last_group), **bound)


def require_push_constants(document: Document, pushed: bytes, abi: Abi) -> None:
    if len(pushed) < abi.push_constant_size:
        raise document.error(f"has {len(pushed)} bytes, but the shader has {abi.push_constant_size}", "push_constants")
