"""egb synthesize"""

from pathlib import Path

import click

from ...options import Options
from ...support.files import refuse_overwriting, write_atomically
from ...support.progress import say
from ...support.tables import counted
from ..options import PATH, SECONDS
from ..outputs import require_suffix


def _numbers(ctx: click.Context, parameter: click.Parameter, text: str) -> tuple[float, ...]:
    try:
        return tuple(float(each) if "." in each else int(each, 0) for each in text.split(",") if each.strip())
    except ValueError:
        raise click.BadParameter(f"expected numbers with commas between them, not {text!r}") from None


@click.command("synthesize")
@click.argument("opcodes", metavar="OPCODES...", nargs=-1, required=True)
@click.option("--size", type=click.IntRange(1, 4), default=2, metavar="1..4", help="Operations on a left side [2].")
@click.option("--variables", type=click.IntRange(1, 3), default=3, metavar="1..3", help="Of each size [3].")
@click.option("--constants", type=click.IntRange(0, 2), default=2, metavar="0..2", help="Such as #k [2].")
@click.option("--literals", default="0,1,-1", callback=_numbers, metavar="N,...", help="Numbers in terms [0,1,-1].")
@click.option("--also", multiple=True, metavar="NAME,...", help="Opcodes and instructions for right sides only.")
@click.option("--bits", type=click.Choice(["1", "8", "16", "32", "64"]), default="32", help="Of the values [32].")
@click.option("--constant-counts", is_flag=True, help="Shift by constants only.")
@click.option("--any-size", is_flag=True, help="Leave the size out of a rule that holds at all sizes.")
@click.option("--target", default="gfx1030", metavar="CHIP", help="Whose rules count as known [gfx1030].")
@click.option("--rules", multiple=True, type=PATH, metavar="FILE", help="More rules that count as known.")
@click.option("--explore", is_flag=True, help="So do the rules that only small shaders get.")
@click.option("--without", multiple=True, metavar="NAME", help="A rule or family that does not.")
@click.option("--timeout", type=SECONDS, default=2, metavar="SECONDS", help="For the proof of each candidate [2].")
@click.option("-o", "--output", type=PATH, help="Write the rules to OUT.rules.")
def command(
    opcodes: tuple[str, ...],
    size: int,
    variables: int,
    constants: int,
    literals: tuple[float, ...],
    also: tuple[str, ...],
    bits: str,
    constant_counts: bool,
    any_size: bool,
    target: str,
    rules: tuple[Path, ...],
    explore: bool,
    without: tuple[str, ...],
    timeout: float,
    output: Path | None,
) -> None:
    """Find the missing algebra of some NIR opcodes.

    It enumerates terms, groups them by their values, and prints a proved rule for each term that has a cheaper equal,
    unless the rules so far derive that.

    \b
    egb synthesize uadd_sat umin umax
    egb synthesize iand ior ixor inot --size 3 --constants 0 --without 'algebra_*'
    """
    from ...tools.synthesize.grammar import Request
    from ...tools.synthesize.synthesis import synthesize

    require_suffix(output, ".rules")
    refuse_overwriting(rules, [output])
    opcodes, extra = (tuple(dict.fromkeys(" ".join(each).replace(",", " ").split())) for each in (opcodes, also))
    request = Request(opcodes, extra, size, variables, constants, literals, int(bits), constant_counts)
    options = Options(rules=rules, without=without, proof_timeout=timeout)
    heading = f"# The algebra of {', '.join(opcodes)}, up to {counted(size, 'operation')}. All proved."
    found = synthesize(request, target, options, heading, any_size=any_size, explore=explore)
    if output:
        write_atomically(output, found.text)
    else:
        click.echo(found.text, nl=False)
    say(
        f"{counted(found.rules, 'rule')} from {found.terms:,} terms; {found.derived:,} more candidates follow from "
        f"other rules, and {found.unproved:,} were not proved."
    )
