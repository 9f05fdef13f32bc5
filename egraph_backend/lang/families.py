"""Writes out a rule with `for` clauses as one rule for each choice of its words."""

import math
import re
from collections.abc import Collection, Iterator
from itertools import product

from ..support.errors import InputError
from .statements import Clause, Statement

MOST_MEMBERS = 256
_WORD = r"[\w.-]+"
_ROW = rf"\s*(?:\(\s*{_WORD}(?:\s*,\s*{_WORD})*\s*\)|{_WORD})\s*"
_ROWS = re.compile(rf"{_ROW}(?:,{_ROW})*(?:,\s*)?")
_LOOP_HEAD = re.compile(r"\bfor\s[\w\s,]+?\sin\b")
_BETWEEN_WORDS = re.compile(r"([\W_]+)")


def members(statement: Statement) -> Iterator[Statement]:
    """A variable is replaced wherever it is a word, or a part of one between `_` and `-`: `v_cmp_TEST_f32`."""
    loops = [clause for clause in statement.clauses if clause.keyword == "for"]
    if not loops:
        yield statement
        return
    tables = [_rows(loop) for loop in loops]
    if math.prod(map(len, tables)) > MOST_MEMBERS:
        raise InputError(f"a rule may stand for {MOST_MEMBERS} rules at most", statement.at)
    head, *others = (clause for clause in statement.clauses if clause.keyword != "for")
    text = statement.text
    for loop in loops:
        text = _without(loop, text)
    name = head.text.partition(":")[0]
    # Each member needs a name of its own.
    unnamed = [next(iter(table[0])) for table in tables if table[0].keys().isdisjoint(_split(name, table[0]))]
    full_name = "-".join([name.rstrip(), *unnamed])
    head = Clause("", "", head.text.replace(name, full_name, 1), head.at)
    text = text.replace(f"{name}:", f"{full_name}:", 1)
    variables = {variable for table in tables for variable in table[0]}
    parts = [_split(each, variables) for each in (text, head.text, *(clause.text for clause in others))]
    for rows in product(*tables):
        words = {variable: word for row in rows for variable, word in row.items()}
        whole, *texts = ("".join(map(words.get, each, each)) for each in parts)
        clauses = (Clause(old.keyword, old.name, new, old.at) for old, new in zip((head, *others), texts, strict=True))
        yield Statement(statement.kind, tuple(clauses), whole, statement.at)


def _rows(loop: Clause) -> list[dict[str, str]]:
    variables = re.findall(r"\w+", loop.name)
    rows = [re.findall(_WORD, row) for row in re.findall(rf"\([^()]*\)|{_WORD}", loop.text)]
    if not _ROWS.fullmatch(loop.text) or any(len(row) != len(variables) for row in rows):
        raise InputError("expected `for OP in umin, umax`, or `for OP, OTHER in (umin, umax), (umax, umin)`", loop.at)
    return [dict(zip(variables, row, strict=True)) for row in rows]


def _without(loop: Clause, text: str) -> str:
    rows = loop.text.rstrip()
    for head in _LOOP_HEAD.finditer(text):
        if text.startswith(rows, head.end()):
            return text[: head.start()].rstrip() + text[head.end() + len(rows) :]
    return text


def _split(text: str, variables: Collection[str]) -> list[str]:
    """Each variable in the text is a part of its own."""
    if all(map(str.isalnum, variables)):  # the usual case needs no pattern compiled for it
        return _BETWEEN_WORDS.split(text)
    longest_first = sorted(variables, key=len, reverse=True)
    return re.split(rf"(?<![^\W_])({'|'.join(longest_first)})(?![^\W_])", text)
