"""What the prover says of a rule."""

from collections.abc import Sequence
from enum import StrEnum

from attrs import evolve, field, frozen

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


def combined(versions: Sequence[ProofResult]) -> ProofResult:
    """The result of a rule, from those of its versions. It may lack a version that could never fire."""
    order = (Verdict.REFUTED, Verdict.UNDECIDED, Verdict.PROVED, Verdict.NEVER_FIRES)
    worst = min(versions, key=lambda each: order.index(each.verdict))
    alike = [each for each in versions if each.proved] if worst.proved else [worst]
    return evolve(
        worst,
        sizes=tuple(dict.fromkeys(sizes for each in alike for sizes in each.sizes)),
        claims=sum(each.claims for each in alike),
        freedoms=tuple(sorted({freedom for each in alike for freedom in each.freedoms})),
        method=", ".join(dict.fromkeys(method for each in alike for method in each.method.split(", "))),
        seconds=sum(each.seconds for each in versions),
        cached=all(each.cached for each in alike),
        warnings=tuple(warning for warning in worst.warnings if all(warning in each.warnings for each in alike)),
        queries=tuple(query for each in versions for query in each.queries),
    )
