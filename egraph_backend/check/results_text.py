"""The results of checks, for people and for programs."""

from collections import Counter
from collections.abc import Sequence

from attrs import asdict

from .results import CheckResult, Verdict


def describe(result: CheckResult, *, of_expression: bool = False) -> str:
    evidence, head = result.evidence, f"{result.verdict.value:<9}  {result.name}  {result.target}"
    if result.verdict is Verdict.AGREES and of_expression:
        head += f"  {evidence.compared:,} values"
    elif result.verdict is Verdict.AGREES:
        reached, blocks = evidence.blocks_reached, evidence.blocks
        masked = f" ({evidence.masked:,} more not compared)" if evidence.masked else ""
        head += f"  {evidence.compared:,} bytes in {evidence.runs} run{'s' if evidence.runs > 1 else ''}{masked}"
        head += f", {evidence.stores_seen} of {evidence.stores} stores"
        head += f", {reached} of {blocks} blocks ({reached / blocks:.0%})"
    return "\n    ".join([head, *result.causes])


def as_json(result: CheckResult) -> dict[str, object]:
    head = {"name": result.name, "target": result.target, "verdict": result.verdict.value, "causes": result.causes}
    return {**head, "suspect": result.is_suspect, **asdict(result.evidence)}


def summary(results: Sequence[CheckResult], refused: int) -> str:
    counts = Counter(each.verdict for each in results)
    text = f"{counts[Verdict.AGREES]} agree, {counts[Verdict.DIFFERS]} differ, {counts[Verdict.UNDECIDED]} undecided"
    shares = [each.evidence.blocks_reached / each.evidence.blocks for each in results if each.verdict is Verdict.AGREES]
    if refused:
        text += f", {refused} refused"
    if shares:
        text += f"; those that agree reach {sum(shares) / len(shares):.0%} of their blocks on average"
    return text
