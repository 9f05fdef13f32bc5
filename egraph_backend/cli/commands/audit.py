"""egb audit"""

import json
import sys
from contextlib import closing
from pathlib import Path

import click

from ...support.progress import with_progress
from ..main import Status
from ..options import PATH, SECONDS, jobs_option, json_option


@click.command("audit")
@click.argument("file", type=PATH)
@click.option("--all", "show_all", is_flag=True, help="Show every rule, not just the refuted ones.")
@click.option("--only", metavar="TEXT", default="", help="Just the rules that have this text, such as an opcode.")
@json_option
@jobs_option
@click.option("--timeout", type=SECONDS, default=5, help="CPU seconds a rule [5].")
def command(file: Path, show_all: bool, only: str, as_json: bool, jobs: int, timeout: float) -> None:
    """Prove or refute the rules of Mesa's nir_opt_algebraic.py.

    FILE is that file, or a small one with a list named `optimizations` in the same form. It is a Python program, and
    is RUN, in a subprocess with your rights: give only a file that you trust.

    \b
    egb audit -j 2 mesa/src/compiler/nir/nir_opt_algebraic.py
    egb audit --all --only ubfe mesa/src/compiler/nir/nir_opt_algebraic.py
    """
    from ...nir.mesa_folder import mesa_opcodes
    from ...prove.verdict_text import plain_data
    from ...tools.audit import findings_text as report
    from ...tools.audit.findings import AuditVerdict
    from ...tools.audit.judge import audit
    from ...tools.audit.source import read_mesa_rules

    mesa_opcodes()  # if the folder is missing, say so before anything is run
    if file.is_file():
        click.echo(f"{file} is a Python program: running it in a subprocess to get its rules", err=True)
    if not (rules := [rule for rule in read_mesa_rules(file) if only in str(rule)]):
        raise click.UsageError(f"no rule has the text `{only}`")
    with closing(audit(rules, timeout, jobs)) as outcomes:
        findings = list(with_progress(outcomes, len(rules)))
    if as_json:
        click.echo(json.dumps(list(map(plain_data, findings)), indent=2))
    else:
        shown = [finding for finding in findings if show_all or finding.outcome is AuditVerdict.REFUTED]
        click.echo("\n\n".join([*map(report.describe, shown), "\n".join(report.totals(findings))]))
    found = {finding.outcome for finding in findings}
    if AuditVerdict.REFUTED in found:
        sys.exit(Status.NO)
    sys.exit(Status.UNDECIDED if AuditVerdict.UNDECIDED in found else Status.DONE)
