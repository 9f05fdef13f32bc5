"""egb bench"""

import os
import sys
from pathlib import Path

import click
from attrs import evolve

from ...options import Options
from ...support.progress import say, with_progress
from ...support.tables import printable
from ..main import Status
from ..options import PATH, SECONDS, compile_options, targets_option


@click.command("bench")
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@click.option("--out", required=True, type=PATH, help="The CSV file. Rows that it has are kept.")
@click.option("--sweep", type=PATH, help="A TOML file that lists the configurations.")
@targets_option
@click.option("--sample", type=click.IntRange(1), default=1, metavar="N", help="About one shader in N, by its name.")
@click.option("--include", multiple=True, metavar="PATTERN", help="Only the shaders with such a name.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Leave out the shaders with such a name.")
@click.option("--max-lines", type=click.IntRange(1), metavar="N", help="Leave out longer shaders.")
@click.option("--timeout", type=SECONDS, default=300, metavar="SECONDS", help="For each row [300].")
@click.option("--retry", is_flag=True, help="Compile again what failed in an earlier run.")
@click.option("--allow-failures", is_flag=True, help="Exit with 0 even if some rows failed.")
@click.option("--fresh", is_flag=True, help="Discard the rows that the file has.")
@click.option("-j", "--jobs", type=click.IntRange(1), help="Local processes [one for each core].")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@compile_options
def command(
    inputs: tuple[Path, ...],
    out: Path,
    sweep: Path | None,
    targets: tuple[str, ...],
    sample: int,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    max_lines: int | None,
    timeout: float,
    retry: bool,
    allow_failures: bool,
    fresh: bool,
    jobs: int | None,
    scheduler: str | None,
    options: Options,
) -> None:
    """Measure shaders under one or many configurations.

    Writes a row for each shader, target and configuration. A shader that fails gets a row that says why, and the exit
    status is then 2. After an interruption, the same command goes on from where it was.

    \b
    egb bench shaders/ --out before.csv
    egb bench shaders/ --out after.csv --cost size
    egb bench shaders/ --out models.csv --sweep examples/studies/models.toml
    """
    from ...tools.bench.executors import dask_executor, local_executor
    from ...tools.bench.results_file import open_results
    from ...tools.bench.runs import planned, run
    from ...tools.bench.shaders import Sample
    from ...tools.bench.sweep import Sweep, read_sweep

    if jobs and scheduler:
        raise click.UsageError("-j is for local runs; a cluster uses every thread of its workers")
    wanted = read_sweep(sweep, options) if sweep else Sweep.of_one(options)
    wanted = evolve(wanted, targets=list(dict.fromkeys(targets)) or wanted.targets)
    with (
        planned(inputs, wanted, Sample(sample, exclude, max_lines, include)) as plan,
        dask_executor(scheduler) if scheduler else local_executor(jobs or os.cpu_count() or 1) as executor,
        open_results(out, fresh=fresh) as results,
    ):
        kept = 0
        for row in with_progress(run(plan, results, executor, timeout=timeout, retry=retry), plan.rows, logged=True):
            kept += row is None
            if row and row["status"] != "ok":
                say(printable("{shader} ({target}, {configuration}): {status}: {message}".format_map(row)))
        outcomes = results.outcomes()
    counts = ", ".join(f"{count} {status}" for status, count in outcomes.most_common())
    say(f"{out}: {counts} ({kept} from an earlier run)" if kept else f"{out}: {counts}")
    sys.exit(Status.DONE if allow_failures or set(outcomes) == {"ok"} else Status.BAD_INPUT)
