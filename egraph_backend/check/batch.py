"""Checks the compiler on many shaders, in several processes if asked, and goes on after a refusal."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ..api import load_shader, shared_compiler
from ..batch import for_each_file
from ..options import Options
from ..support.errors import BackendError
from .checker import CheckOptions, check_compiler
from .results import CheckResult


def check_files(
    files: Sequence[Path], target: str | None, options: Options, checking: CheckOptions, jobs: int
) -> Iterator[CheckResult | BackendError]:
    """In the order of the files."""
    shared_compiler(options)  # options that are refused stop the whole batch
    return (outcome for _, outcome in for_each_file(partial(_check_file, target, options, checking), files, jobs))


def _check_file(target: str | None, options: Options, checking: CheckOptions, path: Path) -> CheckResult:
    return check_compiler(load_shader(path, target=target), shared_compiler(options), checking)
