"""Checks the compiler on many shaders, in several processes if asked, and goes on after a refusal."""

import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from ..compiler import Compiler
from ..errors import BackendError, InputError, Location
from ..nir.reader import read_shader
from ..options import Options
from .checker import CheckOptions, check_compiler
from .results import CheckResult

_compiler = cache(Compiler)


def check_files(
    files: Sequence[Path], target: str | None, options: Options, checking: CheckOptions, jobs: int
) -> Iterator[CheckResult | BackendError]:
    """In the order of the files."""
    _compiler(options)  # options that are refused stop the whole batch
    work = partial(_check_file, target, options, checking)
    if min(jobs, len(files)) <= 1:
        yield from map(work, files)
        return
    leave_interrupts_to_parent = signal.signal, (signal.SIGINT, signal.SIG_IGN)
    with multiprocessing.get_context("spawn").Pool(min(jobs, len(files)), *leave_interrupts_to_parent) as pool:
        yield from pool.imap(work, files)


def _check_file(target: str | None, options: Options, checking: CheckOptions, path: Path) -> CheckResult | BackendError:
    try:
        return check_compiler(read_shader(path, target), _compiler(options), checking)
    except BackendError as error:
        return error if error.location else InputError(error.cause, Location(str(path)))
