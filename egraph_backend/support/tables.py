"""Counts and columns. What a user wrote stays text: it is never wrapped, or read as markup or as a number."""

import re
from collections.abc import Iterable

_CONTROL = "[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]"


def printable(text: str) -> str:
    """A file's name may have line breaks, or bytes that are not UTF-8."""
    return re.sub(_CONTROL, lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def table(rows: Iterable[Iterable[object]], columns: str, gap: str = "  ") -> list[str]:
    """`columns` has a word for each: `<` or `>` for its alignment, then any least width, as in "<20 > >"."""
    cells, forms = [[printable(str(cell)) for cell in row] for row in rows], columns.split()
    specs = [form[0] + str(max([int(form[1:] or 0), *(len(row[n]) for row in cells)])) for n, form in enumerate(forms)]
    return [gap.join(map(format, row, specs)).rstrip() for row in cells]
