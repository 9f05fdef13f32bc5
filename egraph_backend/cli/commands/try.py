"""egb try"""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...driver.options import CaptureOptions
from ...options import Options
from ...support.progress import say
from ..options import (
    PATH,
    InputOptions,
    capture_options,
    compile_options,
    input_options,
    jobs_option,
    json_option,
    misses_option,
)
from ..outputs import Failures, json_text

if TYPE_CHECKING:
    from ...tools.trial.trial import Trial, TrialResult


@click.command("try")
@click.argument("file", metavar="RULES", type=PATH)
@click.argument("inputs", metavar="[SHADERS]...", nargs=-1, type=PATH)
@input_options
@misses_option
@click.option("--diffs", type=click.IntRange(0), default=3, metavar="N", help="Show the N that changed most [3].")
@click.option("--diff-lines", type=click.IntRange(1), default=40, metavar="N", help="Cut each diff off here [40].")
@jobs_option
@json_option
@compile_options
@capture_options
def command(
    file: Path,
    inputs: tuple[Path, ...],
    given: InputOptions,
    misses: int,
    diffs: int,
    diff_lines: int,
    jobs: int,
    as_json: bool,
    options: Options,
    capture: CaptureOptions,
) -> None:
    """Prove rules, and measure what they gain.

    It compiles the shaders without the file's rules and with them, and says why a rule was not used. The file may be
    a shipped one, or a .py of tuples as in Mesa's nir_opt_algebraic.py, which is run.

    \b
    egb try my.rules shaders -j 2
    egb try my.py -e "fmax(fsat(a), 0.0)" --target gfx1030
    egb try rules/saturation.rules examples
    """
    if (given.expression is None) == (not inputs):
        raise click.UsageError("give shaders, or an expression with -e")

    from ...batch import for_each_file, shader_files
    from ...tools.trial.trial import plan_trial, try_shader
    from ...tools.trial.trial_text import TrialReport
    from ..inputs import load_input

    files, failures = shader_files(inputs), Failures()
    expression = None if files else load_input(None, given)
    trial = plan_trial(file, options, misses)
    if expression:
        outcomes = {str(given.expression): try_shader(expression, trial, is_expression=True)}
    else:
        work = partial(_try_file, trial=trial, given=given, capture=capture)
        outcomes = {str(path): each for path, each in failures.successes(for_each_file(work, files, jobs), len(files))}
    for warning in trial.warnings():
        say(warning)
    if outcomes:
        report = TrialReport(trial, outcomes)
        click.echo(json_text(report.as_json(diffs)) if as_json else report.as_text(diffs, diff_lines))
    sys.exit(failures.status)


def _try_file(path: Path, trial: "Trial", given: InputOptions, capture: CaptureOptions) -> "TrialResult":
    from ...tools.trial.trial import try_shader
    from ..inputs import load_input

    return try_shader(load_input(path, given, capture), trial)
