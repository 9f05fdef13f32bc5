"""The plots of the HTML report, each an SVG document in base64. Each function gives None if it has nothing to show."""

import io
import math
from base64 import b64encode
from collections.abc import Sequence
from statistics import correlation, geometric_mean

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, PercentFormatter

from ...support.tables import printable
from .comparison import LABELS, Comparison, Results
from .rows import Row

# Names are text, never TeX; and the same results give the same bytes.
matplotlib.rcParams.update({"text.parse_math": False, "svg.hashsalt": "egb", "svg.fonttype": "none", "font.size": 9})

_RATIOS = ("instructions", "code_size", "latency", "inverse_throughput")
_PREDICTED = ("instructions", "code_size", "inverse_throughput")
_MOST_VECTOR_POINTS = 2000  # more are drawn as a bitmap
_MARKERS = "osD^v"


def ratio_distribution(comparison: Comparison, by: str) -> str | None:
    """Each statistic's changes, sorted."""
    if not comparison.affected:
        return None
    figure, (axes,) = _figure(1)
    for name in dict.fromkeys((by, *_RATIOS)):
        if name in comparison.statistics and (ratios := sorted(comparison.ratios(name))):
            shares = [index / len(ratios) for index in range(len(ratios) + 1)]
            axes.stairs([ratio - 1 for ratio in ratios], shares, baseline=None, label=LABELS[name], linewidth=1.5)
    axes.axhline(0, color="grey", linewidth=0.8)
    axes.set(xlabel="share of the shaders, sorted by their change", ylabel="change", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper", frameon=False)
    return _svg(figure)


def cost_against_time(comparisons: Sequence[Comparison], by: str) -> str | None:
    """For one target: a point for each configuration, over the shaders that all of them compiled."""
    target = comparisons[0].target
    sides = {side.name: side for each in comparisons for side in (each.before, each.after) if not side.is_aco}
    shaders = [
        shader
        for shader in comparisons[0].after.rows[target]
        if all(_has(side.rows[target].get(shader, {}), "seconds", by) for side in sides.values())
    ]
    if not shaders:
        return None
    figure, (axes,) = _figure(1)
    points = []
    for index, side in enumerate(sides.values()):
        rows = [side.rows[target][shader] for shader in shaders]
        seconds, cost = sum(float(row["seconds"]) for row in rows), geometric_mean(float(row[by]) for row in rows)
        points.append(axes.scatter([seconds], [cost], s=50, marker=_MARKERS[index % len(_MARKERS)]))
    axes.set(xlabel=f"CPU seconds to compile {len(shaders)} shaders", ylabel=f"{LABELS[by]}, geometric mean")
    axes.set_xlim(0, axes.get_xlim()[1] * 1.05)
    axes.ticklabel_format(useOffset=False)
    figure.legend(points, [printable(name)[-40:] for name in sides], loc="outside right upper", frameon=False)
    return _svg(figure)


def predicted_against_final(results: Results, target: str) -> str | None:
    """What extraction thought that each shader would cost, against what came out after allocation and scheduling."""
    rows = [row for row in results.rows[target].values() if _has(row, "predicted_cost", *_PREDICTED)]
    if not rows:
        return None
    figure, panels = _figure(len(_PREDICTED))
    predicted = [float(row["predicted_cost"]) for row in rows]
    for axes, name in zip(panels, _PREDICTED, strict=True):
        final = [float(row[name]) for row in rows]
        axes.scatter(predicted, final, s=10, alpha=0.6, rasterized=len(rows) > _MOST_VECTOR_POINTS)
        axes.set(xlabel="predicted cost", ylabel=LABELS[name], xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 3)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        if len(set(predicted)) > 1 and len(set(final)) > 1:
            logs = [[*map(math.log, each)] for each in (predicted, final)]
            axes.set_title(f"r = {correlation(*logs):.2f}", fontsize=9)
    return _svg(figure)


def _has(row: Row, *columns: str) -> bool:
    return all(row.get(column) for column in columns)


def _figure(panels: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(8.4, 2.9), layout="constrained")
    every = [figure.add_subplot(1, panels, index + 1) for index in range(panels)]
    for axes in every:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, every


def _svg(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    return b64encode(buffer.getvalue()).decode()
