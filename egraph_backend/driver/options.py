"""What a user may choose about a capture."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, evolve, field, frozen

from ..support.errors import Location, UnsupportedError
from ..support.files import TextFile
from ..support.schema import Document

GLSL_SUFFIXES = (".comp", ".glsl")
SOURCE_SUFFIXES = (*GLSL_SUFFIXES, ".spv")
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


@frozen
class _Settings:
    spec: dict[str, Any] = Factory(dict)
    wave_size: Literal[32, 64] | None = None
    entry: str | None = None
    robust_buffer_access: bool = False
    dynamic: list[list[int]] = Factory(list)
    layout: str | None = None


def refuse_other_languages(source: Path) -> None:
    if source.suffix in _OTHER_LANGUAGES:
        language, command = _OTHER_LANGUAGES[source.suffix]
        command = command.format(source=shlex.quote(str(source)), spirv=shlex.quote(str(source.with_suffix(".spv"))))
        raise UnsupportedError(f"{language} is not read; make SPIR-V of it with `{command}`", Location(str(source)))


def settings_file(source: Path) -> Path | None:
    """NAME.json beside a source, unless it is the ABI file or the statistics that an earlier run left there."""
    path = source.with_suffix(".json")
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
    return evolve(
        options,
        spec={**spec, **options.spec},
        wave_size=options.wave_size or given.wave_size,
        entry=options.entry or given.entry,
        robust_buffer_access=options.robust_buffer_access or given.robust_buffer_access,
        dynamic=options.dynamic or given.dynamic,
        layout=options.layout or (given.layout and path.parent / given.layout),
    )
