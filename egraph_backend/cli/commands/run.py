"""egb run"""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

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
    from ...launch.dispatch import Dispatch
    from ...launch.errors import Fault, OutOfSteps
    from ...launch.variables import launch_of_assignments
    from ...nir.expression import check_assignments, variable_sizes
    from ..device_run import DeviceRun, device_text
    from ..inputs import load_input
    from ..launches import Run

    is_expression = given.expression is not None
    if code and interpret:
        raise click.UsageError("--code and --interpret exclude each other")
    if result and not (code and is_expression):
        raise click.UsageError("--result goes with -e and --code")
    if timed and not device:
        raise click.UsageError("--time goes with --device")
    if device:
        if is_expression or code or interpret or given.index or given.uniform:
            raise click.UsageError("--device excludes -e, --code, --interpret, --index and --uniform")
        if not launch or len(arguments) != 1 or (png and not out_dir):
            raise click.UsageError("--device takes one compute shader, with --launch; --png needs --out-dir too")
    elif (launch or out_dir or png) if is_expression else not (launch and out_dir and len(arguments) in (1, 2)):
        shaders = "a compute shader, or a vertex and a fragment shader,"
        raise click.UsageError(f"give {shaders} with --launch and --out-dir; or an expression with -e and its values")
    if code and len(code) != (1 if is_expression else len(arguments)):
        raise click.UsageError("give --code once for each shader, in their order")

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
        shader = load_input(None, given)
        dispatch = Dispatch(shader, launch_of_assignments(arguments, variable_sizes(shader)), max_steps)
        check_assignments(given.expression or "", arguments)
        program = None if interpret else _program(dispatch, code, result, options)
        execute, culprit = partial(_run_expression, dispatch, program), lambda: str(code[0] if code else shader.file)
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
