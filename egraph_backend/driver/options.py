"""What a user may choose about a capture."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, evolve, field, frozen

from ..nir.log import split_numbered
from ..support.errors import InputError, Location, UnsupportedError
from ..support.files import TextFile
from ..support.schema import Document

SOURCE_SUFFIXES = (".comp", ".glsl", ".vert", ".frag", ".spv")
_GRAPHICS_STAGES = {".vert": "vertex", ".frag": "fragment"}
_OTHER_STAGES = {
    **{".tesc": "tessellation", ".tese": "tessellation", ".geom": "geometry", ".mesh": "mesh", ".task": "task"},
    **dict.fromkeys((".rgen", ".rint", ".rahit", ".rchit", ".rmiss", ".rcall"), "ray"),
}
# Languages that need their own compiler, and its command.
_OTHER_LANGUAGES = {
    ".hlsl": ("HLSL", "dxc -spirv -T cs_6_2 -E main {source} -Fo {spirv}"),
    ".slang": ("Slang", "slangc {source} -target spirv -o {spirv}"),
    ".wgsl": ("WGSL", "naga {source} {spirv}"),
}


@frozen(kw_only=True)
class CaptureOptions:
    spec: Mapping[int, int | float] = field(factory=dict)  # specialization constants; an int is the bits
    wave_size: int | None = None  # RADV's choice, if None
    entry: str | None = None  # needed where a module has several compute shaders
    defines: Sequence[str] = ()  # NAME or NAME=VALUE, for GLSL
    include_folders: Sequence[str | os.PathLike[str]] = ()
    mesa: str | os.PathLike[str] | None = None
    robust_buffer_access: bool = False  # Vulkan's robustBufferAccess and robustBufferAccess2
    dynamic: Sequence[Sequence[int]] = ()  # the set and the binding of each buffer that has a dynamic descriptor
    layout: str | os.PathLike[str] | None = None  # a JSON file with the pipeline layout; else what the shader declares
    # The rest is for a vertex and a fragment shader.
    pair: Sequence[str | os.PathLike[str]] = ()  # the two files, where they do not share a name
    vertex_entry: str | None = None
    fragment_entry: str | None = None
    vertex_formats: Mapping[int, str] = field(factory=dict)  # by location: a VkFormat without its prefix
    color_formats: Mapping[int, str] = field(factory=dict)
    formats_from: str | os.PathLike[str] | None = None  # a launch file, with its draw's vertex buffer and targets
    topology: str | None = None
    samples: int | None = None

    def entry_of(self, stage: str) -> str | None:
        return {"vertex": self.vertex_entry, "fragment": self.fragment_entry}.get(stage) or self.entry


@frozen
class _Settings:
    spec: dict[str, Any] = Factory(dict)
    wave_size: Literal[32, 64] | None = None
    entry: str | None = None
    robust_buffer_access: bool = False
    dynamic: list[list[int]] = Factory(list)
    layout: str | None = None
    vertex_entry: str | None = None
    fragment_entry: str | None = None
    vertex_formats: dict[str, str] = Factory(dict)
    color_formats: dict[str, str] = Factory(dict)
    topology: str | None = None
    samples: int | None = None


def _glsl_name(source: Path) -> Path:
    """NAME.vert, for NAME.vert.spv and NAME.vert.glsl too."""
    return source.with_suffix("") if source.suffix in (".spv", ".glsl") else source


def stage_of(source: Path) -> str:
    return _GRAPHICS_STAGES.get(_glsl_name(source).suffix, "compute")


def shader_name(path: Path) -> str:
    """What its outputs are called: `blur` for blur.comp, `sky.fs` for sky.frag, and `radv.12` for radv.log#12."""
    log, number = split_numbered(path)
    if number:
        return f"{log.stem}.{number}"
    stage = stage_of(path)
    return path.stem if stage == "compute" else f"{_glsl_name(path).stem}.{stage[0]}s"


