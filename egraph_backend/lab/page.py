"""The HTML report: one file, with no script and nothing to fetch."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from . import plots, report
from .comparison import LABELS, MORE_IS_BETTER, Comparison, Pair, relative

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>egb report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff; }
body { max-width: 62em; margin: 2em auto; padding: 0 1em; overflow-wrap: break-word; }
h2 { border-bottom: 1px solid #ccc; margin-top: 2em; }
pre { background: #f4f4f4; padding: .8em; overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .9em; margin: .8em 0; }
table { display: block; overflow-x: auto; }
th, td { padding: .15em .7em; text-align: right; border-bottom: 1px solid #e4e4e4; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
.better { color: #0a6b2d; } .worse { color: #b3261e; }
figure { margin: 1.2em 0; } figcaption, .note { color: #555; font-size: .9em; } img { width: 100%; }
</style>
<h1>egb report</h1>
"""
_SUMMARIZED = ("instructions", "code_size", "valu", "vgprs", "waves", "latency", "inverse_throughput")


def as_html(comparisons: Sequence[Comparison], by: str, top: int) -> str:
    parts = [_HEAD, *(_element("p", note, "note") for note in report.caveats(comparisons))]
    parts += [_element("p", "The change in the geometric mean over all shaders:"), _summary(comparisons)]
    for target in dict.fromkeys(each.target for each in comparisons):
        own = [each for each in comparisons if each.target == target]
        parts += [_element("h2", target), _figure(plots.cost_against_time(own, by), "Cost against compile time.")]
        for comparison in own:
            parts += _section(comparison, by, top)
    return "\n".join(filter(None, parts)) + "\n</html>\n"


def _summary(comparisons: Sequence[Comparison]) -> str:
    rows = (
        [_element("td", report.title(each)), _element("td", str(len(each.pairs)))]
        + [_mean_change(each, name) for name in _SUMMARIZED]
        for each in comparisons
    )
    return _table(["Comparison", "Shaders", *(LABELS[name] for name in _SUMMARIZED)], rows)


def _mean_change(comparison: Comparison, statistic: str) -> str:
    ratio = comparison.mean_ratio(statistic) if statistic in comparison.statistics else None
    return _element("td", "") if ratio is None else _change(statistic, ratio - 1)


def _section(comparison: Comparison, by: str, top: int) -> Iterator[str]:
    yield _element("h3", report.title(comparison))
    yield from (_element("p", line, "worse") for line in report.omissions(comparison))
    yield _element("pre", "\n".join(report.totals(comparison)))
    yield _figure(plots.ratio_distribution(comparison, by), "The distribution of the ratios, after over before.")
    for kind, pairs in report.extremes(comparison, by).items():
        if rows := [_shader_row(pair, by) for pair in pairs[:top]]:
            yield _table([f"Most {kind} of {len(pairs)}, by {LABELS[by]}", "Before", "After", "Change"], rows)
    ours = comparison.after
    caption = f"Predicted cost against final statistics for {ours.name}; r is the correlation of their logarithms."
    yield _figure(plots.predicted_against_final(ours, comparison.target), caption)


def _shader_row(pair: Pair, statistic: str) -> list[str]:
    before, after = pair.values(statistic)
    cells = (_element("td", text) for text in (pair.shader, f"{before:.0f}", f"{after:.0f}"))
    return [*cells, _change(statistic, relative(before, after))]


def _change(statistic: str, fraction: float) -> str:
    is_better = (fraction > 0) == (statistic in MORE_IS_BETTER)
    return _element("td", report.percent(fraction), "" if abs(fraction) < 5e-5 else "better" if is_better else "worse")


def _element(tag: str, text: str, style: str = "") -> str:
    """All text gets into the page through here, or through `_figure`."""
    attribute = f' class="{style}"' if style else ""
    return f"<{tag}{attribute}>{escape(text)}</{tag}>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ([_element("th", each) for each in headings], *rows)
    return "<table>\n" + "".join(f"<tr>{''.join(cells)}</tr>\n" for cells in lines) + "</table>"


def _figure(svg: bytes | None, caption: str) -> str:
    if not svg:
        return ""
    image = f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'
    return f"<figure>{image}{_element('figcaption', caption)}</figure>"
