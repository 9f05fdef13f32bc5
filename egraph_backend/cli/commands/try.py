"""egb try"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..batches import Failures
from ..capture_flags import capture_options
from ..options import compile_options, target_option

if TYPE_CHECKING:
    from ...capture.options import CaptureOptions
    from ...options import Options


@click.command("try")
@click.argument("file", metavar="FILE.rules", type=click.Path(path_type=Path))
@click.argument("inputs", metavar="SHADERS...", nargs=-1, required=True, type=click.Path(path_type=Path))
@target_option
@click.option("--diffs", type=click.IntRange(0), default=3, metavar="N", help="Show the N that changed most [3].")
@click.option("--diff-lines", type=click.IntRange(1), default=40, metavar="N", help="Cut each diff off here [40].")
@click.option("-j", "--jobs", type=click.IntRange(1), default=1, help="Compile this many shaders at a time.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@compile_options
@capture_options
def command(
    file: Path,
    inputs: tuple[Path, ...],
    target: str | None,
    diffs: int,
    diff_lines: int,
    jobs: int,
    as_json: bool,
    options: "Options",
    capture: "CaptureOptions",
) -> None:
    """Prove rules, and measure what they gain.

    It compiles the shaders without the file's rules and with them. The file may be a shipped one.

    \b
    egb try my.rules shaders -j 2
    egb try rules/saturation.rules examples
    """
    from ...batch import for_each_file, shader_files
    from ...nir.abi import generation
    from ...workbench.trial import plan_trial, run_trial
    from ...workbench.trial_report import TrialReport

    files = shader_files(inputs)
    if target is not None:
        generation(target)
    trial, failures = plan_trial(file, options), Failures()
    work = partial(run_trial, trial=trial, target=target, capture=capture)
    if outcomes := dict(failures.skipped(for_each_file(work, files, jobs), len(files))):
        report = TrialReport(trial, {str(path): each for path, each in outcomes.items()})
        click.echo(json.dumps(report.as_json(diffs), indent=1) if as_json else report.as_text(diffs, diff_lines))
    sys.exit(failures.status)
