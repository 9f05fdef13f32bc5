"""egb fuzz"""

import hashlib
import sys
from pathlib import Path

import click

from ...support.extras import require
from ...support.files import write_atomically
from ..main import Status
from ..options import PATH, targets_option

_KINDS = ("expressions", "shaders", "images", "fragments")


@click.command("fuzz")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=1, help="How long to run [1].")
@targets_option
@click.option(
    "--only", type=click.Choice(_KINDS), help="Generate only these. Shaders are compute shaders without images."
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Give each parallel run its own [0].")
@click.option("--inexact", is_flag=True, help="Compile and check without --exact.")
@click.option("--out-dir", type=PATH, default="finds", help="Where finds are saved [finds].")
def command(
    minutes: float, targets: tuple[str, ...], only: str | None, seed: int, inexact: bool, out_dir: Path
) -> None:
    """Check the compiler on generated expressions and shaders.

    Each find is shrunk, and saved with the command that reproduces it. Exit status: 1 if there is any.

    \b
    egb fuzz --minutes 20 --seed 7
    egb fuzz --target gfx803 --only expressions
    """
    require("hypothesis", "`egb fuzz`")

    from ...check.fuzz.campaign import Campaign
    from ...check.results import Verdict
    from ...machine.chips import MAIN_TARGETS

    kinds = [only] if only else _KINDS
    campaign, finds = Campaign(targets or MAIN_TARGETS, kinds, seed, not inexact), 0
    for found in campaign.rounds(60 * minutes):
        if found:
            finds += 1
            case = found.case
            name = f"{case.target}-{hashlib.sha256(case.text.encode()).hexdigest()[:8]}"
            path = out_dir / f"{name}.{'txt' if case.is_expression else 'nir'}"
            notes = [case.command(str(path)), *"\n".join(found.result.causes).splitlines()]
            write_atomically(path, "".join(f"// {note}\n" for note in notes) + case.text.rstrip() + "\n")
            if case.abi:
                write_atomically(path.with_suffix(".json"), case.abi + "\n")
            click.echo("\n    ".join(notes))
        counts = ", ".join(f"{campaign.verdicts[each]} {each.value}" for each in Verdict)
        click.echo(f"{campaign.verdicts.total()} cases: {counts}", err=True)
    click.echo(f"{finds} finds in {campaign.verdicts.total()} cases")
    sys.exit(Status.NO if finds else Status.DONE if campaign.verdicts[Verdict.AGREES] else Status.UNDECIDED)
