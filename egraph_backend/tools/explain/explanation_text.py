"""An explanation as text and as JSON."""

from collections.abc import Iterator
from typing import Any

from attrs import asdict

from ...support.tables import printable
from ..notation import shortened
from .explanation import Explained, Explanation, Reason

_MOST_LINES = 8  # of NIR, for one instruction


def as_text(explanation: Explanation, shown: list[Explained], alternatives: int) -> str:
    def paragraph(instruction: Explained) -> Iterator[str]:
        head = f"{instruction.offset:04x}  {instruction.text}"
        is_plain = all(not each.lines and not each.rules for each in instruction.reasons)
        roles = dict.fromkeys(each.role for each in instruction.reasons if each.role != "selected")
        yield f"{head}  ; {', '.join(roles)}" if roles else head
        for reason in () if is_plain else instruction.reasons:
            yield from (f"      {label:8}{text}" for label, text in _details(explanation, reason, alternatives))

    return "\n".join(printable(line) for each in shown for line in paragraph(each))


def as_json(explanation: Explanation, shown: list[Explained], alternatives: int) -> dict[str, Any]:
    def plain(reason: Reason) -> dict[str, Any]:
        record = {"role": reason.role, "lines": reason.lines, "rules": [rule.name for rule in reason.rules]}
        if reason.cost is None:
            return record
        lost = [asdict(each) for each in reason.alternatives[:alternatives]]
        return record | {"value": reason.value, "text": reason.text, "cost": reason.cost, "alternatives": lost}

    compiled, reasons = explanation.stages.compiled, [reason for each in shown for reason in each.reasons]
    return {
        "version": 1,
        "name": compiled.name,
        "target": compiled.target,
        "instructions": [
            {"offset": each.offset, "text": each.text, "reasons": list(map(plain, each.reasons))} for each in shown
        ],
        "nir": {
            line: explanation.listing.lines[line].strip()
            for line in sorted({n for each in reasons for n in each.lines})
        },
        "rules": {
            rule.name: {"file": rule.at.file, "line": rule.at.line, "text": rule.statement.text}
            for reason in reasons
            for rule in reason.rules
        },
    }


def _details(explanation: Explanation, reason: Reason, alternatives: int) -> Iterator[tuple[str, str]]:
    for index, line in enumerate(reason.lines[:_MOST_LINES]):
        yield "" if index else "NIR", f"{line}: {' '.join(explanation.listing.lines[line].split())}"
    if len(reason.lines) > _MOST_LINES:
        yield "", f"and {len(reason.lines) - _MOST_LINES} more lines"
    if reason.rules:
        yield "rules", ", ".join(rule.name for rule in reason.rules)
    if reason.cost is not None:
        yield "chosen", f"{reason.cost:6.2f}  {assignment(reason.value, reason.text)}"
    for index, each in enumerate(reason.alternatives[:alternatives]):
        rule = f"  [{each.rule}]" if each.rule else ""
        yield "" if index else "lost", f"{each.extra:+6.2f}  {assignment(each.value, shortened(each.text))}{rule}"


def assignment(value: str, text: str) -> str:
    return f"{value} = {text}" if value else text
