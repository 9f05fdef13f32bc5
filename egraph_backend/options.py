"""What a user may choose about a compile."""

import os
from collections.abc import Iterable

from attrs import field, frozen

from .files import TextFile
from .saturate.saturation import Budget

_Name = str | os.PathLike[str] | TextFile


def _files(given: _Name | Iterable[_Name]) -> tuple[TextFile, ...]:
    names = [given] if isinstance(given, str | os.PathLike | TextFile) else given
    return tuple(dict.fromkeys(map(TextFile.of, names)))


def _names(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


@frozen(kw_only=True)
class Options:
    """Files are read at once, so that the same options mean the same in any process and on any machine."""

    level: int = 2  # -O0 to -O3
    exact: bool = False  # no rewrite that could change a float result
    verify: bool = False  # check the register allocation symbolically
    max_vgprs: int | None = None
    max_sgprs: int | None = None
    rules: tuple[TextFile, ...] = field(default=(), converter=_files)  # more rules, which are proved before any is used
    without: tuple[str, ...] = field(default=(), converter=_names)  # rules and families to turn off
    proof_timeout: float = 60.0  # in seconds, for each of `rules`


BUDGETS = (Budget(rounds=0), Budget(rounds=3, growth=2.0), Budget(), Budget(rounds=12, growth=8.0, spare_terms=4000))
