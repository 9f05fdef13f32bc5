"""What is reported of a rule. A line is one of the NIR; an expression has none."""

from typing import NamedTuple


class Miss(NamedTuple):
    """A place where the rule nearly fired."""

    line: int | None
    term: str
    kind: str  # "operand", "size", "guard", "target", "float controls", "exact" or "budget"
    cause: str
    distance: float  # 0 where the whole left side is there


class Code(NamedTuple):
    text: str
    rule: str
    cost: float  # with the operands that only it needs


class Loss(NamedTuple):
    """A place where the rule fired, and the code does not rest on it."""

    line: int | None
    term: str
    cause: str
    won: Code | None = None
    lost: Code | None = None

    @property
    def distance(self) -> float:
        return self.lost.cost - self.won.cost if self.won and self.lost else float("inf")


class Usage(NamedTuple):
    """The counts are of values in the e-graph."""

    rule: str
    matched: int  # its left side was found
    allowed: int  # and its guards were shown to hold
    chosen: int  # the chosen code rests on it
    misses: list[Miss]  # the nearest, if it was never allowed
    losses: list[Loss]  # the narrowest, if it was allowed and never chosen
