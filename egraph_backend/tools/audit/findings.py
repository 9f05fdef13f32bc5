"""What the audit says of a rule."""

from enum import StrEnum

from attrs import field, frozen

from ...prove.results import Counterexample
from ...support.errors import Location

OUT_OF_TIME = "out of time"


class AuditVerdict(StrEnum):
    PROVED = "proved"
    INEXACT = "proved under a freedom"
    REFUTED = "refuted"
    UNDECIDED = "undecided"
    UNSUPPORTED = "unsupported"


@frozen
class Finding:
    at: Location
    group: str
    source: str  # the rule as Mesa has it
    outcome: AuditVerdict
    rule: str = ""  # in our language; if it has several versions, the one that the outcome is about
    freedoms: tuple[str, ...] = ()  # that the proof needs, or in spite of which the rule is false
    marks: tuple[str, ...] = ()  # the freedoms that Mesa marks the rule with
    counterexample: Counterexample | None = None  # Mesa's folder gives the same two results
    reason: str = ""
    seconds: float = field(default=0.0, eq=False)
