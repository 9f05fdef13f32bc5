"""Finds the shaders in a log of RADV_DEBUG=shaders, without holding it in memory.

For each shader RADV prints the NIR, ACO's IR after register allocation, and the disassembly. It holds a lock
meanwhile, so shaders do not interleave; the application's own messages may come anywhere.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..support.errors import InputError, Location
from ..support.files import file_errors
from ..support.tables import counted
from .stages import BY_MESA_NAME, Stage

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # in a log that was saved from a terminal
_START = re.compile(r"\s*shader:\s*(MESA_SHADER_\w+)")
_ACO_START = re.compile(r"^After RA:", re.MULTILINE)
_LISTING_START = re.compile(r"^disasm:", re.MULTILINE)
_OF_LISTING = re.compile(rb"BB\d+|/\* |\[\d{6}\] |\s.*; [0-9a-f]{8}|\s+\(then repeated")
_MOST_OTHER_LINES = 1000  # in a row, inside a listing
_NUMBERED = re.compile(r"(.+)#([1-9]\d{0,8})")


class LogPart(NamedTuple):
    """All that a log says about one shader."""

    mesa_stage: str
    line: int
    start: int  # in bytes
    end: int

    @property
    def stage(self) -> Stage | None:
        return BY_MESA_NAME.get(self.mesa_stage)


class ShaderTexts(NamedTuple):
    nir: str
    aco_ir: str
    listing: str


def plain_text(text: str) -> str:
    text = _COLOUR.sub("", text).removeprefix("\ufeff").replace("\xa0", " ")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_texts(text: str) -> ShaderTexts:
    """A stage that is merged into the next has no part of ACO's."""
    aco = found.start() if (found := _ACO_START.search(text)) else len(text)
    listing = found.start() if (found := _LISTING_START.search(text, aco)) else len(text)
    return ShaderTexts(text[:aco], text[aco:listing], text[listing:])


def log_parts(path: Path) -> Sequence[LogPart]:
    """In the order of their numbers: compute shaders, then vertex and fragment shaders, then the rest."""
    with file_errors("read", path):
        status = path.stat()
        return _cached_parts(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1)
def _cached_parts(path: Path, _size: int, _time: int) -> Sequence[LogPart]:
    with path.open("rb") as stream:
        return sorted(_scan(stream), key=lambda each: (each.stage is None, each.stage is not Stage.COMPUTE))


def _scan(stream: BinaryIO) -> Iterator[LogPart]:
    part, position, end, others = None, 0, 0, None  # `others` counts the lines since the last of a listing
    for number, line in enumerate(stream, start=1):
        if b"MESA_SHADER_" in line and (found := _START.match(plain_text(line.decode(errors="replace")))):
            if part:
                yield part._replace(end=end)
            part, others = LogPart(found[1], number, position, 0), None
        elif line.startswith(b"disasm:") and others is None:
            others = 0
        elif others is not None:
            others = 0 if others < _MOST_OTHER_LINES and _OF_LISTING.match(line) else others + 1
        position += len(line)
        end = end if others else position
    if part:
        yield part._replace(end=end)


def read_part(path: Path, part: LogPart) -> str:
    """An application may print anything, in any encoding."""
    with file_errors("read", path), path.open("rb") as stream:
        stream.seek(part.start)
        return plain_text(stream.read(part.end - part.start).decode(errors="replace")) + "\n"


def chosen_index(shaders: Sequence[tuple[Stage, int]], index: int | None, file: str) -> int:
    """Counting from 0, given each one's stage and line. A log's only compute shader needs no `index`."""
    compute = sum(stage is Stage.COMPUTE for stage, _ in shaders)
    if index in range(1, len(shaders) + 1) or (index is None and 1 in (compute, len(shaders))):
        return (index or 1) - 1
    starts = ", ".join(str(line) for _, line in shaders[:8]) + (", ..." if shaders[8:] else "")
    cause = f"this has {counted(len(shaders), 'compute shader' if compute == len(shaders) else 'shader')}"
    cause += f", at line {starts}; pick one with --index N, from 1 to {len(shaders)}"
    raise InputError(cause, Location(file, shaders[-1][1]))


def numbered_path(log: Path, index: int) -> Path:
    """A name for one shader of a log, as in `radv.log#12`."""
    return log.with_name(f"{log.name}#{index}")


def split_numbered(path: Path) -> tuple[Path, int | None]:
    found = _NUMBERED.fullmatch(path.name)
    return (path.with_name(found[1]), int(found[2])) if found and not path.exists() else (path, None)
