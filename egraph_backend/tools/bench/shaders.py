"""Finds the shaders of an experiment, one at a time, so that a database of any size takes no memory."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from attrs import frozen

from ...machine.chips import TARGET_NAMES
from ...nir.reader import abi_path
from ...support.errors import InputError, Location
from ...support.files import TextFile, file_errors, read_bytes
from ...support.schema import Document


@frozen
class Sample:
    """It goes by names, so every target and every run gets the same shaders."""

    one_in: int = 1
    exclude: Sequence[str] = ()  # patterns for names
    max_lines: int | None = None
    include: Sequence[str] = ()  # patterns, of which a name must match one

    def has(self, name: str, path: Path) -> bool:
        if self.include and not any(fnmatchcase(name, each) for each in self.include):
            return False
        if zlib.crc32(os.fsencode(name)) % self.one_in or any(fnmatchcase(name, each) for each in self.exclude):
            return False
        return self.max_lines is None or read_bytes(path).count(b"\n") <= self.max_lines


def named_shaders(inputs: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """A shader is named by its path below its input, without the suffix and without folders that name a target."""
    for root in inputs:
        if not root.exists():
            raise InputError("there is no such file or folder", Location(str(root)))
        for path in _below(root) if root.is_dir() else [root]:
            folders = path.relative_to(root).parts[:-1]
            yield "/".join([*(each for each in folders if each.lower() not in TARGET_NAMES), path.stem]), path


def _below(folder: Path) -> Iterator[Path]:
    """In no particular order."""
    with file_errors("read", folder), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _below(Path(entry.path))
            elif entry.name.endswith(".nir"):
                yield Path(entry.path)


def targets_of(shader: Path, wanted: Sequence[str]) -> Sequence[str]:
    """A shader with an ABI file is for that file's target alone. "" leaves it to the reader to say what is wrong."""
    with suppress(InputError):
        named = Document.json(TextFile.of(abi_path(shader))).data.get("target")
        if stated := TARGET_NAMES.get(str(named).lower()):
            return [stated] if stated in wanted or not wanted else []
    return wanted or [""]
