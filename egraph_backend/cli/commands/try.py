"""egb try"""

import sys
from functools import partial
from pathlib import Path

import click

from ...driver.options import CaptureOptions
from ...options import Options
from ..options import PATH, capture_options, compile_options, jobs_option, json_option, target_option
from ..outputs import Failures, json_text


@click.command("try")
@click.argument("file", metavar="FILE.rules", type=PATH)
@click.argument("inputs", metavar="SHADERS...", nargs=-1, required=True, type=PATH)
@target_option
@click.option("--diffs", type=click.IntRange(0), default=3, metavar="N", help="Show the N that changed most [3].")
@click.option("--diff-lines", type=click.IntRange(1), default=40, metavar="N", help="Cut each diff off here [40].")
@jobs_option
@json_option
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
    options: Options,
    capture: CaptureOptions,
) -> None:
    """Prove rules, and measure what they gain.

    It compiles the shaders without the file's rules and with them. The file may be a shipped one.

    \b
    egb try my.rules shaders -j 2
    egb try rules/saturation.rules examples
    """
    from ...batch import for_each_file, shader_files
    from ...tools.trial.trial import plan_trial, run_trial
    from ...tools.trial.trial_text import TrialReport

    files = shader_files(inputs)
    trial, failures = plan_trial(file, options), Failures()
    work = partial(run_trial, trial=trial, target=target, capture=capture)
    if outcomes := dict(failures.successes(for_each_file(work, files, jobs), len(files))):
        report = TrialReport(trial, {str(path): each for path, each in outcomes.items()})
        click.echo(json_text(report.as_json(diffs)) if as_json else report.as_text(diffs, diff_lines))
    sys.exit(failures.status)
