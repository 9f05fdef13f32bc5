"""egb check"""

import json
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from attrs import evolve

from ...driver.options import CaptureOptions
from ...options import Options
from ...support.errors import BackendError
from ...support.progress import say, with_progress
from ..main import Status
from ..options import PATH, InputOptions, capture_options, compile_options, input_options, jobs_option, json_option
from ..outputs import json_text

if TYPE_CHECKING:
    from ...check.results import CheckResult

_NOT_FOR_REPRODUCTION = ("inputs", "jobs", "as_json", "quiet")


@click.command("check")
@click.argument("inputs", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@input_options
@click.option("--code", type=PATH, metavar="FILE.bin", help="Judge this code, not ours.")
@click.option("--result", metavar="REGISTER", help="Where that code leaves an expression's value [where ours does].")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Of the made-up inputs [0].")
@click.option("--effort", type=click.FloatRange(0.01, 1000), default=1, metavar="X", help="Scales the budgets [1].")
@jobs_option
@click.option("-q", "--quiet", is_flag=True, help="Leave out the shaders that agree.")
@json_option
@compile_options
@capture_options
def command(
    inputs: tuple[Path, ...],
    given: InputOptions,
    code: Path | None,
    result: str | None,
    seed: int,
    effort: float,
    jobs: int,
    quiet: bool,
    as_json: bool,
    options: Options,
    capture: CaptureOptions,
) -> None:
    """Run machine code against the NIR, on made-up inputs.

    Also runs the allocation checker and the static checkers. Exit status: 0 agrees, 1 differs, 3 undecided.

    \b
    egb check --exact shaders/ -j 2
    egb check blur.nir --code blur.aco.bin
    egb check -e "usub_sat(a@64, b)" --target gfx803 --uniform b
    """
    from ...batch import shader_files
    from ...check.batch import check_files
    from ...check.checker import CheckOptions, check_code, check_compiler
    from ...pipeline import Compiler
    from ..foreign_code import read_code, result_register
    from ..inputs import load_input

    if (given.expression is None) == (not inputs):
        raise click.UsageError("give shaders, or an expression with -e")
    if result and not (code and given.expression):
        raise click.UsageError("--result goes with -e and --code")
    files, checking = list(inputs) if given.index else shader_files(inputs), CheckOptions(options.exact, seed, effort)
    options = evolve(options, verify=True)
    if len(files) > 1:
        if code or given.index or given.uniform:
            raise click.UsageError("--code, --index and --uniform go with one input")
        outcomes = check_files(files, given.target, options, checking, jobs, capture)
        sys.exit(_report(outcomes, len(files), quiet, as_json))
    shader = load_input(files[0] if files else None, given, capture)
    if code:
        outcome = check_code(shader, read_code(code, shader), checking, result_register(shader, result, options))
    else:
        outcome = check_compiler(shader, Compiler(options), checking)
    sys.exit(_report([evolve(outcome, name=given.expression or outcome.name)], 1, quiet, as_json))


def _report(outcomes: "Iterable[CheckResult | BackendError]", count: int, quiet: bool, as_json: bool) -> Status:
    from ...check import results_text as report
    from ...check.results import Verdict

    results, records, of_expression = [], [], click.get_current_context().params["expression"] is not None
    for each in with_progress(outcomes, count, hidden=not (quiet or as_json)):
        if isinstance(each, BackendError):
            say(each)
            continue
        results.append(each)
        again = _command_line([] if of_expression else [each.name.removesuffix(" (NIR)")])
        records.append(report.as_json(each) | {"reproduce": again})
        if not as_json and not (quiet and each.verdict is Verdict.AGREES):
            click.echo(report.describe(each, of_expression=of_expression))
        if not as_json and each.verdict is Verdict.DIFFERS:
            click.echo(f"    reproduce: {again}")
    if as_json:
        click.echo(json_text(records))
    elif count > 1:
        click.echo(report.summary(results, count - len(results)))
    verdicts = {each.verdict for each in results}
    if Verdict.DIFFERS in verdicts:
        return Status.NO
    if len(results) < count:
        return Status.BAD_INPUT
    return Status.UNDECIDED if Verdict.UNDECIDED in verdicts else Status.DONE


def _command_line(files: list[str]) -> str:
    """This command, for just these files."""
    context, words = click.get_current_context(), ["egb", "check", *files]
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in _NOT_FOR_REPRODUCTION or context.get_parameter_source(name) is click.core.ParameterSource.DEFAULT:
            continue
        values: Any = context.params[name] if parameter.multiple else [context.params[name]]
        if name == "spec":
            values = [f"{identifier}={value}" for identifier, value in values.items()]
        elif name in ("budget", "cost_parameters"):
            values = [f"{key}={json.dumps(value, default=str)}" for key, value in values.items()]
        elif name == "dynamic":
            values = [f"{number}:{binding}" for number, binding in values]
        for value in values:
            words += parameter.opts[:1] if value is True else [parameter.opts[0], str(value)]
    return shlex.join(words)
