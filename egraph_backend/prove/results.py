"""What the prover says of a rule."""

from enum import StrEnum

from attrs import field, frozen

from ..support.errors import Location


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"
    NEVER_FIRES = "never fires"  # no instance has guards that can hold, so a proof would say nothing


@frozen
class NamedValue:
    name: str
    size: int
    bits: int


@frozen
class Counterexample:
    """Found by testing or by z3, and confirmed by evaluating both sides."""

    settings: tuple[tuple[str, int], ...]  # those that the rule depends on
    inputs: tuple[NamedValue, ...]
    steps: tuple[NamedValue, ...]  # the intermediate values, with names like "t2 = ishr(t1, b)"
    left: NamedValue
    right: NamedValue
    right_is_undefined: bool = False


@frozen
class ProofResult:
    name: str
    at: Location
    verdict: Verdict
    sizes: tuple[str, ...] = ()  # one for each choice, such as "a@16 b@32"
    claims: int = 0  # the distinct claims that all sizes and settings come to
    freedoms: tuple[str, ...] = ()  # what an inexact rule assumes
    method: str = ""
    seconds: float = field(default=0.0, eq=False)
    cached: bool = field(default=False, eq=False)
    counterexample: Counterexample | None = None
    reason: str = ""  # why it is undecided, or never fires
    suggestions: tuple[str, ...] = ()  # clauses, each of which makes a refuted rule provable
    warnings: tuple[str, ...] = ()
    queries: tuple[str, ...] = field(default=(), repr=False, eq=False)  # SMT-LIB, if asked for

    @property
    def proved(self) -> bool:
        return self.verdict is Verdict.PROVED
