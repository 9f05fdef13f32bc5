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
        share = (
            f"{evidence.blocks_reached} of {evidence.blocks} blocks ({evidence.blocks_reached / evidence.blocks:.0%})"
        )
        masked = f" ({evidence.masked:,} more not compared)" * bool(evidence.masked)
        head += f"  {evidence.compared:,} bytes in {evidence.runs} run{'s' * (evidence.runs > 1)}{masked}"
        head += f", {evidence.stores_seen} of {evidence.stores} stores, {share}"
    return "\n    ".join([head, *result.causes])


def as_json(result: CheckResult) -> dict[str, object]:
    head = {"name": result.name, "target": result.target, "verdict": result.verdict.value, "causes": result.causes}
    return {**head, **asdict(result.evidence)}


def summary(results: Sequence[CheckResult], refused: int) -> str:
    counts = Counter(each.verdict for each in results)
    text = f"{counts[Verdict.AGREES]} agree, {counts[Verdict.DIFFERS]} differ, {counts[Verdict.UNDECIDED]} undecided"
    shares = [each.evidence.blocks_reached / each.evidence.blocks for each in results if each.verdict is Verdict.AGREES]
    text += f", {refused} refused" * bool(refused)
    return text + (
        f"; those that agree reach {sum(shares) / len(shares):.0%} of their blocks on average" if shares else ""
    )
