"""egb compare"""

import sys
from functools import partial
from pathlib import Path

import click

from ...driver.options import CaptureOptions
from ...options import Options
from ..options import PATH, capture_options, compile_options, jobs_option, json_option, target_option
from ..outputs import Failures, json_text


@click.command("compare")
@click.argument("inputs", metavar="SHADERS...", nargs=-1, required=True, type=PATH)
@target_option
@click.option("--stats", "only_stats", is_flag=True, help="Leave out the assembly.")
@jobs_option
@json_option
@compile_options
@capture_options
def command(
    inputs: tuple[Path, ...],
    target: str | None,
    only_stats: bool,
    jobs: int,
    as_json: bool,
    options: Options,
    capture: CaptureOptions,
) -> None:
    """Compare our code with ACO's.

    One shader gives both listings and their statistics; a folder, or several shaders, the mean ratios. A shader is
    GLSL, SPIR-V, or NIR with the other files of `egb capture` beside it.

    \b
    egb compare examples/scale.nir
    egb compare examples/scale.comp --target gfx803 --stats
    egb compare shaders/ --target gfx1030 -j 2
    """
    from ...api import shared_compiler
    from ...batch import for_each_file, shader_files
    from ...tools.bench.comparison import RowPair
    from ...tools.bench.side_by_side import compile_both, listings, means_as_json, means_as_text, statistics_table

    work = partial(compile_both, target=target, options=options, capture=capture)
    if len(files := shader_files(inputs)) > 1 or len(inputs) > 1 or inputs[0].is_dir():
        failures = Failures()
        shared_compiler(options)  # bad options are refused once, not for each shader
        compared = failures.successes(for_each_file(work, files, jobs), len(files))
        if scores := [RowPair(str(file), each.aco.score, each.ours.score) for file, each in compared]:
            click.echo(json_text(means_as_json(scores)) if as_json else means_as_text(scores))
        sys.exit(failures.status)
    sides = work(inputs[0])
    if as_json:
        records = {
            name: {"stats": side.stats} | ({} if only_stats else {"assembly": side.assembly})
            for name, side in (("egb", sides.ours), ("aco", sides.aco))
        }
        click.echo(json_text({"name": sides.name, "target": sides.target, **records}))
    else:
        click.echo("\n".join(([] if only_stats else [*listings(sides), ""]) + statistics_table(sides)))
