"""From an application's pipeline cache and its log to a cache with our code."""

import gc
import os
import shutil
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import BinaryIO

from attrs import evolve, field, frozen

from ...api import shared_compiler
from ...driver.cache.binary import known_layout, parse_binary
from ...driver.cache.container import CacheReader, write_entry
from ...driver.cache.splice import is_original
from ...nir.log import read_part
from ...options import Options
from ...support.errors import InputError, Location
from ...support.files import file_errors, open_atomically, refuse_overwriting
from ...support.processes import WorkerDied, map_in_processes
from ...support.progress import with_progress
from ...support.temporary import temporary_file
from .replacement import Decision, Policy, decide
from .report import PatchedShader, PatchReport
from .selection import with_selection
from .store import Store
from .survey import Pairing, chip_of, code_digest, pair_shaders, survey_cache

_Name = str | os.PathLike[str]
_Outcome = tuple[Decision, bool]  # and whether an earlier run had made it
_BATCH = 250  # shaders for each worker, after which new workers start


def _texts(given: str | Iterable[str | int]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


@frozen(kw_only=True)
class PatchOptions:
    target: str | None = None  # needed only where the cache's PCI device is unknown
    only: tuple[str, ...] = field(default=(), converter=_texts)  # numbers, ranges such as "1-20", names and globs
    skip: tuple[str, ...] = field(default=(), converter=_texts)
    always: bool = False  # patch even where our code is no better
    strict: bool = False  # keep ACO's code where the check is undecided
    effort: float = 1  # of the check


def patch_cache(
    cache: _Name,
    log: _Name,
    output: _Name,
    *,
    patch: PatchOptions | None = None,
    options: Options | None = None,
    jobs: int = 1,
    progress: bool = False,
) -> PatchReport:
    """Writes `output`: the pipeline cache, with our code for ACO's wherever that is safe and better.

    `log` is what RADV printed under RADV_DEBUG=shaders for the same pipelines.
    """
    cache, log, output, patch = Path(cache), Path(log), Path(output), patch or PatchOptions()
    options = evolve(options or Options(), verify=True)
    _check_paths(cache, log, output)
    if options.machine:
        raise InputError("a what-if machine has no code to put into a cache")
    with file_errors("read", cache):
        stream = cache.open("rb")
    with stream, temporary_file() as draft:
        reader = CacheReader(stream, str(cache))
        shaders, layout = survey_cache(reader)
        policy = Policy(chip_of(reader, patch.target).name, options, patch.always, patch.strict, patch.effort)
        pairings = with_selection(pair_shaders(shaders, log, layout), patch.only, patch.skip)
        shared_compiler(options)  # options that are refused stop the whole run
        chosen = [each for each in pairings if not each.obstacle]
        with closing(_outcomes(chosen, cache, log, policy, jobs)) as outcomes:
            shown = with_progress(outcomes, len(chosen), hidden=not progress, logged=progress)
            rows, resumed = _write(reader, pairings, shown, draft)
        draft.seek(0)
        with open_atomically(output) as final:
            shutil.copyfileobj(draft, final)
    rows.sort(key=lambda each: (each.number is None, each.number, each.name))
    return PatchReport(policy.target, layout.release_name, rows, resumed)


def _check_paths(cache: Path, log: Path, output: Path) -> None:
    """Before the work, which may take hours."""
    refuse_overwriting([cache, log], [output])
    at = Location(str(output))
    folder = next(each for each in output.absolute().parents if os.path.exists(each))
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK) or (os.path.exists(output) and not output.is_file()):
        raise InputError("cannot write it: it must be a file, in a folder that can be written", at)
    for each in (cache, log):
        if os.path.exists(each) and not each.is_file():
            raise InputError("cannot read it: it must be a file, since it is read more than once", Location(str(each)))


def _outcomes(
    pairings: Sequence[Pairing], cache: Path, log: Path, policy: Policy, jobs: int
) -> Generator[_Outcome, None, None]:
    """In batches, so that neither the queue nor a worker grows with the cache."""
    work, size = partial(_outcome, cache, log, policy, Store.of(policy)), _BATCH * max(jobs, 1)
    for start in range(0, len(pairings), size):
        with closing(map_in_processes(work, pairings[start : start + size], jobs)) as outcomes:
            yield from ((Decision(str(each)), False) if isinstance(each, WorkerDied) else each for each in outcomes)


def _outcome(cache: Path, log: Path, policy: Policy, store: Store, pairing: Pairing) -> _Outcome:
    assert pairing.logged
    with file_errors("read", cache), cache.open("rb") as stream:
        entry = CacheReader(stream, str(cache)).entry_at(pairing.cached.offset)
    layout, part = known_layout(entry.data), pairing.logged.part
    binary = parse_binary(entry.data, layout) if layout and is_original(entry, layout) else None
    if not binary or (code_digest(binary), entry.key[:4].hex()) != (pairing.cached.code, pairing.cached.name[-8:]):
        raise InputError("the cache has changed meanwhile; let the application end first", Location(str(cache)))
    key = entry.key + pairing.logged.nir + str(part.line).encode()  # a reason may cite a line
    if decision := store.find(key):
        return decision, True
    decision = decide(entry, binary, read_part(log, part), log, part.line, policy)
    store.record(key, decision)
    gc.collect(1)  # `egb` seldom looks for cycles, and each check leaves some
    return decision, False


def _write(
    reader: CacheReader, pairings: Sequence[Pairing], outcomes: Iterable[_Outcome], draft: BinaryIO
) -> tuple[list[PatchedShader], int]:
    """The outcomes come in the order of the cache, so each entry is written as soon as it is known."""
    by_offset, pending = {each.cached.offset: each for each in pairings}, iter(outcomes)
    rows, resumed = [], 0
    draft.write(reader.header)
    for entry in reader:
        if pairing := by_offset.get(entry.offset):
            decision, is_old = (Decision(pairing.obstacle), False) if pairing.obstacle else next(pending)
            rows.append(_row(pairing, decision))
            entry, resumed = entry._replace(data=decision.data or entry.data), resumed + is_old
        write_entry(draft, entry)
    next(pending, None)  # which completes the progress bar
    return rows, resumed


def _row(pairing: Pairing, decision: Decision) -> PatchedShader:
    cached, logged, _ = pairing
    return PatchedShader(
        number=logged.number if logged else None,
        name=cached.name,
        stage=cached.stage.value if cached.stage else None,
        line=logged.part.line if logged else None,
        patched=bool(decision.data),
        reason=decision.reason,
        before=decision.before,
        after=decision.after,
    )
