"""What a check concludes."""

from enum import Enum

from attrs import frozen


class Verdict(Enum):
    AGREES = "agrees"
    DIFFERS = "differs"  # also: the code faults, a checker objects to it, or the compiler fails
    UNDECIDED = "undecided"


@frozen
class Evidence:
    runs: int = 0  # that were compared
    compared: int = 0  # bytes stored, or values of an expression
    blocks_reached: int = 0
    blocks: int = 0
    masked: int = 0  # bytes that were stored too, but with bits that are not compared
    stores_seen: int = 0  # the store instructions with an observable effect
    stores: int = 0


@frozen
class CheckResult:
    name: str  # the file, or the expression
    target: str
    verdict: Verdict
    causes: tuple[str, ...] = ()
    evidence: Evidence = Evidence()
    is_suspect: bool = False  # it is undecided for something that the code does, and not for want of evidence

    @property
    def agrees(self) -> bool:
        return self.verdict is Verdict.AGREES
