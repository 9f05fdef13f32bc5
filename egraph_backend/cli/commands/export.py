"""egb export"""

import sys
from pathlib import Path

import click

from ...support.errors import InputError, Location
from ...support.files import TextFile
from ...support.progress import say
from ...support.tables import printable
from ..options import PATH, SECONDS


@click.command("export")
@click.argument("file", metavar="FILE.rules", type=PATH)
@click.option("--only", metavar="NAME", multiple=True, help="Just this rule; * matches any text.")
@click.option("--timeout", type=SECONDS, default=60, help="CPU seconds a rule [60].")
def command(file: Path, only: tuple[str, ...], timeout: float) -> None:
    """Print rules in the form of Mesa's nir_opt_algebraic.py.

    Each tuple is read back and proved first. A comment says why a rule has none.

    \b
    egb export my.rules > my.py
    """
    from ...prove.api import ProofOptions, by_name, prove_rules, rules_in
    from ...prove.verdict_text import describe
    from ...tools.export.exporter import export
    from ...tools.export.terms import NoMesaForm
    from .prove import status_of

    library, rules = rules_in([TextFile.of(file)], only)
    if not (rules := [rule for rule in rules if rule in library.rules]):
        raise InputError("it has no rule to export", Location(str(file)))
    options, lines = ProofOptions(timeout, advise=False), []
    results = prove_rules(library, rules, options)
    for (rule, *_), result in zip(by_name(rules), results, strict=True):
        if not result.proved:
            say(describe(result))
            lines.append(f"# {rule.name} is left out: {result.verdict}")
            continue
        try:
            tuples, narrower = export(rule, library, options)
            note = f"; {' and '.join(narrower)} asks more than its guard" if narrower else ""
            lines += [f"# {rule.name}{note}", *(f"{each}," for each in tuples)]
        except NoMesaForm as reason:
            lines.append(f"# {rule.name} has no Mesa form: {reason}")
    click.echo("\n".join(["optimizations = [", *(f"   {printable(line)}" for line in lines), "]"]))
    sys.exit(status_of(results))
