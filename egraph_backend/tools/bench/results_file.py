"""The results file while a run adds to it.

A row is appended as soon as it is known, so a kill loses only what was being compiled. The index of what is done is a
temporary SQLite database, which is on disk.
"""

import fcntl
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from ...support.errors import InputError, Location
from ...support.files import decode_text, file_errors
from ...support.tables import printable
from .rows import HEADER, KEY, Row, RowStatus, line_of, read_rows


class ResultsFile:
    def __init__(self, path: Path, file: BinaryIO, index: sqlite3.Connection) -> None:
        self._path, self._file, self._index = path, file, index
        index.execute(
            "CREATE TABLE rows (shader, target, configuration, status, input_hash, settings_hash, compiler, line, "
            "PRIMARY KEY (shader, target, configuration))"
        )

    def load(self) -> None:
        """Only a file as a run left it: adding to any other could spoil it."""
        self._file.seek(0)
        if not HEADER.encode().startswith(self._file.readline()):
            cause = "this is not a results file as `egb bench` wrote it; give --fresh to replace it, or another --out"
            raise InputError(cause, Location(str(self._path)))
        self._file.seek(0)
        whole = sum(len(line) for line in self._file if line.endswith(b"\n"))
        self._file.truncate(whole)  # a kill may have cut the last line short
        if not whole:
            self._append(HEADER)
        self._file.seek(0)
        for row in read_rows((decode_text(line, str(self._path)) for line in self._file), str(self._path)):
            self._remember(row)

    def require_same(self, compiler: str, settings_hashes: dict[str, str]) -> None:
        """Rows of two compilers, or of two meanings of one name, would be taken for one experiment."""
        hashes = {printable(name): each for name, each in settings_hashes.items()}
        for name, made_with, made_by in self._index.execute(
            "SELECT DISTINCT configuration, settings_hash, compiler FROM rows"
        ):
            if made_by != compiler or hashes.get(name, made_with) != made_with:
                what = f"another compiler ({made_by})" if made_by != compiler else f"other settings for `{name}`"
                cause = f"it has rows made with {what}; give --fresh to replace them, or another --out"
                raise InputError(cause, Location(str(self._path)))

    def status(self, key: tuple[str, str, str], input_hash: str) -> RowStatus | None:
        """None if there is no row for the shader as it is now."""
        query = "SELECT status FROM rows WHERE shader = ? AND target = ? AND configuration = ? AND input_hash = ?"
        found = self._index.execute(query, (*map(printable, key), input_hash)).fetchone()
        return RowStatus(found[0]) if found else None

    def add(self, rows: list[Row]) -> list[Row]:
        self._append("".join(map(line_of, rows)))
        for row in rows:
            self._remember(row)
        return rows

    def outcomes(self) -> Counter[str]:
        return Counter(dict(self._index.execute("SELECT status, count(*) FROM rows GROUP BY status")))

    def sort(self, order: list[str]) -> None:
        """Sorts the file by shader, and keeps only the last row for each key. `order` has the configurations."""
        self._index.create_function("place", 1, lambda name: order.index(name) if name in order else -1)
        query = "SELECT line FROM rows ORDER BY target, shader, place(configuration), configuration"
        draft = self._path.with_name(f".{self._path.name}.tmp")
        with file_errors("write", self._path), draft.open("wb") as file:
            file.write(HEADER.encode())
            file.writelines(line.encode() for (line,) in self._index.execute(query))
            file.flush()
            os.fsync(file.fileno())
            draft.replace(self._path)

    def _append(self, text: str) -> None:
        with file_errors("write", self._path):
            self._file.write(text.encode())
            self._file.flush()
            os.fsync(self._file.fileno())

    def _remember(self, row: Row) -> None:
        names = (*KEY, "status", "input_hash", "settings_hash", "compiler")
        cells = [printable(str(row.get(name, ""))) for name in names]
        self._index.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*cells, line_of(row)))


@contextmanager
def open_results(path: Path, *, fresh: bool) -> Iterator[ResultsFile]:
    path = path.resolve() if path.is_symlink() else path
    if path.exists() and not path.is_file():
        raise InputError("the results need a plain file", Location(str(path)))
    with file_errors("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b")
    with file, closing(sqlite3.connect("")) as index:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("another run is writing to this file", Location(str(path))) from None
        if fresh:
            file.truncate(0)
        results = ResultsFile(path, file, index)
        results.load()
        yield results
