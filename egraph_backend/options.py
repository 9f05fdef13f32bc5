"""What a user may choose about a compile."""

from attrs import frozen

from .saturate.saturation import Budget


@frozen(kw_only=True)
class Options:
    level: int = 2  # -O0 to -O3
    exact: bool = False  # no rewrite that could change a float result
    verify: bool = False  # check the register allocation symbolically
    max_vgprs: int | None = None
    max_sgprs: int | None = None


BUDGETS = (Budget(rounds=0), Budget(rounds=3, growth=2.0), Budget(), Budget(rounds=12, growth=8.0, spare_terms=4000))
