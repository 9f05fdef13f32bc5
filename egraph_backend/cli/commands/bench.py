"""egb bench"""

import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..main import Status
from ..options import SECONDS, compile_options

if TYPE_CHECKING:
    from ...lab.rows import Row
    from ...options import Options


@click.command("bench")
@click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The CSV file. Rows that it has are kept.")
@click.option("--sweep", type=click.Path(path_type=Path), help="A TOML file that lists the configurations.")
@click.option("--target", "targets", multiple=True, metavar="T", help="Only this target; shaders with no ABI need one.")
@click.option("--sample", type=click.IntRange(1), default=1, metavar="N", help="About one shader in N, by its name.")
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
    exclude: tuple[str, ...],
    max_lines: int | None,
    timeout: float,
    retry: bool,
    allow_failures: bool,
    fresh: bool,
    jobs: int | None,
    scheduler: str | None,
    options: "Options",
) -> None:
    """Measure shaders under one or many configurations.

    Writes a row for each shader, target and configuration. A shader that fails gets a row that says why, and the exit
    status is then 2. After an interruption, the same command goes on from where it was.

    \b
    egb bench shaders/ --out before.csv
    egb bench shaders/ --out after.csv --cost size
    egb bench shaders/ --out models.csv --sweep examples/studies/models.toml
    """
    from attrs import evolve

    from ...lab.bench import planned, run
    from ...lab.ledger import open_ledger
    from ...lab.pools import dask_pool, local_pool
    from ...lab.shaders import Sample
    from ...lab.sweep import Sweep, read_sweep
    from ...nir.abi import generation

    if jobs and scheduler:
        raise click.UsageError("-j is for local runs; a cluster uses every thread of its workers")
    for target in targets:
        generation(target)
    wanted = read_sweep(sweep, options) if sweep else Sweep.of_one(options)
    wanted = evolve(wanted, targets=list(dict.fromkeys(targets)) or wanted.targets)
    with (
        planned(inputs, wanted, Sample(sample, exclude, max_lines)) as plan,
        dask_pool(scheduler) if scheduler else local_pool(jobs or os.cpu_count() or 1) as pool,
        open_ledger(out, fresh=fresh) as ledger,
    ):
        progress = _Progress(plan.rows)
        run(plan, ledger, pool, timeout=timeout, retry=retry, advance=progress.advance)
        outcomes = ledger.outcomes()
    counts = ", ".join(f"{count} {status}" for status, count in outcomes.most_common())
    progress.say(f"{out}: {counts}" + f" ({progress.kept} from an earlier run)" * bool(progress.kept))
    sys.exit(Status.DONE if allow_failures or set(outcomes) == {"ok"} else Status.BAD_INPUT)


class _Progress:
    """A terminal gets one line that changes; a log gets a new one now and then."""

    def __init__(self, total: int) -> None:
        self.total, self.kept, self.new = total, 0, 0
        self._start = self._shown = time.monotonic()
        self._is_terminal = sys.stderr.isatty()

    def advance(self, kept: int, rows: list["Row"]) -> None:
        from ...lab.rows import printable

        self.kept, self.new, now = self.kept + kept, self.new + len(rows), time.monotonic()
        for row in rows:
            if row["status"] != "ok":
                self.say(printable("{shader} ({target}, {configuration}): {status}: {message}".format_map(row)))
        if rows and now - self._shown >= (0.1 if self._is_terminal else 15):
            self._shown, done = now, self.kept + self.new
            minutes, seconds = divmod(round((now - self._start) / self.new * (self.total - done)), 60)
            self.say(f"{done} of {self.total} rows, about {minutes}:{seconds:02} to go", keep=not self._is_terminal)

    def say(self, text: str, *, keep: bool = True) -> None:
        click.echo("\r\x1b[K" * self._is_terminal + text, nl=keep, err=True)
