"""Splits a file into statements, and each statement into its clauses."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from attrs import frozen

from ..support.errors import InputError, Location

FORMAT_VERSION = 1
RULE_KINDS = ("rule", "lower", "explore", "spelling", "simplify", "fact", "range")
DEFINITION_KINDS = ("def", "op", "instruction", "modifier", "address")

_START = re.compile(rf"^[^\S\n]*({'|'.join((*RULE_KINDS, *DEFINITION_KINDS, 'version'))})[^\S\n]+(?=\w)", re.M)
# Each branch starts with its own letters and then looks back, which lets the search skip most of the text.
_CLAUSE = re.compile(
    r"=>|=(?<![=!<>]=)(?!=)"
    r"|let(?<![\w.-]let)\s+(?P<let>\w+)\s*="
    r"|for(?<![\w.-]for)\s+(?P<for>\w+(?:\s*,\s*\w+)*)\s+in\b"
    r"|undefined(?<![\w.-]undefined)\s+if(?![\w-])"
    + "".join(rf"|{word}(?<![\w.-]{word})(?![\w-])" for word in ("if", "is", "assuming", "have"))
)
# `#k` as an argument or as a whole pattern marks a constant, as in Mesa. Any other `#` opens a comment.
_HASH = re.compile(r"(?P<before>[(,:] *)#(?P<constant>[^\W\d]\w*)(?= *(?:[@,)]|=>))|#.*")
CONSTANT_MARK = "\x01"


@frozen
class Clause:
    keyword: str  # "" for the statement's head
    name: str  # what a `let` or a `for` binds
    text: str
    at: Location


@frozen
class Statement:
    kind: str
    clauses: tuple[Clause, ...]
    text: str
    at: Location

    @property
    def words(self) -> str:
        """The text, whatever its layout."""
        return " ".join(self.text.split())


def read_statements(text: str, file: str) -> Iterator[Statement]:
    lines = [_HASH.sub(_without_hash, line) if "#" in line else line for line in text.split("\n")]
    text = "\n".join(lines).replace("\xa0", " ")
    line_starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def locate(offset: int) -> Location:
        line = bisect_right(line_starts, offset)
        return Location(file, line, offset - line_starts[line - 1] + 1)

    starts = list(_START.finditer(text))
    if stray := re.search(r"\S", text[: starts[0].start()] if starts else text):
        raise InputError("expected a statement, such as `rule NAME: LEFT => RIGHT`", locate(stray.start()))
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        end = following.start() if following else len(text)
        at = locate(start.start(1))
        if start[1] == "version":
            _check_version(text[start.end() : end].strip(), at)
            continue
        clauses = tuple(
            Clause(keyword, name, text[first:last], locate(first))
            for keyword, name, first, last in _clause_spans(text, start.end(), end)
        )
        yield Statement(start[1], clauses, text[start.start(1) : end].strip().replace(CONSTANT_MARK, "#"), at)


def _without_hash(match: re.Match[str]) -> str:
    return f"{match['before']}{CONSTANT_MARK}{match['constant']}" if match["constant"] else ""


def _clause_spans(text: str, first: int, end: int) -> Iterator[tuple[str, str, int, int]]:
    keyword = name = ""
    depth, counted = 0, first
    for token in _CLAUSE.finditer(text, first, end):
        before, counted = text[counted : token.start()], token.end()
        depth += before.count("(") + before.count("[") - before.count(")") - before.count("]")
        if token[0] == "=>" or (depth == 0 and not text.startswith(":", counted)):
            yield keyword, name, first, token.start()
            keyword, name, first, depth = token[0].split()[0], token["let"] or token["for"] or "", counted, 0
    yield keyword, name, first, end


def _check_version(version: str, at: Location) -> None:
    if version != str(FORMAT_VERSION):
        raise InputError(f"this release reads version {FORMAT_VERSION} of the language, not {version[:20]!r}", at)
