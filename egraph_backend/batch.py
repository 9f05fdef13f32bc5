"""Compiles many shaders, in several processes if asked, and goes on after a failure."""

import multiprocessing
import os
import signal
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from .compiler import Compiler
from .errors import BackendError, InputError, Location
from .nir.reader import read_shader
from .options import Options
from .results import CompiledProgram


def shader_files(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the .nir files in it."""
    files = []
    for path in paths:
        found = sorted(path.glob("*.nir")) if path.is_dir() else [path]
        if not found:
            raise InputError("there is no .nir file in this folder", Location(str(path)))
        files += found
    return list(dict.fromkeys(files))


def compile_batch(
    paths: Iterable[str | os.PathLike[str]], *, target: str | None = None, options: Options | None = None, jobs: int = 1
) -> Iterator[tuple[Path, CompiledProgram | BackendError]]:
    """Each shader with its program, or with the error that refused it, in order.

    More than one job starts processes, so the main module must be safe to import.
    """
    files = shader_files(map(Path, paths))
    options = options or Options()
    _compiler(options)  # options that are refused stop the whole batch, and proofs reach the cache once
    work = partial(_compile_file, target, options)
    if min(jobs, len(files)) <= 1:
        yield from zip(files, map(work, files), strict=True)
        return
    with multiprocessing.get_context("spawn").Pool(min(jobs, len(files)), _leave_interrupts_to_parent) as pool:
        yield from zip(files, pool.imap(work, files), strict=True)


@cache
def _compiler(options: Options) -> Compiler:
    return Compiler(options)


def _compile_file(target: str | None, options: Options, path: Path) -> CompiledProgram | BackendError:
    try:
        return _compiler(options).compile(read_shader(path, target))
    except BackendError as error:
        return error


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
