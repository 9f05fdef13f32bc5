"""What a user may choose about a capture."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, evolve, field, frozen

from ..support.files import TextFile
from ..support.schema import Document

GLSL_SUFFIXES = (".comp", ".glsl")
SOURCE_SUFFIXES = (*GLSL_SUFFIXES, ".spv")


@frozen(kw_only=True)
class CaptureOptions:
    spec: Mapping[int, int | float] = field(factory=dict)  # specialization constants; an int is the bits
    wave_size: int | None = None  # RADV's choice, if None
    entry: str | None = None  # needed where a module has several compute shaders
    defines: Sequence[str] = ()  # NAME or NAME=VALUE, for GLSL
    include_folders: Sequence[str | os.PathLike[str]] = ()
    mesa: str | os.PathLike[str] | None = None


@frozen
class _Settings:
    spec: dict[str, Any] = Factory(dict)
    wave_size: Literal[32, 64] | None = None
    entry: str | None = None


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
    wave_size, entry = options.wave_size or given.wave_size, options.entry or given.entry
    return evolve(options, spec={**spec, **options.spec}, wave_size=wave_size, entry=entry)
