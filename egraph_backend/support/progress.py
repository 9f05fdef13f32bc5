"""A progress bar on standard error, where that is a terminal."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click

_T = TypeVar("_T")
_SECONDS_BETWEEN_LOG_LINES = 15


def with_progress(items: Iterable[_T], total: int, *, hidden: bool = False, logged: bool = False) -> Iterator[_T]:
    """With `logged`, what is not a terminal gets a line now and then."""
    shown, hidden = time.monotonic(), hidden or total == 1 or not sys.stderr.isatty()
    with click.progressbar(length=total, show_pos=True, hidden=hidden, file=sys.stderr) as bar:
        for item in items:
            yield item
            bar.update(1)
            if logged and not sys.stderr.isatty() and time.monotonic() - shown >= _SECONDS_BETWEEN_LOG_LINES:
                shown, (minutes, seconds) = time.monotonic(), divmod(round(bar.eta), 60)
                say(f"{bar.pos} of {total}, about {minutes}:{seconds:02} to go")


def say(message: object) -> None:
    """On standard error, in place of any bar. That comes back below it."""
    click.echo(f"\r\033[K{message}" if sys.stderr.isatty() else str(message), err=True)
