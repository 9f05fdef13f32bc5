"""Reading users' files, writing outputs whole or not at all, and finding the shipped data."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from attrs import field, frozen

from .errors import InputError, Location

_PACKAGE = Path(__file__).parents[1]
# A wheel has rules/, target/ and verify/ inside the package; a checkout has them beside it.
DATA = _PACKAGE if (_PACKAGE / "rules").is_dir() else _PACKAGE.parent


@contextmanager
def file_errors(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {verb} it: {error.strerror}", Location(str(path))) from None


def read_bytes(path: Path) -> bytes:
    with file_errors("read", path):
        return path.read_bytes()


def decode_text(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("this is not UTF-8 text; save the file as UTF-8", Location(name, line)) from None


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), str(path))


@frozen
class TextFile:
    """A file as it was when it was read."""

    name: str
    text: str = field(repr=False)

    @staticmethod
    def of(path: "str | os.PathLike[str] | TextFile") -> "TextFile":
        return path if isinstance(path, TextFile) else TextFile(os.fspath(path), read_text(Path(path)))


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    taken = {os.path.realpath(each) for each in inputs if each}
    for output in outputs:
        if output and os.path.realpath(output) in taken:
            raise InputError("this output would overwrite an input; choose another place", Location(str(output)))


def write_atomically(path: Path, content: bytes | str) -> None:
    with open_atomically(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """Readers of `path` see its old content or all of the new one, even after a kill."""
    draft = path.parent / f".{os.urandom(16).hex()}.tmp"
    with file_errors("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
                yield stream
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
