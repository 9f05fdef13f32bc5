"""Writes a set of files for each shader of a batch, never over an input and never in part."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import click

from ..errors import BackendError, InputError, InternalError, Location
from ..files import write_atomically
from .main import Status

_Result = TypeVar("_Result")


def refuse_same_names(files: Sequence[Path]) -> None:
    named: dict[str, Path] = {}
    for file in files:
        if str(file) == "-":
            raise click.UsageError("standard input has no name to give to outputs")
        if (other := named.setdefault(file.stem, file)) != file:
            raise InputError(f"its outputs would overwrite those of {other}", Location(str(file)))


def refuse_overwriting(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    taken = set(map(os.path.realpath, inputs))
    for output in outputs:
        if os.path.realpath(output) in taken:
            raise InputError("this output would overwrite an input; choose another folder", Location(str(output)))


def save_each(
    outcomes: Iterable[tuple[Path, _Result | BackendError]],
    count: int,
    folder: Path,
    contents: Callable[[_Result], Mapping[str, bytes | str]],
    verb: str,
) -> Status:
    """`contents` gives the files of a result, by suffix. Failures are reported as they come, and do not stop it."""
    failures = []
    hidden = count == 1 or not sys.stderr.isatty()
    with click.progressbar(outcomes, count, show_pos=True, hidden=hidden, file=sys.stderr) as progress:
        for file, outcome in progress:
            if isinstance(outcome, BackendError):
                click.echo(str(outcome) if hidden else f"\r\033[K{outcome}", err=True)
                failures.append(outcome)
                continue
            files = contents(outcome)
            with _interrupts_deferred():
                for suffix, content in files.items():
                    write_atomically(folder / f"{file.stem}{suffix}", content)
    if count > 1 or not failures:
        click.echo(f"{count - len(failures)} of {count} shaders {verb}", err=True)
    if any(isinstance(each, InternalError) for each in failures):
        return Status.INTERNAL_ERROR
    return Status.BAD_INPUT if failures else Status.DONE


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
