"""Compiles many shaders, in several processes if asked, and goes on after a failure."""

import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from .api import compile_shader, shared_compiler
from .asm.compiled_program import CompiledProgram
from .driver.options import SOURCE_SUFFIXES, CaptureOptions
from .machine.chips import find_chip
from .nir.log import log_parts, numbered_path
from .nir.reader import abi_path
from .options import Options
from .support.errors import BackendError, InputError, InternalError, Location
from .support.processes import WorkerDied, map_in_processes

_Result = TypeVar("_Result")
_Name = str | os.PathLike[str]
_NIR = (".nir",)
SOURCE_KINDS = ((".spv",), (".comp", ".vert", ".frag"))


def compile_batch(
    paths: _Name | Iterable[_Name],
    target: str | None = None,
    *,
    options: Options | None = None,
    capture: CaptureOptions | None = None,
    jobs: int = 1,
) -> Iterator[tuple[Path, CompiledProgram | BackendError]]:
    """Each shader with its program, or with the error that stopped it, in order. A folder stands for its shaders."""
    files = shader_files(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
    # What would stop every shader is raised here, and the proofs of a user's rules reach the cache once.
    if target is not None:
        find_chip(target)
    shared_compiler(options or Options())
    return for_each_file(partial(compile_shader, target=target, options=options, capture=capture), files, jobs)


def shader_files(paths: Iterable[Path], kinds: Sequence[Sequence[str]] = (_NIR, *SOURCE_KINDS)) -> list[Path]:
    """A folder stands for its files of the first of the kinds that any is: the others are their sources. A log
    stands for its compute, vertex and fragment shaders."""
    files = []
    for path in paths:
        of_each = (sorted(file for suffix in kind for file in path.glob(f"*{suffix}")) for kind in kinds)
        found = next(filter(None, of_each), None) if path.is_dir() else _logged_shaders(path) or [path]
        if not found:
            suffixes = " or ".join(suffix for kind in kinds for suffix in kind)
            raise InputError(f"there is no {suffixes} file in this folder", Location(str(path)))
        files += found
    return list(dict.fromkeys(files))


def _logged_shaders(path: Path) -> list[Path]:
    """Nothing unless the file is a log with several shaders and no ABI file."""
    if path.suffix in SOURCE_SUFFIXES or not os.path.isfile(path) or os.path.exists(abi_path(path)):
        return []
    parts = log_parts(path)
    count = sum(each.stage is not None for each in parts)
    return [numbered_path(path, index + 1) for index in range(count)] if count > 1 else []


def for_each_file(
    work: Callable[[Path], _Result], files: Sequence[Path], jobs: int
) -> Iterator[tuple[Path, _Result | BackendError]]:
    """Whatever goes wrong with one file is that file's result."""
    with closing(map_in_processes(partial(_attempt, work), files, jobs)) as outcomes:
        for file, outcome in zip(files, outcomes, strict=True):
            yield file, InternalError(str(outcome), Location(str(file))) if isinstance(outcome, WorkerDied) else outcome


def _attempt(work: Callable[[Path], _Result], file: Path) -> _Result | BackendError:
    try:
        return work(file)
    except BackendError as error:
        return type(error)(error.cause, error.location or Location(str(file)))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in egglog is no Exception
        internal = InternalError(f"internal error, which is a bug in egb: {describe_bug(error)}", Location(str(file)))
        internal.add_note(traceback.format_exc())
        return internal


def describe_bug(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {error}".removesuffix(": ")
