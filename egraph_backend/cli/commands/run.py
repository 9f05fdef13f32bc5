"""egb run"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...driver.options import CaptureOptions
from ...options import Options
from ...support.files import write_atomically
from ..main import Status
from ..options import PATH, InputOptions, capture_options, compile_options, input_options, json_option
from ..outputs import json_text, refuse_overwriting

if TYPE_CHECKING:
    from ...launch.dispatch import Dispatch
    from ...machine.locations import Reg


@click.command("run")
@click.argument("arguments", nargs=-1, metavar="SHADER.nir | NAME=VALUE...")
@input_options
@click.option("--launch", type=PATH, help="Workgroup counts, push constants and buffers.")
@click.option("--out-dir", type=PATH, help="Save every buffer here, under its file name.")
@click.option("--code", type=PATH, metavar="FILE.bin", help="Execute this code, not ours.")
@click.option("--result", metavar="REGISTER", help="Where that code leaves an expression's value [where ours does].")
@click.option("--interpret", is_flag=True, help="Evaluate the NIR, and compile nothing.")
@click.option("--max-steps", type=click.IntRange(1), default=20_000_000, metavar="N", help="Over all waves [20000000].")
@json_option
@compile_options
@capture_options
def command(
    arguments: tuple[str, ...],
    given: InputOptions,
    launch: Path | None,
    out_dir: Path | None,
    code: Path | None,
    result: str | None,
    interpret: bool,
    max_steps: int,
    as_json: bool,
    options: Options,
    capture: CaptureOptions,
) -> None:
    """Compile, and execute the bytes in the emulator.

    Exit status: 1 if the program does something undefined, 3 if its steps run out.

    \b
    egb run -e "usub_sat(a, b)" --target gfx1030 a=0x10 b=3
    egb run blur.nir --launch launch.json --out-dir out
    """
    from ...launch.description import read_launch
    from ...launch.dispatch import Dispatch
    from ...launch.errors import Fault, OutOfSteps
    from ...launch.variables import launch_of_assignments
    from ...nir.expression import check_assignments, variable_sizes
    from ..inputs import load_input, refuse_guesses

    if code and interpret:
        raise click.UsageError("--code and --interpret exclude each other")
    if result and not (code and given.expression):
        raise click.UsageError("--result goes with -e and --code")
    if given.expression is not None and not (launch or out_dir):
        shader = load_input(None, given)
        dispatch = Dispatch(shader, launch_of_assignments(arguments, variable_sizes(shader)), max_steps)
        check_assignments(given.expression, arguments)
    elif given.expression is None and len(arguments) == 1 and launch and out_dir:
        shader = load_input(Path(arguments[0]), given, capture)
        refuse_guesses(shader, foreign_code=code is not None)
        dispatch = Dispatch(shader, read_launch(launch, shader.abi), max_steps)
        names = [buffer.file for buffer in dispatch.launch.resources]
        refuse_overwriting([launch, *(launch.parent / name for name in names)], [out_dir / name for name in names])
    else:
        raise click.UsageError("give a shader with --launch and --out-dir, or an expression with -e and its values")

    program = None if interpret else _program(dispatch, code, result, options)
    try:
        record = _run_shader(dispatch, program, out_dir) if out_dir else _run_expression(dispatch, program)
    except (Fault, OutOfSteps) as stop:
        hint = "; --max-steps allows more" if isinstance(stop, OutOfSteps) else ""
        click.echo(f"{code or shader.file}: {stop}{hint}", err=True)
        sys.exit(Status.NO if isinstance(stop, Fault) else Status.UNDECIDED)
    if as_json:
        click.echo(json_text(record))
    elif not out_dir:
        click.echo("  ".join([str(record.pop("hex")), *(f"{name} {value}" for name, value in record.items())]))


def _program(
    dispatch: "Dispatch", code: Path | None, result: str | None, options: Options
) -> "tuple[bytes, Reg | None]":
    from ...pipeline import Compiler
    from ..foreign_code import read_code, result_register

    if code:
        return read_code(code, dispatch.shader), result_register(dispatch.shader, result, options)
    program = Compiler(options).compile(dispatch.shader)
    dispatch.scratch_size = int(program.stats["scratch_size"])
    return program.code, program._result


def _run_shader(dispatch: "Dispatch", program: "tuple[bytes, Reg | None] | None", folder: Path) -> dict[str, object]:
    from ...emulate.run import emulate
    from ...interpret.run import interpret

    if program:
        emulate(dispatch, program[0])
    else:
        interpret(dispatch)
    for buffer in dispatch.launch.resources:
        write_atomically(folder / buffer.file, dispatch.content_of(buffer))
    return {"steps": dispatch.steps, "buffers": [str(folder / each.file) for each in dispatch.launch.resources]}


def _run_expression(dispatch: "Dispatch", program: "tuple[bytes, Reg | None] | None") -> dict[str, object]:
    from ...check.differential.expressions import emulated_value
    from ...interpret.run import interpret
    from ...launch.errors import Fault
    from ...launch.variables import interpretations
    from ...nir.expression import result_size

    bits = emulated_value(dispatch, program[0], program[1]) if program and program[1] else interpret(dispatch)
    size = result_size(dispatch.shader)
    assert bits and size
    if bits.undefined.any():
        raise Fault("the result is undefined for these values")
    if (bits.value != bits.value[0]).any():
        raise Fault("the lanes have the same inputs, but different results")
    return {**interpretations(int(bits.value[0]), size)}
