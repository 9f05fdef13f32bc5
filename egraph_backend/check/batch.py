"""Checks the compiler on many shaders, in several processes if asked, and goes on after a refusal."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from attrs import evolve

from ..api import load_shader, shared_compiler
from ..batch import for_each_file
from ..driver.options import CaptureOptions
from ..nir.log import split_numbered
from ..options import Options
from ..support.errors import BackendError
from .checker import CheckOptions, check_compiler
from .results import CheckResult


def check_files(
    files: Sequence[Path],
    target: str | None,
    options: Options,
    checking: CheckOptions,
    jobs: int,
    capture: CaptureOptions | None = None,
) -> Iterator[CheckResult | BackendError]:
    """In the order of the files."""
    shared_compiler(options)  # options that are refused stop the whole batch
    check = partial(_check_file, target, options, checking, capture)
    return (outcome for _, outcome in for_each_file(check, files, jobs))


def _check_file(
    target: str | None, options: Options, checking: CheckOptions, capture: CaptureOptions | None, path: Path
) -> CheckResult:
    result = check_compiler(load_shader(path, target=target, capture=capture), shared_compiler(options), checking)
    return evolve(result, name=str(path)) if split_numbered(path)[1] else result
