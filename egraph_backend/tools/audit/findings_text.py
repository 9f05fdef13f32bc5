"""Findings as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent

from ...prove.verdict_text import counterexample_lines
from .findings import AuditVerdict, Finding

_MOST_REASONS = 8


def describe(finding: Finding) -> str:
    outcome: str = finding.outcome
    if finding.outcome is AuditVerdict.INEXACT:
        outcome = f"proved assuming {', '.join(finding.freedoms)}"
    details = [finding.source, finding.rule]
    if finding.counterexample:
        details += [*counterexample_lines(finding.counterexample), "Mesa's folder gives the same two results."]
    heading = ": ".join(filter(None, (str(finding.at), outcome, finding.reason)))
    return "\n".join([heading, *(indent(each, "    ") for each in details if each)])


def totals(findings: Sequence[Finding]) -> Iterator[str]:
    yield f"{len(findings):6} {'rule' if len(findings) == 1 else 'rules'}"
    for outcome in AuditVerdict:
        alike = [each for each in findings if each.outcome is outcome]
        yield f"{len(alike):6} {outcome} ({len(alike) / len(findings):.1%})"
        kinds = Counter(", ".join(each.freedoms) if outcome is AuditVerdict.INEXACT else each.reason for each in alike)
        shown = [(kind, count) for kind, count in kinds.most_common(_MOST_REASONS) if kind]
        yield from (f"{count:12} {kind}" for kind, count in shown)
        if shown and (rest := len(alike) - sum(count for _, count in shown)):
            yield f"{rest:12} others"
