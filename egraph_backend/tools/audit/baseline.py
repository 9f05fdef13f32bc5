"""The failures that are known already, by the text of the rule: its line may move."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated

from attrs import frozen

from ...support.files import TextFile
from ...support.schema import Document, one_of
from .findings import AuditVerdict, Finding

_SLOW = "slow"  # proved, but a slower machine may run out of time
_SHARE_OF_TIMEOUT = 0.2


@frozen
class Baseline:
    rules: dict[str, Annotated[str, one_of((AuditVerdict.REFUTED.value, AuditVerdict.UNDECIDED.value, _SLOW))]]

    def is_new(self, finding: Finding) -> bool:
        if finding.outcome is AuditVerdict.REFUTED:
            return self.rules.get(finding.source) != AuditVerdict.REFUTED
        return finding.outcome is AuditVerdict.UNDECIDED and finding.source not in self.rules


def read_baseline(file: TextFile) -> Baseline:
    return Document.json(file).read(Baseline)


def baseline_text(findings: Sequence[Finding], timeout: float) -> str:
    """A rule a line, sorted, so that a change to it reads well in a review."""
    rules: Mapping[str, str] = {
        each.source: each.outcome if is_failure else _SLOW
        for each in findings
        if (is_failure := each.outcome in (AuditVerdict.REFUTED, AuditVerdict.UNDECIDED))
        or each.seconds > _SHARE_OF_TIMEOUT * timeout
    }
    return json.dumps({"version": 1, "rules": dict(sorted(rules.items()))}, indent=1) + "\n"
