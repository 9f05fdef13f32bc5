"""egb compare"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...errors import InputError, Location
from ...files import read_bytes, read_text
from ..capture_flags import capture_options
from ..options import compile_options

if TYPE_CHECKING:
    from ...capture.options import CaptureOptions
    from ...nir.shader import Shader
    from ...options import Options


@click.command("compare")
@click.argument("path", metavar="SHADER", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--target", metavar="T", help="gfx704, gfx803, gfx900, gfx1030 or gfx1100, for GLSL and SPIR-V.")
@click.option("--stats", "only_stats", is_flag=True, help="Leave out the assembly.")
@click.option("--json", "as_json", is_flag=True, help="Print both sides as JSON.")
@compile_options
@capture_options
def command(
    path: Path, target: str | None, only_stats: bool, as_json: bool, options: "Options", capture: "CaptureOptions"
) -> None:
    """Show our assembly beside ACO's, with statistics.

    SHADER is GLSL, SPIR-V, or NIR with the other files of `egb capture` beside it.

    \b
    egb compare examples/scale.nir
    egb compare examples/scale.comp --target gfx803 --stats
    """
    from ...capture.comparison import measure, side_by_side, table
    from ...compiler import Compiler

    shader, aco_code, aco_rsrc3 = _with_aco_code(path, target, capture)
    program = Compiler(options).compile(shader)
    ours = measure(shader, program.code[: int(program.stats["code_size"])], int(program.stats["rsrc3"]))
    try:
        aco = measure(shader, aco_code, aco_rsrc3)
    except InputError as error:
        raise InputError(f"in ACO's code for it: {error.cause}", Location(str(path))) from None
    if as_json:
        sides = {
            name: {"stats": side.stats} | ({} if only_stats else {"assembly": side.assembly})
            for name, side in (("egb", ours), ("aco", aco))
        }
        click.echo(json.dumps({"name": program.name, "target": program.target, **sides}, indent=1))
        return
    listing = [] if only_stats else [*side_by_side(ours, aco), ""]
    click.echo("\n".join([*listing, *table(ours, aco)]))


def _with_aco_code(path: Path, target: str | None, options: "CaptureOptions") -> tuple["Shader", bytes, int]:
    """The shader, ACO's code, and the COMPUTE_PGM_RSRC3 that goes with it."""
    from ...capture.captures import capture_shader
    from ...capture.options import SOURCE_SUFFIXES
    from ...json_input import Json
    from ...loading import load_shader, required_target

    at = Location(str(path))
    if path.suffix in SOURCE_SUFFIXES:
        captured = capture_shader(path, target=required_target(target, at), options=options)
        shader, code, abi = captured.shader(), captured.aco_code, captured.abi
    else:
        shader = load_shader(path, target=target, capture=options)
        code_file = path.with_suffix(".aco.bin")
        if not code_file.exists() or not (code := read_bytes(code_file)):
            raise InputError(f"ACO's code is not in {code_file.name} beside it; `egb capture` writes that", at)
        abi = read_text(path.with_suffix(".json"))
    config = Json.parse(abi, str(path.with_suffix(".json"))).get("config", {})
    return shader, code, config.get("rsrc3", 0).integer(2**32)
