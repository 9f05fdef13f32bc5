"""The fixed-function state of a capture: what the shaders' interfaces suggest, or what the user gives."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from attrs import Factory, frozen

from ..support.errors import InputError, Location, suggestion
from ..support.files import TextFile
from ..support.schema import Document, between
from .formats import VK_FORMATS, format_size, numeric_type, plain_format
from .messages import TOPOLOGIES, Attribute, GraphicsState
from .options import CaptureOptions
from .varyings import Varying

_MAX_ATTRIBUTES, _MAX_TARGETS, _MAX_STRIDE = 32, 8, 2048  # radv_physical_device.c
_SAMPLE_COUNTS = (1, 2, 4, 8)


@frozen
class _Target:
    format: str


@frozen
class _Attribute:
    location: Annotated[int, between(0, _MAX_ATTRIBUTES - 1)]
    format: str
    offset: Annotated[int, between(0, _MAX_STRIDE - 1)]


@frozen
class _VertexBuffer:
    stride: Annotated[int, between(0, _MAX_STRIDE)] = 0
    attributes: list[_Attribute] = Factory(list)


@frozen
class _Draw:
    targets: list[_Target] = Factory(list)
    vertex_buffer: _VertexBuffer = _VertexBuffer()


@frozen
class _Launch:
    draw: _Draw


def check_locations(formats: Mapping[int, str], varyings: Sequence[Varying], at: Location) -> None:
    if spare := formats.keys() - {each.location for each in varyings}:
        raise InputError(f"a format is given for location {min(spare)}, but it has nothing there", at)


def graphics_state(
    inputs: Sequence[Varying], outputs: Sequence[Varying], options: CaptureOptions, vertex: Location, fragment: Location
) -> GraphicsState:
    """By default attributes are interleaved at full width, float targets have 16 bits a channel, and others 32."""
    attributes, colors = _by_location(inputs, _MAX_ATTRIBUTES, vertex), _by_location(outputs, _MAX_TARGETS, fragment)
    if options.formats_from:
        draw = Document.json(TextFile.of(options.formats_from)).read(_Launch).draw
        listed = [Attribute(each.location, each.format, each.offset) for each in draw.vertex_buffer.attributes]
        stride = draw.vertex_buffer.stride
        targets = dict(enumerate(each.format for each in draw.targets[:_MAX_TARGETS]))
        if options.vertex_formats or options.color_formats:
            raise InputError("the formats come either from a launch file or from flags, not from both", fragment)
        if missing := attributes.keys() - {each.location for each in listed}:
            cause = f"{options.formats_from} has no attribute for its input at location {min(missing)}"
            raise InputError(cause, vertex)
    else:
        listed, stride = _interleaved(attributes, options.vertex_formats, vertex)
        targets = {at: options.color_formats.get(at) or _default_target(each.kind) for at, each in colors.items()}
    for attribute in listed:
        _check_format(attribute.format, attributes.get(attribute.location), "input", vertex)
    for location, name in targets.items():
        _check_format(name, colors.get(location), "output", fragment)
    topology, samples = options.topology or "triangle_list", options.samples or 1
    if topology not in TOPOLOGIES:
        raise InputError(f"the topology must be one of {', '.join(TOPOLOGIES)}, not {topology[:40]!r}", vertex)
    if samples not in _SAMPLE_COUNTS:
        raise InputError(f"a pixel has 1, 2, 4 or 8 samples, not {samples}", fragment)
    dual_source = any(each.is_second_source for each in outputs)
    return GraphicsState(tuple(listed), stride, targets, topology, samples, dual_source)


def _default_target(kind: str) -> str:
    return plain_format(kind, 16 if kind == "SFLOAT" else 32, 4)


def _by_location(varyings: Sequence[Varying], limit: int, at: Location) -> dict[int, Varying]:
    """Variables that share a location count as one. A 64-bit attribute's second location has none."""
    found = {}
    for each in sorted(varyings, key=lambda each: (each.location, each.component + each.words)):
        if each.location >= limit:
            raise InputError(f"it uses location {each.location}, and RADV has 0 to {limit - 1}", at)
        if not each.is_continuation:
            found[each.location] = each
    return found


def _interleaved(
    inputs: Mapping[int, Varying], formats: Mapping[int, str], at: Location
) -> tuple[list[Attribute], int]:
    attributes, stride = [], 0
    for location, each in inputs.items():
        bits = max(each.bits, 32)
        name = formats.get(location) or plain_format(each.kind, bits, each.component * 32 // bits + each.length)
        _check_format(name, each, "input", at)
        attributes.append(Attribute(location, name, stride))
        stride += (format_size(name) + 3) // 4 * 4
    return attributes, stride


def _check_format(name: str, varying: Varying | None, side: str, at: Location) -> None:
    if name not in VK_FORMATS:
        raise InputError(
            f"{name[:40]!r} is not a format of VkFormat, as in R8G8B8A8_UNORM{suggestion(name, VK_FORMATS)}", at
        )
    if varying and (numeric_type(name), name.startswith("R64")) != (varying.kind, varying.bits == 64):
        raise InputError(f"its {side} at location {varying.location} is {varying}, which {name} is not", at)
