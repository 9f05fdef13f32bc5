"""The pipeline layout of a capture: what the shader declares, or what the application has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from attrs import astuple, evolve, frozen

from ..support.errors import InputError, Location, UnsupportedError
from ..support.files import TextFile
from ..support.schema import Document, between, one_of
from .messages import DESCRIPTOR_TYPES, Descriptor
from .options import CaptureOptions

# Past these, RADV's behaviour is undefined (radv_constants.h).
_MAX_SETS, _MAX_BINDING, _MAX_DESCRIPTORS, _MAX_PUSH_CONSTANTS = 32, 2**16, 2**20, 256
_MAX_DYNAMIC = {"uniform_buffer_dynamic": 16, "storage_buffer_dynamic": 8}


@frozen
class _Binding:
    set: Annotated[int, between(0, _MAX_SETS - 1)]
    binding: Annotated[int, between(0, _MAX_BINDING - 1)]
    type: Annotated[str, one_of(DESCRIPTOR_TYPES)]
    count: Annotated[int, between(1, _MAX_DESCRIPTORS - 1)] = 1


@frozen
class _PushConstants:
    size: Annotated[int, between(0, _MAX_PUSH_CONSTANTS)]


@frozen
class _Schema:
    """The keys are those of an ABI file, so that one can serve."""

    descriptors: list[_Binding]
    push_constants: _PushConstants | None = None


def pipeline_layout(
    declared: Sequence[Descriptor], push_constant_size: int, options: CaptureOptions, at: Location
) -> tuple[tuple[Descriptor, ...], int]:
    """The descriptors in order, and the size of the push constants."""
    descriptors = {(each.set, each.binding): each for each in declared}
    if options.layout:
        descriptors, push_constant_size = _read(Path(options.layout), declared, push_constant_size, at)
    for number, binding in options.dynamic:
        found = descriptors.get((number, binding))
        kind = f"{found.type.removesuffix('_dynamic')}_dynamic" if found else ""
        if not found or kind not in _MAX_DYNAMIC:
            raise InputError(f"set {number}, binding {binding} cannot be dynamic: there is no buffer there", at)
        descriptors[number, binding] = evolve(found, type=kind)
    ordered = tuple(descriptors[key] for key in sorted(descriptors))
    _check_limits(ordered, push_constant_size, at)
    return ordered, push_constant_size


def _read(
    path: Path, declared: Sequence[Descriptor], push_constant_size: int, at: Location
) -> tuple[dict[tuple[int, int], Descriptor], int]:
    document = Document.json(TextFile.of(path))
    given = document.read(_Schema)
    indices: dict[tuple[int, int], int] = {}
    for index, item in enumerate(given.descriptors):
        if indices.setdefault((item.set, item.binding), index) != index:
            raise document.error("repeats an earlier binding", "descriptors", index)
    for each in declared:
        if (each.set, each.binding) not in indices:
            raise document.error(f"lacks {each}, which {at.file} declares", "descriptors")
        index = indices[each.set, each.binding]
        kind = given.descriptors[index].type
        is_part = kind == "combined_image_sampler" and each.type in ("sampler", "sampled_image")
        if kind.removesuffix("_dynamic") != each.type and not is_part:
            raise document.error(f"is {kind}, but {at.file} declares a {each.type}", "descriptors", index, "type")
    size = given.push_constants.size if given.push_constants else push_constant_size
    if size < push_constant_size or size % 4:
        cause = f"must be a multiple of 4, and at least the {push_constant_size} bytes that {at.file} declares"
        raise document.error(cause, "push_constants", "size")
    return {key: Descriptor(*astuple(given.descriptors[index])) for key, index in indices.items()}, size


def _check_limits(descriptors: Sequence[Descriptor], push_constant_size: int, at: Location) -> None:
    if push_constant_size > _MAX_PUSH_CONSTANTS:
        cause = f"it has {push_constant_size} bytes of push constants, and RADV allows {_MAX_PUSH_CONSTANTS}"
        raise UnsupportedError(cause, at)
    for each in descriptors:
        if each.set >= _MAX_SETS or each.binding >= _MAX_BINDING or each.count >= _MAX_DESCRIPTORS:
            limits = f"{_MAX_SETS} sets, {_MAX_BINDING} bindings, {_MAX_DESCRIPTORS - 1} descriptors in an array"
            raise UnsupportedError(f"{each} is past the limits: {limits}", at)
    for kind, most in _MAX_DYNAMIC.items():
        if (count := sum(each.count for each in descriptors if each.type == kind)) > most:
            raise UnsupportedError(f"it has {count} descriptors of type {kind}, and RADV allows {most}", at)
