"""egb patch"""

import sys
from pathlib import Path

import click

from ...options import Options
from ...support.progress import say
from ..options import PATH, TARGET_NAMES, compile_options, jobs_option, json_option

_SHADERS = "Numbers, ranges such as 1-20, or names from the table, with commas; may repeat."


@click.command("patch")
@click.argument("cache", metavar="APP.cache", type=PATH)
@click.option("--log", required=True, type=PATH, help="Standard error of a run with RADV_DEBUG=shaders.")
@click.option("-o", "--output", required=True, type=PATH, metavar="OUT.cache", help="The patched cache.")
@click.option("--only", multiple=True, metavar="SHADERS", help=f"Patch no others. {_SHADERS}")
@click.option("--skip", multiple=True, metavar="SHADERS", help="Leave these alone.")
@click.option("--always", is_flag=True, help="Patch even where our code is no better.")
@click.option("--strict", is_flag=True, help="Keep ACO's code where the check is undecided.")
@click.option("--effort", type=click.FloatRange(0.01, 100), default=1, metavar="X", help="Of the check [1].")
@click.option("--target", metavar="T", help=f"{TARGET_NAMES}, if the cache's PCI device is unknown.")
@jobs_option
@json_option
@compile_options
def command(
    cache: Path,
    log: Path,
    output: Path,
    only: tuple[str, ...],
    skip: tuple[str, ...],
    always: bool,
    strict: bool,
    effort: float,
    target: str | None,
    jobs: int,
    as_json: bool,
    options: Options,
) -> None:
    """Put our code into a Vulkan application's pipeline cache.

    A shader keeps ACO's code if we refuse it, if the log leaves its NIR in doubt, if `egb check` objects, or if ours
    is no better. A run goes on where an interrupted one stopped. None of this has run on a GPU.

    \b
    egb patch app.cache --log radv.log -o patched.cache -j 8
    egb patch app.cache --log radv.log -o patched.cache --only 1-500 --skip "vs-*"
    """
    from ...tools.patch.patching import PatchOptions, patch_cache

    patch = PatchOptions(target=target, only=only, skip=skip, always=always, strict=strict, effort=effort)
    report = patch_cache(cache, log, output, patch=patch, options=options, jobs=jobs, progress=True)
    if report.resumed:
        say(f"{report.resumed} of the decisions are those of an earlier run")
    if as_json:
        report.write_json(sys.stdout)
    else:
        click.echo(report.as_text())
