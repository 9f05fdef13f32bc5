"""egb prove"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...support.errors import BackendError
from ...support.files import TextFile, decode_text, read_bytes, write_atomically
from ...support.progress import say, with_progress
from ..main import Status
from ..options import PATH, SECONDS, jobs_option, json_option

if TYPE_CHECKING:
    from ...prove.api import ProofOptions
    from ...prove.results import ProofResult

_WATCH_INTERVAL = 0.3


@click.command("prove")
@click.argument("files", nargs=-1, type=PATH)
@click.option("--only", metavar="NAME", multiple=True, help="Just this rule or family; * matches any text.")
@click.option("-q", "--quiet", is_flag=True, help="Leave out the rules that are proved.")
@json_option
@jobs_option
@click.option("--timeout", type=SECONDS, default=60, help="CPU seconds a rule [60].")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the proof cache.")
@click.option("--smt", metavar="DIR", type=PATH, help="Write SMT-LIB queries to this folder.")
@click.option("--watch", is_flag=True, help="Prove the files again whenever one is saved.")
def command(
    files: tuple[Path, ...],
    only: tuple[str, ...],
    quiet: bool,
    as_json: bool,
    jobs: int,
    timeout: float,
    no_cache: bool,
    smt: Path | None,
    watch: bool,
) -> None:
    """Prove rules, or find counterexamples.

    A .py file has tuples as in Mesa's nir_opt_algebraic.py, and is run. With no file, proves every shipped rule, fact
    and lemma.

    \b
    egb prove my.rules my.py
    egb prove -q -j 2 --no-cache
    """
    from ...prove.api import ProofOptions

    if watch and (not files or Path("-") in files):
        raise click.UsageError("--watch needs a file to watch")
    options = ProofOptions(timeout, jobs, use_cache=not no_cache, keep_queries=smt is not None)
    run = partial(_prove, files, only, options, quiet, as_json, smt)
    if watch:
        _watch(files, run)
    sys.exit(run())


def _prove(
    files: Sequence[Path], only: Sequence[str], options: "ProofOptions", quiet: bool, as_json: bool, smt: Path | None
) -> Status:
    from ...prove import verdict_text as report
    from ...prove.api import by_name, prove_each, rules_in

    library, rules = rules_in(list(map(_read, files)), only)
    results = []
    with closing(prove_each(library, rules, options)) as outcomes:
        for result in with_progress(outcomes, len(by_name(rules)), hidden=not (quiet or as_json)):
            results.append(result)
            if not as_json and not (quiet and result.proved):
                click.echo(report.describe(result))
            for warning in result.warnings:
                say(f"{result.at}: warning: {warning}")
            if smt:
                _export(result, smt)
    click.echo(json.dumps(list(map(report.as_json, results)), indent=2) if as_json else report.summary(results))
    return status_of(results)


def status_of(results: Sequence["ProofResult"]) -> Status:
    from ...prove.results import Verdict

    verdicts = {result.verdict for result in results}
    if verdicts & {Verdict.REFUTED, Verdict.NEVER_FIRES}:
        return Status.NO
    return Status.UNDECIDED if Verdict.UNDECIDED in verdicts else Status.DONE


def _read(file: Path) -> TextFile:
    if str(file) == "-":
        return TextFile("<stdin>", decode_text(sys.stdin.buffer.read(), "<stdin>"))
    return TextFile.of(file)


def _export(result: "ProofResult", folder: Path) -> None:
    for number, query in enumerate(result.queries, start=1):
        write_atomically(folder / f"{Path(result.at.file).stem}.{result.name}.{number}.smt2", query)


def _watch(files: Sequence[Path], run: Callable[[], Status]) -> None:
    """Until Ctrl-C. A mistake in a file, or its absence while an editor saves it, is reported and waited out."""
    seen: list[bytes] | str = ""
    while True:
        try:
            now: list[bytes] | str = [read_bytes(file) for file in files]
        except BackendError as error:
            now = str(error)
        if now != seen:
            seen = now
            try:
                run()
            except BackendError as error:
                say(error)
            say("Watching for changes; Ctrl-C stops.")
        time.sleep(_WATCH_INTERVAL)
