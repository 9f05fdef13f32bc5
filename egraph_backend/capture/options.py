"""What a user may choose about a capture."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import evolve, field, frozen

from ..files import read_text
from ..json_input import Json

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


def settings_file(source: Path) -> Path | None:
    """NAME.json beside a source, unless it is the ABI file or the statistics that an earlier run left there."""
    path = source.with_suffix(".json")
    if not path.is_file():
        return None
    root = Json.parse(read_text(path), str(path))
    return None if "abi" in root or "code_size" in root else path


def with_settings(options: CaptureOptions, path: Path, declared: Sequence[int]) -> CaptureOptions:
    """The file fills in what `options` leave open. It may serve several modules, so it may have IDs to spare."""
    root = Json.parse(read_text(path), str(path))
    listed = root.get("spec", {})
    spec = {each: _number(listed[str(each)]) for each in declared if str(each) in listed}
    return evolve(
        options,
        spec={**spec, **options.spec},
        wave_size=options.wave_size or (root["wave_size"].choice((32, 64)) if "wave_size" in root else None),
        entry=options.entry or (root["entry"].string() if "entry" in root else None),
    )


def _number(item: Json) -> int | float:
    if not isinstance(item.value, int | float):
        raise item.error("must be a number")
    return item.value
