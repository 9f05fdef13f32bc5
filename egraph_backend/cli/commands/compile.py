"""egb compile"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...errors import BackendError, InputError, Location
from ...files import write_atomically
from ..main import Status
from ..options import compile_options

if TYPE_CHECKING:
    from ...options import Options
    from ...results import CompiledProgram

_STATS_VERSION = 1


@click.command("compile")
@click.argument("inputs", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@click.option("-e", "--expression", metavar="TEXT", help="Compile an expression of NIR opcodes.")
@click.option("--uniform", default="", metavar="A,B", help="The expression's variables that arrive in SGPRs.")
@click.option("--target", metavar="T", help="gfx704, gfx803, gfx900, gfx1030 or gfx1100, if no ABI file says.")
@click.option("--index", type=click.IntRange(1), metavar="N", help="Which of the compute shaders in a log.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="OUT.s, OUT.bin or OUT.o.")
@click.option(
    "--out-dir", type=click.Path(path_type=Path), help="Write NAME.s, NAME.bin and NAME.json for each shader."
)
@click.option("-j", "--jobs", type=click.IntRange(1), default=1, help="Compile this many shaders at a time.")
@click.option("--json", "as_json", is_flag=True, help="Print statistics as JSON.")
@compile_options
def command(
    inputs: tuple[Path, ...],
    expression: str | None,
    uniform: str,
    target: str | None,
    index: int | None,
    output: Path | None,
    out_dir: Path | None,
    jobs: int,
    as_json: bool,
    options: "Options",
) -> None:
    """Compile shaders, or an expression.

    \b
    egb compile examples/scale.nir --target gfx1030
    egb compile -e "usub_sat(a@64, b)" --target gfx803
    egb compile shaders/ --out-dir out -j 2
    """
    if (expression is None) == (not inputs):
        raise click.UsageError("give shaders, or an expression with -e")
    if output and output.suffix not in (".s", ".bin", ".o"):
        raise InputError("an output's name must end in .s, .bin or .o", Location(str(output)))
    if out_dir:
        if output or expression is not None or index:
            raise click.UsageError("--out-dir goes with neither -o, -e nor --index")
        sys.exit(_compile_many(inputs, out_dir, target, jobs, as_json, options))
    if len(inputs) > 1 or any(path.is_dir() for path in inputs):
        raise click.UsageError("several shaders need --out-dir")

    from ...compiler import Compiler
    from ..inputs import load_input

    _refuse_overwriting(inputs, [output] if output else [])
    program = Compiler(options).compile(load_input(inputs[0] if inputs else None, expression, target, uniform, index))
    if output:
        write_atomically(output, _content(program, output.suffix))
    if as_json:
        click.echo(json.dumps(_record(program) | {"assembly": program.assembly}, indent=1))
    elif not output:
        click.echo(program.assembly, nl=False)


def _compile_many(
    inputs: Sequence[Path], folder: Path, target: str | None, jobs: int, as_json: bool, options: "Options"
) -> Status:
    from ...batch import compile_batch, shader_files

    files, suffixes = shader_files(inputs), (".s", ".bin", ".json")
    named: dict[str, Path] = {}
    for file in files:
        if (other := named.setdefault(file.stem, file)) != file:
            raise InputError(f"its outputs would overwrite those of {other}", Location(str(file)))
    _refuse_overwriting(files, [folder / f"{file.stem}{suffix}" for file in files for suffix in suffixes])
    records, failures = [], 0
    results = compile_batch(files, target=target, options=options, jobs=jobs)
    with click.progressbar(results, len(files), show_pos=True, hidden=not sys.stderr.isatty(), file=sys.stderr) as bar:
        for file, outcome in bar:
            if isinstance(outcome, BackendError):
                click.echo(str(outcome) if outcome.location else f"{file}: {outcome}", err=True)
                failures += 1
                continue
            for suffix in suffixes:
                write_atomically(folder / f"{file.stem}{suffix}", _content(outcome, suffix))
            records += [_record(outcome)] * as_json
    if as_json:
        click.echo(json.dumps(records, indent=1))
    click.echo(f"{len(files) - failures} of {len(files)} shaders compiled", err=True)
    return Status.BAD_INPUT if failures else Status.DONE


def _refuse_overwriting(shaders: Sequence[Path], outputs: Sequence[Path]) -> None:
    """The name of a shader's ABI file counts even if there is none: a later compile would read our statistics as one."""
    taken = {path.resolve() for shader in shaders for path in (shader, shader.parent / f"{shader.stem}.json")}
    for output in outputs:
        if output.resolve() in taken:
            raise InputError("this output would overwrite an input; choose another folder", Location(str(output)))


def _record(program: "CompiledProgram") -> dict[str, object]:
    head = {"version": _STATS_VERSION, "name": program.name, "target": program.target, "wave_size": program.wave_size}
    return {**head, **program.stats}


def _content(program: "CompiledProgram", suffix: str) -> bytes | str:
    if suffix == ".o":
        from ...asm.elf import elf_object

        return elf_object(program)
    if suffix == ".json":
        return json.dumps(_record(program), indent=1) + "\n"
    return program.assembly if suffix == ".s" else program.code
