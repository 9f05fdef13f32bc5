"""What launch.json binds to the shader's descriptors, checked against their types."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, TypedDict, TypeVar

from attrs import Factory, define, evolve, field, frozen

from ..machine.memory_model import Space
from ..nir.abi import Binding
from ..nir.shader import Shader, intrinsics
from ..support.files import file_errors, read_bytes
from ..support.schema import Document, Mismatch
from .images.entries import ImageEntry, SamplerEntry, SlotEntry, check_content, check_texel_buffer
from .images.formats import FORMATS, Format, known_format
from .images.resources import IMAGE_TYPES, SAMPLER_TYPES, TEXEL_BUFFER_TYPES, Image, Sampler, Slot

BUFFER_TYPES = ("storage_buffer", "uniform_buffer", "storage_buffer_dynamic", "uniform_buffer_dynamic")
_TYPES = {"buffers": BUFFER_TYPES + TEXEL_BUFFER_TYPES, "images": IMAGE_TYPES, "samplers": SAMPLER_TYPES}

_Entry = TypeVar("_Entry", bound=SlotEntry)
_Bound = TypeVar("_Bound", bound=Slot)


@frozen
class Buffer(Slot):
    size: int
    content: bytes | None = field(default=None, repr=False)  # None: the launch's background
    file: str = ""
    format: Format | None = None  # of a texel buffer


@frozen(kw_only=True)
class _BufferEntry(SlotEntry):
    file: str
    format: Annotated[str, known_format] | None = None


@frozen(kw_only=True)
class BindingEntries:
    """These keys of launch.json."""

    buffers: list[_BufferEntry] = Factory(list)
    images: list[ImageEntry] = Factory(list)
    samplers: list[SamplerEntry] = Factory(list)
    null_descriptors: list[SlotEntry] = Factory(list)


class Bound(TypedDict):
    buffers: tuple[Buffer, ...]
    images: tuple[Image, ...]
    samplers: tuple[Sampler, ...]
    null_descriptors: tuple[Slot, ...]


def read_bindings(document: Document, given: BindingEntries, shaders: Sequence[Shader]) -> Bound:
    reader = _Reader(document, {(each.set, each.binding): each for shader in shaders for each in shader.abi.bindings})
    bound = Bound(
        buffers=reader.each("buffers", given.buffers, reader.buffer),
        images=reader.each("images", given.images, reader.image),
        samplers=reader.each("samplers", given.samplers, lambda entry, _: entry.sampler()),
        null_descriptors=reader.each("null_descriptors", given.null_descriptors, lambda entry, _: _slot(entry)),
    )
    reader.require("buffers", "file", [*given.buffers, *given.null_descriptors], BUFFER_TYPES)
    if any(each.info.space is Space.IMAGE for shader in shaders for each in intrinsics(shader.body)):
        reader.require("buffers", "file", [*given.buffers, *given.null_descriptors], TEXEL_BUFFER_TYPES)
        reader.require("images", "image", [*given.images, *given.null_descriptors], IMAGE_TYPES)
        reader.require("samplers", "sampler", given.samplers, SAMPLER_TYPES)
    samplers = set(map(_slot, given.samplers))
    for entry in given.images:
        if reader.type_of(entry) in SAMPLER_TYPES and _slot(entry) not in samplers:
            raise document.error(f"has no sampler for {_slot(entry)}", "samplers")
    return bound


def file_in_folder(file: str) -> str:
    """A result is saved under the name of its input, so that must not lead out of the folder."""
    name = PurePosixPath(file)
    if name.is_absolute() or ".." in name.parts or "\0" in file:
        raise Mismatch("must name a file in the launch's folder, or below it", "file")
    return str(name)


def _slot(entry: SlotEntry) -> Slot:
    return Slot(entry.set, entry.binding, element=entry.element)


@define
class _Reader:
    document: Document
    bindings: Mapping[tuple[int, int], Binding]
    _taken: set[tuple[bool, Slot]] = Factory(set)  # a sampler may share its slot with an image
    _files: set[str] = Factory(set)

    def type_of(self, entry: SlotEntry) -> str | None:
        """None if the shader has no such binding, or one of a type that a launch knows nothing about."""
        binding = self.bindings.get((entry.set, entry.binding))
        return binding.type if binding and any(binding.type in types for types in _TYPES.values()) else None

    def each(
        self, key: str, entries: Sequence[_Entry], read: Callable[[_Entry, str | None], _Bound]
    ) -> tuple[_Bound, ...]:
        found = []
        for index, entry in enumerate(entries):
            try:
                self._claim(key, entry)
                found.append(read(entry, self.type_of(entry)))
            except Mismatch as error:
                raise self.document.error(error.args[0], key, index, *error.args[1:]) from None
        return tuple(found)

    def require(self, key: str, what: str, entries: Iterable[SlotEntry], types: Sequence[str]) -> None:
        bound = {(entry.set, entry.binding) for entry in entries}
        for place, binding in self.bindings.items():
            if binding.type in types and place not in bound:
                raise self.document.error(f"has no {what} for {Slot(*place)}", key)

    def buffer(self, entry: _BufferEntry, descriptor_type: str | None) -> Buffer:
        name, texel = self._name(entry.file), FORMATS[entry.format] if entry.format else None
        if descriptor_type and (descriptor_type in TEXEL_BUFFER_TYPES) != bool(texel):
            raise Mismatch(f"{'has a' if texel else 'lacks'} `format`, but its binding is a {descriptor_type}")
        content = read_bytes(self._path(name))
        if texel:
            check_texel_buffer(texel, len(content))
        return Buffer(entry.set, entry.binding, len(content), content, name, texel, element=entry.element)

    def image(self, entry: ImageEntry, descriptor_type: str | None) -> Image:
        image, name = entry.image(descriptor_type), self._name(entry.file)
        with file_errors("read", path := self._path(name)):
            check_content(image, path.stat().st_size)
        return evolve(image, content=read_bytes(path), file=name)

    def _claim(self, key: str, entry: SlotEntry) -> None:
        slot, binding = _slot(entry), self.bindings.get((entry.set, entry.binding))
        if (descriptor_type := self.type_of(entry)) and key in _TYPES and descriptor_type not in _TYPES[key]:
            raise Mismatch(f"is for {slot}, whose type is {descriptor_type}")
        if not 0 <= entry.element < (count := binding.count if binding else 1):
            raise Mismatch(f"must be from 0 to {count - 1}, not {entry.element}", "element")
        if (claim := (key == "samplers", slot)) in self._taken:
            raise Mismatch("repeats the binding of an earlier entry")
        self._taken.add(claim)

    def _name(self, file: str) -> str:
        if (name := file_in_folder(file)) in self._files:
            raise Mismatch("repeats the file of an earlier entry")
        self._files.add(name)
        return name

    def _path(self, name: str) -> Path:
        return Path(self.document.file.name).parent / name
