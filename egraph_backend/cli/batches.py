"""Goes through the outcomes of a batch for a command that reports on all of them together."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import click
from attrs import define, field

from ..errors import BackendError, InternalError
from .main import Status

_Result = TypeVar("_Result")


@define
class Failures:
    errors: list[BackendError] = field(factory=list)

    def skipped(
        self, outcomes: Iterable[tuple[Path, _Result | BackendError]], count: int
    ) -> Iterator[tuple[Path, _Result]]:
        """The results. Failures are reported as they come, and do not stop it."""
        hidden = count == 1 or not sys.stderr.isatty()
        with click.progressbar(outcomes, count, show_pos=True, hidden=hidden, file=sys.stderr) as progress:
            for file, outcome in progress:
                if isinstance(outcome, BackendError):
                    click.echo(str(outcome) if hidden else f"\r\033[K{outcome}", err=True)
                    self.errors.append(outcome)
                else:
                    yield file, outcome

    @property
    def status(self) -> Status:
        if any(isinstance(each, InternalError) for each in self.errors):
            return Status.INTERNAL_ERROR
        return Status.BAD_INPUT if self.errors else Status.DONE
