"""egb discover"""

import sys
from functools import partial
from pathlib import Path

import click

from ...driver.options import CaptureOptions
from ...options import Options
from ...support.files import refuse_overwriting, write_atomically
from ..options import PATH, SECONDS, capture_options, compile_options, jobs_option, json_option, target_option
from ..outputs import Failures, json_text, require_suffix


@click.command("discover")
@click.argument("inputs", metavar="SHADERS...", nargs=-1, required=True, type=PATH)
@target_option
@click.option("--trees", type=click.IntRange(1), default=500, metavar="N", help="Search the N commonest [500].")
@click.option("--size", type=click.IntRange(1, 4), default=3, metavar="1..4", help="Instructions in a tree [3].")
@click.option("--timeout", type=SECONDS, default=2, metavar="SECONDS", help="For the proof of each candidate [2].")
@click.option("-o", "--output", type=PATH, help="Write the rules to OUT.rules.")
@jobs_option
@json_option
@compile_options
@capture_options
def command(
    inputs: tuple[Path, ...],
    target: str | None,
    trees: int,
    size: int,
    timeout: float,
    output: Path | None,
    jobs: int,
    as_json: bool,
    options: Options,
    capture: CaptureOptions,
) -> None:
    """Search our output for missing rules.

    It takes the commonest small trees of instructions, looks for cheaper ones, makes each as general as can be proved,
    and prints a rule file with the greatest saving first.

    \b
    egb discover shaders -j 2 -o found.rules
    egb discover examples --without v-mul-u24
    """
    from ...api import shared_compiler
    from ...batch import for_each_file, shader_files
    from ...tools.discover import rule_file
    from ...tools.discover.discovery import Effort, discover
    from ...tools.discover.frequencies import Frequencies, mine_shader

    require_suffix(output, ".rules")
    files = shader_files(inputs)
    refuse_overwriting([Path(each.name) for each in options.rules], [output])
    shared_compiler(options)

    counts, failures = Frequencies(), Failures()
    work = partial(mine_shader, target=target, options=options, capture=capture, most_steps=size)
    for file, mined in failures.successes(for_each_file(work, files, jobs), len(files)):
        counts.add(str(file), mined)
    if counts.shaders:
        found = discover(counts, options, Effort(trees, timeout, jobs))
        if output:
            write_atomically(output, rule_file.as_rules(found, counts.shaders))
        if as_json:
            click.echo(json_text(rule_file.as_json(found, counts.shaders)))
        elif not output:
            click.echo(rule_file.as_rules(found, counts.shaders), nl=False)
    sys.exit(failures.status)
