"""A comparison as text, in the form that Mesa's commit messages have, and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import asdict

from ...support.tables import printable, table
from .aco import CAVEATS
from .comparison import LABELS, MORE_IS_BETTER, Comparison, RowPair, relative

_MOST_NAMES = 5
_OWN_CAVEAT = "Latency and InvThroughput are estimates from a static model, not timings."


def title(comparison: Comparison) -> str:
    return printable(f"{comparison.target}: {comparison.before.name} -> {comparison.after.name}")


def caveats(comparisons: Sequence[Comparison]) -> Sequence[str]:
    return CAVEATS if any(each.before.is_aco for each in comparisons) else (_OWN_CAVEAT,)


def percent(fraction: float) -> str:
    return f"{100 * fraction:+.2f}%"


def totals(comparison: Comparison) -> Iterator[str]:
    """A statistic that changed in no shader is left out. A split has the gain first."""
    affected, count = len(comparison.affected), len(comparison.pairs)
    yield f"Totals from {affected} ({affected / max(count, 1):.2%} of {count}) affected shaders:"
    for name in comparison.statistics:
        total = comparison.total(name)
        if total.decrease or total.increase:
            change = percent(relative(total.before, total.after))
            line = f"{LABELS[name]}: {total.before:.0f} -> {total.after:.0f} ({change})"
            if total.decrease and total.increase:
                split = [percent(-total.decrease / total.before), percent(total.increase / total.before)]
                line += f"; split: {', '.join(reversed(split) if name in MORE_IS_BETTER else split)}"
            yield line


def omissions(comparison: Comparison) -> Iterator[str]:
    for reason, shaders in comparison.left_out.items():
        names = ", ".join(shaders[:_MOST_NAMES]) + (", ..." if len(shaders) > _MOST_NAMES else "")
        yield printable(f"Left out {len(shaders)} {reason}: {names}")


def extremes(comparison: Comparison, by: str) -> dict[str, list[RowPair]]:
    return {"helped": comparison.helped(by), "hurt": comparison.hurt(by)} if by in comparison.statistics else {}


def change(pair: RowPair, statistic: str) -> str:
    before, after = pair.values(statistic)
    return f"{before:.0f} -> {after:.0f} ({percent(relative(before, after))})"


def as_text(comparisons: Sequence[Comparison], by: str, top: int) -> str:
    paragraphs = []
    for comparison in comparisons:
        paragraphs.append([title(comparison), *omissions(comparison), *totals(comparison)])
        for kind, pairs in extremes(comparison, by).items():
            if shown := pairs[:top]:
                lines = table((("", pair.shader, change(pair, by)) for pair in shown), "< < <")
                paragraphs.append([f"Most {kind} of {len(pairs)}, by {LABELS[by]}:", *lines])
    return "\n\n".join("\n".join(lines) for lines in (*paragraphs, caveats(comparisons)))


def as_json(comparisons: Sequence[Comparison], by: str, top: int) -> dict[str, Any]:
    records = [
        {
            "target": each.target,
            "before": each.before.name,
            "after": each.after.name,
            "shaders": len(each.pairs),
            "affected": len(each.affected),
            "left_out": each.left_out,
            "totals": {n: asdict(each.total(n)) | {"mean_ratio": each.mean_ratio(n)} for n in each.statistics},
            **{
                kind: [{"shader": p.shader, "before": p.before[by], "after": p.after[by]} for p in pairs[:top]]
                for kind, pairs in extremes(each, by).items()
            },
        }
        for each in comparisons
    ]
    return {"version": 1, "by": by, "comparisons": records, "caveats": caveats(comparisons)}
