"""egb compile"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...driver.options import CaptureOptions, shader_name
from ...options import Options
from ...support.files import refuse_overwriting, write_atomically
from ..main import Status
from ..options import PATH, InputOptions, capture_options, compile_options, input_options, jobs_option, json_option
from ..outputs import json_text, refuse_same_names, require_suffix, save_each

if TYPE_CHECKING:
    from ...asm.compiled_program import CompiledProgram

_STATS_VERSION = 1
_BATCH_SUFFIXES = (".s", ".bin", ".json")
_STAGES = ("translate", "saturate", "extract", "lower", "schedule", "allocate", "clean-up", "finish", "assemble")


@click.command("compile")
@click.argument("inputs", nargs=-1, type=click.Path(path_type=Path, allow_dash=True))
@input_options
@click.option("-o", "--output", type=PATH, help="OUT.s, OUT.bin or OUT.o.")
@click.option("--out-dir", type=PATH, help="Write NAME.s, NAME.bin and NAME.json for each shader.")
@click.option(
    "--dump",
    type=click.Choice([*_STAGES, "all"]),
    multiple=True,
    metavar="STAGE",
    help=f"Print what this stage made; may repeat. One of {', '.join(_STAGES)}, or all.",
)
@jobs_option
@json_option
@compile_options
@capture_options
def command(
    inputs: tuple[Path, ...],
    given: InputOptions,
    output: Path | None,
    out_dir: Path | None,
    dump: tuple[str, ...],
    jobs: int,
    as_json: bool,
    options: Options,
    capture: CaptureOptions,
) -> None:
    """Compile shaders, or an expression.

    A shader is NIR (`-` for standard input), GLSL (.comp, .vert, .frag) or SPIR-V (.spv). The last two go through
    RADV.

    \b
    egb compile examples/scale.nir
    egb compile examples/scale.comp --target gfx900 -o scale.o
    egb compile -e "usub_sat(a@64, b)" --target gfx803
    egb compile -e "imul(a, 5)" --target gfx1030 --dump saturate --dump extract
    egb compile examples --out-dir out -j 2
    """
    if (given.expression is None) == (not inputs):
        raise click.UsageError("give shaders, or an expression with -e")
    require_suffix(output, ".s", ".bin", ".o")
    if dump and (out_dir or as_json):
        raise click.UsageError("--dump goes with neither --out-dir nor --json")
    if out_dir:
        if output or given.expression is not None or given.uniform or given.index:
            raise click.UsageError("--out-dir goes with none of -o, -e, --uniform and --index")
        sys.exit(_compile_many(inputs, out_dir, given.target, jobs, as_json, options, capture))
    if len(inputs) > 1 or any(path.is_dir() for path in inputs):
        raise click.UsageError("several shaders need --out-dir")

    from ...pipeline import Compiler
    from ..inputs import load_input

    refuse_overwriting(inputs, [output])
    shader = load_input(inputs[0] if inputs else None, given, capture)
    if dump:
        from ...tools.dump import compile_and_dump

        stages = _STAGES if "all" in dump else dump
        program, text = compile_and_dump(Compiler(options), shader, stages, is_expression=not inputs)
    else:
        program = Compiler(options).compile(shader)
        text = "" if output else program.assembly
    if output:
        write_atomically(output, _content(program, output.suffix))
    if as_json:
        click.echo(json_text(_record(program) | {"assembly": program.assembly}))
    else:
        click.echo(text, nl=False)


def _compile_many(
    inputs: Sequence[Path],
    folder: Path,
    target: str | None,
    jobs: int,
    as_json: bool,
    options: Options,
    capture: CaptureOptions,
) -> Status:
    from ...batch import compile_batch, shader_files
    from ...nir.reader import abi_path

    files = shader_files(inputs)
    refuse_same_names(files)
    # The name of an ABI file counts even if there is none: a later compile would read our statistics as one.
    shaders = [*files, *folder.glob("*.nir")]
    refuse_overwriting(
        [*files, *map(abi_path, shaders)],
        [folder / f"{shader_name(file)}{suffix}" for file in files for suffix in _BATCH_SUFFIXES],
    )
    records = []

    def contents(program: "CompiledProgram") -> dict[str, bytes | str]:
        records.append(_record(program))
        return {suffix: _content(program, suffix) for suffix in _BATCH_SUFFIXES if program.has_code or suffix != ".bin"}

    outcomes = compile_batch(files, target, options=options, capture=capture, jobs=jobs)
    status = save_each(outcomes, len(files), folder, contents, "shaders compiled")
    if as_json:
        click.echo(json_text(records))
    return status


def _record(program: "CompiledProgram") -> dict[str, object]:
    head = {"version": _STATS_VERSION, "name": program.name, "target": program.target, "wave_size": program.wave_size}
    return {**head, **program.stats}


def _content(program: "CompiledProgram", suffix: str) -> bytes | str:
    if suffix == ".o":
        from ...asm.elf import elf_object

        return elf_object(program)
    if suffix == ".json":
        return json_text(_record(program)) + "\n"
    return program.assembly if suffix == ".s" else program.code
