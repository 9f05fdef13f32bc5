"""What a left side needs of an e-graph, read from its text: most rules never need to be parsed and sized."""

import re
from functools import lru_cache
from typing import NamedTuple

from ..lang.declarations import Rule
from ..lang.library import Library
from ..lang.statements import CONSTANT_MARK

CONSTANT = "#"
_PLAIN = re.compile(rf"[\w\s(),@.{CONSTANT_MARK}-]*")
_SMALL = re.compile(r"(0|-?[1-9][0-9]?)\s*")
_TOKEN = re.compile(rf"@\w+|[\w.{CONSTANT_MARK}-]+\s*\(?|[,)]")


class Need(NamedTuple):
    """Some term of this opcode has such operands. Each is an opcode, a small integer, CONSTANT, or empty for any."""

    opcode: str
    operands: tuple[str, ...]
    reconverges: bool  # two of them are one value, or are computed from one in at most two steps


@lru_cache(maxsize=8192)
def needs_of(rule: Rule, library: Library) -> tuple[Need, ...]:
    """Nothing, for a pattern with operators or helpers in it."""
    text = rule.statement.clauses[0].text.partition(":")[2]
    calls = (library.find(name, rule.at) for name in rule.called_on_left)
    if not _PLAIN.fullmatch(text) or not all(each and each.kind == "op" for each in calls):
        return ()
    needs: list[Need] = []
    # For each open call, its opcode and its operands: what each is, and how deep its variables lie.
    stack: list[tuple[str, list[tuple[str, dict[str, int]]]]] = [("", [])]
    for token in _TOKEN.findall(text):
        if token.endswith("("):
            stack.append((token[:-1].strip(), []))
        elif token == ")" and len(stack) > 1:
            opcode, operands = stack.pop()
            near = [name for _, depths in operands for name, depth in depths.items() if depth <= 2]
            needs.append(Need(opcode, tuple(kind for kind, _ in operands), len(set(near)) < len(near)))
            stack[-1][1].append((opcode, {name: depth + 1 for _, each in operands for name, depth in each.items()}))
        elif _SMALL.fullmatch(token):
            stack[-1][1].append((token.strip(), {}))
        elif token[0] in f"{CONSTANT_MARK}-0123456789":
            stack[-1][1].append((CONSTANT, {}))
        elif token[0].isalpha() and token.strip() not in ("true", "false", "inf", "nan"):
            stack[-1][1].append(("", {token.strip(): 0}))
        elif token[0] not in "@,":
            stack[-1][1].append(("", {}))
    return tuple(reversed(needs))
