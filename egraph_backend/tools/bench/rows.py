"""The results file: CSV with one row, on one line, for each shader, target and configuration."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum

from ...support.errors import InputError, Location
from ...support.tables import printable

Row = Mapping[str, str | int | float]  # an absent cell is an empty one

FORMAT = 1
KEY = ("shader", "target", "configuration")
STATISTICS = (
    *("instructions", "code_size", "valu", "salu", "vmem", "smem", "lds", "vopd", "copies", "branches", "waits"),
    *("vmem_clauses", "smem_clauses", "vgprs", "sgprs", "spilled_vgprs", "spilled_sgprs", "scratch_size", "waves"),
    *("latency", "inverse_throughput", "predicted_cost", "cost_bound", "terms", "saturation_rounds"),
)
TIMES = ("seconds", "saturation_seconds", "extraction_seconds")  # of CPU time; the first is the whole compile's
COLUMNS = (
    *(*KEY, "status", "wave_size", *STATISTICS, "saturation_stop", "classes", "nodes", *TIMES, "message"),
    *("level", "exact", "cost", "extractor", "rules", "without", "machine", "max_vgprs", "max_sgprs", "ilp_timeout"),
    *("cost_parameters", "budget"),
    *("code_hash", "input_hash", "settings_hash", "compiler", "libraries", "format"),
)
HEADER = ",".join(COLUMNS) + "\n"
_NUMBERS = frozenset((*STATISTICS, *TIMES, "wave_size", "classes", "nodes", "level", "exact", "format"))
_NEEDED = (*KEY, "status", "format")
_FORMULA = re.compile(r"\s*[=+\-@']")


class RowStatus(StrEnum):
    OK = "ok"
    REFUSED = "refused"  # bad or unsupported input
    TIMEOUT = "timeout"
    CRASHED = "crashed"  # a bug, or the process was killed


def line_of(row: Row) -> str:
    cells = [_cell(row.get(column, ""), column) for column in COLUMNS]
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(cells)
    return line.getvalue()


def _cell(value: str | int | float, column: str) -> str | int | float:
    """Text is quoted, and gets an apostrophe in front where a spreadsheet would take it for a formula."""
    if column in _NUMBERS and not isinstance(value, str):
        return int(value) if value == int(value) else value
    return printable(f"'{value}" if _FORMULA.match(str(value)) else str(value))


def read_rows(lines: Iterable[str], file: str) -> Iterator[Row]:
    """Also as a spreadsheet saves them: with other separators, empty rows, or columns moved, added or taken out."""
    lines = iter(lines)
    header = next(lines, "")
    separator = max(",;\t", key=header.count)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        names = next(csv.reader([header], delimiter=separator), [])
        columns = ["_".join(re.findall(r"[^\W_]+", name.lower())) for name in names]
        _check_columns(columns, Location(file, 1))
        for cells in reader:
            if any(cell.strip() for cell in cells):
                at = Location(file, reader.line_num + 1)
                if len(cells) < len(columns) or any(cells[len(columns) :]):
                    raise InputError(f"this row has {len(cells)} cells, and the header {len(columns)}", at)
                yield _row(zip(columns, cells, strict=False), at)
    except csv.Error as error:
        raise InputError(f"this is not CSV: {error}", Location(file, reader.line_num + 1)) from None


def _check_columns(columns: list[str], at: Location) -> None:
    for name in COLUMNS:
        if name in _NEEDED and name not in columns:
            raise InputError(f"the first line must be the header from `egb bench`, and has no column `{name}`", at)
        if columns.count(name) > 1:
            raise InputError(f"there are two columns `{name}`", at)


def _row(cells: Iterable[tuple[str, str]], at: Location) -> Row:
    row: dict[str, str | int | float] = dict.fromkeys(KEY, "")
    for column, cell in cells:
        if cell.strip():
            row[column] = _number(cell, column, at) if column in _NUMBERS else cell.removeprefix("'")
    if row.get("format") != FORMAT:
        raise InputError(f"this row has format `{row.get('format', '')}`, and only {FORMAT} can be read", at)
    row["status"] = status = str(row.get("status", "")).strip().lower()
    if status not in list(RowStatus):
        raise InputError(f"`status` must be one of {', '.join(RowStatus)}, not `{status}`", at)
    return row


def _number(cell: str, column: str, at: Location) -> int | float:
    try:
        number = float(cell)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"`{column}` must be a plain number, such as 1234.5, not `{cell:.40}`", at)
    if not number.is_integer() and column not in (*TIMES, "predicted_cost", "cost_bound"):
        raise InputError(f"`{column}` must be a whole number with no separators, not `{cell:.40}`", at)
    return int(number) if number.is_integer() else number