def pipeline_files(source: Path, options: CaptureOptions) -> dict[str, Path]:
    """By stage. RADV compiles a vertex and a fragment shader together, so each needs the other."""
    refuse_other_sources(source)
    at, own = Location(str(source)), stage_of(source)
    if source.suffix not in SOURCE_SUFFIXES:
        raise InputError("a capture takes GLSL (.comp, .glsl, .vert, .frag) or SPIR-V (.spv)", at)
    if own == "compute":
        return {own: source}
    name, given = _glsl_name(source), {stage_of(Path(each)): Path(each) for each in options.pair}
    tail = source.name.removeprefix(name.name)
    files = {stage: given.get(stage, name.with_suffix(suffix + tail)) for suffix, stage in _GRAPHICS_STAGES.items()}
    for stage, file in files.items():
        if stage != own and source.exists() and not file.exists():
            raise InputError(f"a {own} shader is compiled with its {stage} shader, and there is no {file}", at)
    return files | {own: source}


def with_pair(options: CaptureOptions, inputs: Sequence[Path]) -> CaptureOptions:
    """One vertex and one fragment shader that are named together belong together."""
    is_pair = sorted(map(stage_of, inputs)) == ["fragment", "vertex"]
    return evolve(options, pair=tuple(inputs)) if is_pair else options


def refuse_other_sources(source: Path) -> None:
    if stage := _OTHER_STAGES.get(_glsl_name(source).suffix):
        cause = f"{stage} shaders are not supported, only compute, vertex and fragment shaders"
        raise UnsupportedError(cause, Location(str(source)))
    if source.suffix in _OTHER_LANGUAGES:
        language, command = _OTHER_LANGUAGES[source.suffix]
        command = command.format(source=shlex.quote(str(source)), spirv=shlex.quote(str(source.with_suffix(".spv"))))
        raise UnsupportedError(f"{language} is not read; make SPIR-V of it with `{command}`", Location(str(source)))


def settings_file(source: Path) -> Path | None:
    """NAME.json beside a source, unless it is the ABI file or the statistics that an earlier run left there."""
    path = (source if stage_of(source) == "compute" else _glsl_name(source)).with_suffix(".json")
    if not path.is_file():
        return None
    return None if Document.json(TextFile.of(path)).data.keys() & {"abi", "code_size"} else path


def with_settings(options: CaptureOptions, path: Path, declared: Sequence[int]) -> CaptureOptions:
    """The file fills in what `options` leave open. It may serve several modules, so it may have IDs to spare."""
    document = Document.json(TextFile.of(path))
    given = document.read(_Settings)
    spec = {each: value for each in declared if (value := given.spec.get(str(each))) is not None}
    for each, value in spec.items():
        if not isinstance(value, int | float):
            raise document.error("must be a number", "spec", str(each))
    for index, pair in enumerate(given.dynamic):
        if len(pair) != 2:
            raise document.error("must be a set and a binding, as in [0, 1]", "dynamic", index)
    formats = {}
    for key in ("vertex_formats", "color_formats"):
        for location in getattr(given, key):
            if not (location.isdecimal() and len(location) < 4):
                raise document.error("is not a location", key, location)
        stated = {} if options.formats_from else {int(each): name for each, name in getattr(given, key).items()}
        formats[key] = {**stated, **getattr(options, key)}
    return evolve(
        options,
        vertex_formats=formats["vertex_formats"],
        color_formats=formats["color_formats"],
        vertex_entry=options.vertex_entry or given.vertex_entry,
        fragment_entry=options.fragment_entry or given.fragment_entry,
        topology=options.topology or given.topology,
        samples=options.samples or given.samples,
        spec={**spec, **options.spec},
        wave_size=options.wave_size or given.wave_size,
        entry=options.entry or given.entry,
        robust_buffer_access=options.robust_buffer_access or given.robust_buffer_access,
        dynamic=options.dynamic or given.dynamic,
        layout=options.layout or (given.layout and path.parent / given.layout),
    )
