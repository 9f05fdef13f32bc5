"""What commands put out: JSON, the failures of a batch, and files, never over an input and never in part."""

import json
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import click

from ..driver.options import shader_name
from ..support.errors import BackendError, InputError, InternalError, Location
from ..support.files import write_atomically
from ..support.progress import say, with_progress
from .main import Status

_Result = TypeVar("_Result")


class Failures(list[BackendError]):
    def successes(
        self, outcomes: Iterable[tuple[Path, _Result | BackendError]], count: int
    ) -> Iterator[tuple[Path, _Result]]:
        """The results of a batch. Failures are reported as they come, and do not stop it."""
        for file, outcome in with_progress(outcomes, count):
            if isinstance(outcome, BackendError):
                say(outcome)
                self.append(outcome)
            else:
                yield file, outcome

    @property
    def status(self) -> Status:
        if any(isinstance(each, InternalError) for each in self):
            return Status.INTERNAL_ERROR
        return Status.BAD_INPUT if self else Status.DONE


def json_text(data: object) -> str:
    return json.dumps(data, indent=1)


def require_suffix(output: Path | None, *suffixes: str) -> None:
    if output and output.suffix not in suffixes:
        raise InputError(f"an output's name must end in {' or '.join(suffixes)}", Location(str(output)))


def refuse_same_names(files: Sequence[Path]) -> None:
    named: dict[str, Path] = {}
    for file in files:
        if str(file) == "-":
            raise click.UsageError("standard input has no name to give to outputs")
        if (other := named.setdefault(shader_name(file), file)) != file:
            raise InputError(f"its outputs would overwrite those of {other}", Location(str(file)))


def save_each(
    outcomes: Iterable[tuple[Path, _Result | BackendError]],
    count: int,
    folder: Path,
    contents: Callable[[_Result], Mapping[str, bytes | str]],
    done: str,
    name: Callable[[Path], str] = shader_name,
) -> Status:
    """`contents` gives the files of a result, by suffix. `done` is as in "shaders compiled"."""
    failures = Failures()
    for file, result in failures.successes(outcomes, count):
        files = contents(result)
        with _interrupts_deferred():
            for suffix, content in files.items():
                write_atomically(folder / f"{name(file)}{suffix}", content)
    if count > 1 or not failures:
        say(f"{count - len(failures)} of {count} {done}")
    return failures.status


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """So that Ctrl-C cannot leave a shader's new assembly beside its old code."""
    caught = []
    previous = signal.signal(signal.SIGINT, lambda *_: caught.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if caught:
        signal.raise_signal(signal.SIGINT)
