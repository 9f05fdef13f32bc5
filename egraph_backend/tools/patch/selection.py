"""Which shaders `--only` and `--skip` name."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ...support.errors import InputError
from .survey import Pairing

_RANGE = re.compile(r"(\d{1,9})?(-(\d{1,9})?)?")


def with_selection(pairings: Sequence[Pairing], only: Sequence[str], skip: Sequence[str]) -> list[Pairing]:
    """Those that are left out get an obstacle."""
    wanted, unwanted = _named(pairings, only, "--only"), _named(pairings, skip, "--skip")

    def obstacle(index: int) -> str:
        if index in unwanted:
            return "left out by --skip"
        return "left out by --only" if only and index not in wanted else ""

    return [each._replace(obstacle=each.obstacle or obstacle(index)) for index, each in enumerate(pairings)]


def _named(pairings: Sequence[Pairing], texts: Sequence[str], flag: str) -> set[int]:
    """A name must be some shader's. A range may be empty, as happens in a bisection."""
    chosen: set[int] = set()
    for item in (each.strip() for text in texts for each in text.split(",")):
        if item.strip("-") and (found := _RANGE.fullmatch(item)):
            first, last = int(found[1] or 1), int(found[3] or 10**9) if found[2] else int(found[1])
            if last < first:
                raise InputError(f"{flag}: the range {item} runs backwards")
            named = {
                index for index, each in enumerate(pairings) if each.logged and first <= each.logged.number <= last
            }
            is_known = bool(named or found[2])
        else:
            named = {index for index, each in enumerate(pairings) if fnmatchcase(each.cached.name, item)}
            is_known = bool(named)
        if not is_known:
            raise InputError(
                f"{flag}: no shader is {item[:40]!r}; give numbers or names from the table, or a range: 1-20"
            )
        chosen |= named
    return chosen
