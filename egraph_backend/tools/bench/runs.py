"""Compiles each shader under each configuration, and records the results as they come."""

import sqlite3
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from os import fsdecode, fsencode
from pathlib import Path

from attrs import evolve, frozen

from ...nir.reader import abi_path
from ...pipeline import Compiler
from ...support.errors import InputError, Location
from ...support.files import read_bytes
from .executors import Executor
from .jobs import Job
from .provenance import compiler_version, settings
from .results_file import ResultsFile
from .rows import Row, RowStatus
from .shaders import Sample, named_shaders, targets_of
from .sweep import Configuration, Sweep

_JOBS_PER_SLOT = 2  # in flight: one that runs, and one that is ready
_POLL_SECONDS = 5


@frozen
class Plan:
    """The shaders are in a temporary SQLite database, which is on disk."""

    configurations: Sequence[Configuration]
    _shaders: sqlite3.Connection

    @property
    def rows(self) -> int:
        (shaders,) = self._shaders.execute("SELECT count(*) FROM shaders").fetchone()
        return int(shaders) * len(self.configurations)

    def shaders(self) -> Iterator[tuple[str, str, Path]]:
        for name, target, path in self._shaders.execute("SELECT name, target, path FROM shaders ORDER BY target, name"):
            yield fsdecode(name), target, Path(fsdecode(path))


@contextmanager
def planned(inputs: Sequence[Path], sweep: Sweep, sample: Sample) -> Iterator[Plan]:
    """Refuses a bad configuration or an unproved rule before any shader is compiled."""
    for configuration in sweep.configurations:
        Compiler(configuration.options)
    with closing(sqlite3.connect("")) as index:
        index.execute("CREATE TABLE shaders (name, target, path, PRIMARY KEY (target, name))")
        for name, path in named_shaders(inputs):
            for target in targets_of(path, sweep.targets) if sample.has(name, path) else ():
                key = fsencode(name), target
                index.execute("INSERT OR IGNORE INTO shaders VALUES (?, ?, ?)", (*key, fsencode(path)))
                (first,) = index.execute("SELECT path FROM shaders WHERE name = ? AND target = ?", key).fetchone()
                if first != fsencode(path) and Path(fsdecode(first)).resolve() != path.resolve():
                    cause = f"it has the name and target of {fsdecode(first)}; give a folder that holds both"
                    raise InputError(cause, Location(str(path)))
        if not (plan := Plan(sweep.configurations, index)).rows:
            which = " that is in the sample and for these targets" if sweep.targets or sample != Sample() else ""
            raise InputError(f"there is no .nir file there{which}")
        yield plan


def run(plan: Plan, results: ResultsFile, executor: Executor, *, timeout: float, retry: bool) -> Iterator[Row | None]:
    """Gives each new row once it is in the file, and None for each that was there already."""
    hashes = {each.name: str(settings(each.options)["settings_hash"]) for each in plan.configurations}
    results.require_same(compiler_version(), hashes)
    running: dict[Future[list[Row]], Job] = {}

    def finished() -> Iterator[Row]:
        for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
            job = running.pop(future)
            try:
                rows = future.result()
            except executor.job_errors as error:
                rows = _all(job, RowStatus.CRASHED, str(error))
            yield from results.add(rows)

    configurations = _sharing_saturations(plan.configurations)
    for name, target, path in plan.shaders():
        job, unreadable = _job(Job(name, target, str(path), b"", None, configurations, timeout, compiler_version()))
        input_hash = job.input_hash
        statuses = [results.status((name, target, each.name), input_hash) for each in configurations]
        kept = [status is RowStatus.OK or (status is not None and not retry) for status in statuses]
        job = evolve(job, configurations=[each for each, done in zip(configurations, kept, strict=True) if not done])
        yield from [None] * sum(kept)
        if unreadable:
            yield from results.add(_all(job, RowStatus.REFUSED, unreadable))
        elif job.configurations:
            running[executor.submit(job)] = job
            while len(running) >= _JOBS_PER_SLOT * max(executor.slots(), 1):
                yield from finished()
    while running:
        yield from finished()
    results.sort([each.name for each in plan.configurations])


def _sharing_saturations(configurations: Sequence[Configuration]) -> list[Configuration]:
    groups: dict[Hashable, list[Configuration]] = {}
    for each in configurations:
        groups.setdefault(each.options.saturation, []).append(each)
    return [each for group in groups.values() for each in group]


def _job(empty: Job) -> tuple[Job, str]:
    """With its files, or else with the reason why they cannot be read."""
    path = Path(empty.file)
    try:
        abi = read_bytes(abi_path(path)) if abi_path(path).exists() else None
        return evolve(empty, nir=read_bytes(path), abi=abi), ""
    except InputError as error:
        return empty, str(error)


def _all(job: Job, status: RowStatus, message: str) -> list[Row]:
    return [job.row(each, status, message) for each in job.configurations]
