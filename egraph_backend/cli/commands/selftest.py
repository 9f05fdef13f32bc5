"""egb selftest"""

import sys

import click

from ..main import Status
from ..options import json_option, mesa_option
from ..outputs import json_text


@click.command("selftest")
@click.option(
    "--only",
    multiple=True,
    metavar="PATTERN",
    help="launches, instructions, encodings, questions, or names of those; may repeat.",
)
@click.option("--target", metavar="T", help="Which chip, if the machine has several Radeons [the first].")
@mesa_option
@json_option
def command(only: tuple[str, ...], target: str | None, mesa: str | None, as_json: bool) -> None:
    """Hold this machine's Radeon against the emulator, and print a report for a bug.

    Save your work first: wrong code can hang a GPU.

    Exit status: 1 if they differ, or the GPU is lost or hangs; 2 if there is no Radeon.

    \b
    egb selftest > report.txt
    egb selftest --only 'v_cvt_*' --only questions --json
    """
    from ...driver.gpu import find_gpu
    from ...tools.selftest.selftest import selftest

    report = selftest(find_gpu(mesa, target), only)
    click.echo(json_text(report.record()) if as_json else "\n".join(report.lines()).rstrip())
    sys.exit(Status.DONE if report.agrees else Status.NO)
