"""egb audit"""

import json
import sys
from contextlib import closing
from pathlib import Path

import click

from ...support.files import TextFile, refuse_overwriting, write_atomically
from ...support.progress import with_progress
from ..main import Status
from ..options import PATH, SECONDS, jobs_option, json_option
from ..outputs import require_suffix


@click.command("audit")
@click.argument("file", type=PATH)
@click.option("--all", "show_all", is_flag=True, help="Show every rule, not just the refuted ones.")
@click.option("--only", metavar="TEXT", default="", help="Just the rules that have this text, such as an opcode.")
@json_option
@jobs_option
@click.option("--timeout", type=SECONDS, default=5, help="CPU seconds a rule [5].")
@click.option("--baseline", type=PATH, metavar="FILE.json", help="Show, and fail on, only what this does not list.")
@click.option("--write-baseline", type=PATH, metavar="FILE.json", help="List the refuted and undecided rules here.")
@click.option("--no-cache", is_flag=True, help="Neither read nor keep findings, so do not resume.")
def command(
    file: Path,
    show_all: bool,
    only: str,
    as_json: bool,
    jobs: int,
    timeout: float,
    baseline: Path | None,
    write_baseline: Path | None,
    no_cache: bool,
) -> None:
    """Prove or refute the rules of Mesa's nir_opt_algebraic.py.

    FILE is that file, or a small one in the same form. It is a Python program, and is RUN, in a subprocess with your
    rights: give only a file that you trust. An interrupted audit resumes.

    \b
    egb audit -j 2 mesa/src/compiler/nir/nir_opt_algebraic.py --write-baseline known.json
    egb audit -j 2 mesa/src/compiler/nir/nir_opt_algebraic.py --baseline known.json
    egb audit --all --only ubfe mesa/src/compiler/nir/nir_opt_algebraic.py
    """
    from ...algebraic.source import read_mesa_rules
    from ...nir.mesa_folder import mesa_opcodes
    from ...prove.verdict_text import plain_data
    from ...tools.audit import findings_text as report
    from ...tools.audit.baseline import Baseline, baseline_text, read_baseline
    from ...tools.audit.cache import FindingCache
    from ...tools.audit.findings import AuditVerdict
    from ...tools.audit.judge import audit

    if only and write_baseline:
        raise click.UsageError("a baseline is of the whole file, so --write-baseline does not go with --only")
    require_suffix(write_baseline, ".json")
    refuse_overwriting([file], [write_baseline])
    mesa_opcodes()  # if the folder is missing, say so before anything is run
    source, known = TextFile.of(file), read_baseline(TextFile.of(baseline)) if baseline else Baseline({})
    click.echo(f"{file} is a Python program: running it in a subprocess to get its rules", err=True)
    if not (rules := [rule for rule in read_mesa_rules(source, assume_mesa_25=True) if only in str(rule)]):
        raise click.UsageError(f"no rule has the text `{only}`")
    with closing(audit(rules, timeout, jobs, None if no_cache else FindingCache.of_user())) as outcomes:
        findings = list(with_progress(outcomes, len(rules), logged=True))
    if write_baseline:
        write_atomically(write_baseline, baseline_text(findings, timeout))
    new = [finding for finding in findings if known.is_new(finding)]
    refuted = [finding for finding in new if finding.outcome is AuditVerdict.REFUTED]
    if as_json:
        records = [plain_data(each) | ({"new": known.is_new(each)} if baseline else {}) for each in findings]
        click.echo(json.dumps(records, indent=2))
    else:
        totals = [*report.totals(findings), *[f"{len(new):6} not in the baseline"] * bool(baseline)]
        shown = findings if show_all else new if baseline else refuted
        click.echo("\n\n".join([*map(report.describe, shown), "\n".join(totals)]))
    if new and (baseline or not write_baseline):
        sys.exit(Status.NO if refuted else Status.UNDECIDED)
