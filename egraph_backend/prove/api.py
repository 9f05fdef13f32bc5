"""Proves rules: the entry points for the library and the commands."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from attrs import frozen

from ..lang.declarations import Rule
from ..lang.library import Library, shipped_library
from .cache import ProofCache
from .lemmas import LEMMA_FILES, lemma_library
from .prover import Prover
from .results import ProofResult

_worker_tasks: Sequence["_Task"] = ()


@frozen
class ProofOptions:
    timeout: float = 60.0  # in seconds, for each rule
    jobs: int = 1  # more than one starts processes, so the main module must be safe to import
    use_cache: bool = True
    advise: bool = True  # look for warnings, and for guards that would mend a refuted rule
    keep_queries: bool = False
    imagined: tuple[str, ...] = ()  # instructions that every generation is taken to have


_DEFAULTS = ProofOptions()


def prove(*paths: str | os.PathLike[str], options: ProofOptions = _DEFAULTS) -> list[ProofResult]:
    """A result for each rule and fact in the files. With no file, for everything that the compiler ships."""
    return list(prove_files([Path(path) for path in paths], options).results)


def prove_rules(library: Library, rules: Sequence[Rule], options: ProofOptions = _DEFAULTS) -> list[ProofResult]:
    """`library` has the definitions that the rules use."""
    return list(_run([_Task(library, rule, options) for rule in rules], options.jobs))


@frozen
class Batch:
    count: int
    results: Iterator[ProofResult]  # in the order of the files; proofs start when the first is asked for


def prove_files(paths: Sequence[Path], options: ProofOptions, only: Sequence[str] = ()) -> Batch:
    """`only` has patterns for the names of rules or of families."""
    libraries = [library_with(paths)] if paths else [lemma_library(), shipped_library()]
    files = {path.resolve() for path in paths}
    tasks = [
        _Task(library, rule, options)
        for library in libraries
        for rule in library.rules
        if (not paths or Path(rule.at.file).resolve() in files)
        and (not only or any(fnmatchcase(name, each) for name in (rule.name, rule.family) for each in only))
    ]
    return Batch(len(tasks), _run(tasks, options.jobs))


def library_with(paths: Sequence[Path]) -> Library:
    """The shipped library, so that a user's rules may call its helpers, and the files that are not part of it."""
    if all(path.resolve() in LEMMA_FILES for path in paths):
        return lemma_library()
    shipped = shipped_library()
    read = {Path(each.statement.at.file).resolve() for each in (*shipped.rules, *shipped.definitions.values())}
    return shipped.with_files(dict.fromkeys(path for path in paths if path.resolve() not in read))


@frozen(eq=False)
class _Task:
    library: Library
    rule: Rule
    options: ProofOptions

    def run(self) -> ProofResult:
        options = self.options
        cache = ProofCache.of_user() if options.use_cache and not options.keep_queries else None
        return Prover(self.library, options.timeout, cache, options.keep_queries, imagined=options.imagined).decide(self.rule)


def _run(tasks: Sequence[_Task], jobs: int) -> Iterator[ProofResult]:
    if min(jobs, len(tasks)) <= 1:
        yield from (task.run() for task in tasks)
        return
    with multiprocessing.get_context("spawn").Pool(min(jobs, len(tasks)), _start_worker, (tasks,)) as pool:
        yield from pool.imap(_run_in_worker, range(len(tasks)))


def _start_worker(tasks: Sequence[_Task]) -> None:
    global _worker_tasks
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
    _worker_tasks = tasks


def _run_in_worker(index: int) -> ProofResult:
    return _worker_tasks[index].run()
