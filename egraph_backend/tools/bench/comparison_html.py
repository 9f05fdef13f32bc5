"""The HTML report: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from pathlib import Path

from ...support.html import render
from . import comparison_text, plots
from .comparison import LABELS, MORE_IS_BETTER, Comparison

_SUMMARIZED = ("instructions", "code_size", "valu", "vgprs", "waves", "latency", "inverse_throughput")


def as_html(comparisons: Sequence[Comparison], by: str, top: int) -> str:
    helpers = {"text": comparison_text, "plots": plots, "verdict": _verdict, "labels": LABELS}
    template = Path(__file__).with_name("comparison.html")
    return render(template, comparisons=comparisons, by=by, top=top, summarized=_SUMMARIZED, **helpers)


def _verdict(statistic: str, change: float) -> str:
    return "" if abs(change) < 5e-5 else "better" if (change > 0) == (statistic in MORE_IS_BETTER) else "worse"
