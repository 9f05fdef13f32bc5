"""From source files and a user's choices to the pipeline that RADV is asked for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from attrs import evolve, frozen

from ..support.errors import InputError, Location
from ..support.files import read_bytes
from .glsl import compile_glsl
from .graphics import check_locations, graphics_state
from .layout import pipeline_layout
from .messages import Descriptor, Request, StageCode
from .options import CaptureOptions, pipeline_files, settings_file, with_settings
from .spirv import MALFORMED, Module, extent
from .varyings import check_interfaces, interface


@frozen
class Source:
    path: Path
    module: Module
    spec: Mapping[int, int | float]
    push_constants: Sequence[tuple[int, int]]  # the offset and the size of each member


def pipeline_request(path: Path, flags: CaptureOptions) -> tuple[Request, dict[str, Source]]:
    """The pipeline that a source file is part of, and the source of each of its stages."""
    files, at = pipeline_files(path, flags), Location(str(path))
    modules = {stage: _module(file, stage, flags) for stage, file in files.items()}
    declared = {each for module in modules.values() for each in module.spec_types()}
    settings = settings_file(files.get("fragment", path))
    options = with_settings(flags, settings, sorted(declared)) if settings else flags
    stages, sources, descriptors = [], {}, list[Descriptor]()
    for stage, module in modules.items():
        with _well_formed(module.at):
            # The stages share the IDs. One that neither has is for the first to refuse.
            spec = {
                key: each for key, each in options.spec.items() if key in module.spec_types() or key not in declared
            }
            constants = module.specialize(spec)
            stages.append(StageCode(stage, module.data, module.entry(options.entry_of(stage), stage), constants))
            sources[stage] = Source(files[stage], module, options.spec, module.push_constants())
            descriptors += module.descriptors()
    size = max((extent(list(each.push_constants)) + 3) // 4 * 4 for each in sources.values())
    layout = pipeline_layout(_merged(descriptors, at), size, options, at)
    request = Request(tuple(stages), *layout, options.wave_size, options.robust_buffer_access)
    if "compute" in modules:
        return request, sources
    (vertex, fragment), (vertex_code, fragment_code) = modules.values(), stages
    with _well_formed(vertex.at):
        attributes, outputs = interface(vertex, vertex_code)
    with _well_formed(fragment.at):
        inputs, colors = interface(fragment, fragment_code)
    check_interfaces(outputs, inputs, vertex.at, fragment.at)
    check_locations(flags.vertex_formats, attributes, vertex.at)
    check_locations(flags.color_formats, colors, fragment.at)
    return evolve(request, graphics=graphics_state(attributes, colors, options, vertex.at, fragment.at)), sources


def _module(file: Path, stage: str, options: CaptureOptions) -> Module:
    spirv, at = read_bytes(file) if file.suffix == ".spv" else compile_glsl(file, options, stage), Location(str(file))
    with _well_formed(at):
        return Module(spirv, at)


@contextmanager
def _well_formed(at: Location) -> Iterator[None]:
    try:
        yield
    except MALFORMED:
        raise InputError("the SPIR-V's declarations are malformed; spirv-val can say how", at) from None


def _merged(descriptors: Sequence[Descriptor], at: Location) -> list[Descriptor]:
    merged: dict[tuple[int, int], Descriptor] = {}
    for each in descriptors:
        other = merged.setdefault((each.set, each.binding), each)
        if other.type != each.type:
            raise InputError(
                f"{each} is a {other.type} in the vertex shader, but a {each.type} in the fragment shader", at
            )
        merged[each.set, each.binding] = evolve(each, count=max(each.count, other.count))
    return list(merged.values())
