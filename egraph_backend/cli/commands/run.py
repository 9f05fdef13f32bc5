"""egb run"""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...driver.options import CaptureOptions
from ...options import Options
from ..main import Status
from ..options import PATH, InputOptions, capture_options, compile_options, input_options, json_option
from ..outputs import json_text

if TYPE_CHECKING:
    from ...launch.dispatch import Dispatch
    from ...machine.locations import Reg


@click.command("run")
@click.argument("arguments", nargs=-1, metavar="SHADER | VERTEX FRAGMENT | NAME=VALUE...")
@input_options
@click.option("--launch", type=PATH, help="Workgroup counts or a draw, push constants, buffers and images.")
@click.option("--out-dir", type=PATH, help="Save every buffer, image and target here, under its file name.")
@click.option("--png", is_flag=True, help="Save each target and storage image as a picture too.")
@click.option("--code", type=PATH, multiple=True, metavar="FILE.bin", help="Execute this, not ours; one a shader.")
@click.option("--result", metavar="REGISTER", help="Where that code leaves an expression's value [where ours does].")
@click.option("--interpret", is_flag=True, help="Evaluate the NIR, and compile nothing.")
@click.option(
    "--device", is_flag=True, help="Run GLSL or SPIR-V on this machine's Radeon; --target picks among several."
)
@click.option("--time", "timed", is_flag=True, help="With --device: time our code and ACO's, side by side.")
@click.option("--max-steps", type=click.IntRange(1), default=20_000_000, metavar="N", help="Over all waves [20000000].")
@json_option
@compile_options
@capture_options
def command(
    arguments: tuple[str, ...],
    given: InputOptions,
    launch: Path | None,
    out_dir: Path | None,
    png: bool,
    code: tuple[Path, ...],
    result: str | None,
    interpret: bool,
    device: bool,
    timed: bool,
    max_steps: int,
    as_json: bool,
    options: Options,
    capture: CaptureOptions,
) -> None:
    """Compile, and execute the bytes in the emulator, or on a GPU.

    Exit status: 1 if the program does something undefined or the GPU is lost, 3 if its steps run out or the GPU hangs.

    \b
    egb run -e "usub_sat(a, b)" --target gfx1030 a=0x10 b=3
    egb run blur.nir --launch launch.json --out-dir out
    egb run cube.vs.nir cube.fs.nir --launch launch.json --out-dir out --png
    egb run blur.comp --launch launch.json --device --time
    """
    from ...launch.errors import Fault, OutOfSteps
    from ..device_run import DeviceRun, device_text
    from ..inputs import load_input
    from ..launches import Run

    _check_usage(click.get_current_context().params)
    run: Run
    if launch and device:
        run = DeviceRun.prepared(Path(arguments[0]), launch, given.target, options, capture, timed=timed)
        if out_dir:
            run.choose_outputs(out_dir, (), with_pictures=png)
        execute, culprit = run.execute, run.culprit
    elif launch and out_dir:
        run = Run.of([load_input(Path(each), given, capture) for each in arguments], launch, max_steps)
        run.choose_outputs(out_dir, code, with_pictures=png)
        if not interpret:
            run.choose_code(code, options)
        execute, culprit = run.execute, run.culprit
    else:
        dispatch = _expression_dispatch(given, arguments, max_steps)
        program = None if interpret else _program(dispatch, code, result, options)
        execute = partial(_run_expression, dispatch, program)
        culprit = partial(str, code[0] if code else dispatch.shader.file)
    try:
        record = execute()
    except (Fault, OutOfSteps) as stop:
        hint = "; --max-steps allows more" if isinstance(stop, OutOfSteps) and not device else ""
        click.echo(f"{culprit()}: {stop}{hint}", err=True)
        sys.exit(Status.NO if isinstance(stop, Fault) else Status.UNDECIDED)
    if as_json:
        click.echo(json_text(record))
    elif device:
        click.echo(device_text(record))
    elif not out_dir:
        click.echo("  ".join([str(record.pop("hex")), *(f"{name} {value}" for name, value in record.items())]))


def _check_usage(flags: Mapping[str, Any]) -> None:
    is_expression, count = flags["expression"] is not None, len(flags["arguments"])
    launch, out_dir, code = flags["launch"], flags["out_dir"], flags["code"]
    if code and flags["interpret"]:
        raise click.UsageError("--code and --interpret exclude each other")
    if flags["result"] and not (code and is_expression):
        raise click.UsageError("--result goes with -e and --code")
    if flags["timed"] and not flags["device"]:
        raise click.UsageError("--time goes with --device")
    if flags["device"]:
        if is_expression or code or flags["interpret"] or flags["index"] or flags["uniform"]:
            raise click.UsageError("--device excludes -e, --code, --interpret, --index and --uniform")
        if not launch or count != 1 or (flags["png"] and not out_dir):
            raise click.UsageError("--device takes one compute shader, with --launch; --png needs --out-dir too")
    elif (launch or out_dir or flags["png"]) if is_expression else not (launch and out_dir and count in (1, 2)):
        shaders = "a compute shader, or a vertex and a fragment shader,"
        raise click.UsageError(f"give {shaders} with --launch and --out-dir; or an expression with -e and its values")
    if code and len(code) != (1 if is_expression else count):
        raise click.UsageError("give --code once for each shader, in their order")


def _expression_dispatch(given: InputOptions, assignments: Sequence[str], max_steps: int) -> "Dispatch":
    from ...launch.dispatch import Dispatch
    from ...launch.variables import launch_of_assignments
    from ...nir.expression import check_assignments, variable_sizes
    from ..inputs import load_input

    shader = load_input(None, given)
    dispatch = Dispatch(shader, launch_of_assignments(assignments, variable_sizes(shader)), max_steps)
    check_assignments(given.expression or "", assignments)
    return dispatch


def _program(
    dispatch: "Dispatch", code: tuple[Path, ...], result: str | None, options: Options
) -> "tuple[bytes, Reg | None]":
    from ...pipeline import Compiler
    from ..foreign_code import read_code, result_register

    if code:
        return read_code(code[0], dispatch.shader), result_register(dispatch.shader, result, options)
    program = Compiler(options).compile(dispatch.shader)
    dispatch.scratch_size = int(program.stats["scratch_size"])
    return program.code, program._result


def _run_expression(dispatch: "Dispatch", program: "tuple[bytes, Reg | None] | None") -> dict[str, object]:
    from ...check.execution import expression_value
    from ...launch.variables import interpretations
    from ...nir.expression import result_size

    return {**interpretations(expression_value(dispatch, program), result_size(dispatch.shader) or 0)}
