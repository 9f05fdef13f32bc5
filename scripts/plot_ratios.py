"""Draws the README's plot: for each shader, our VALU instructions over ACO's.

    egb compare corpus/gfx1030 --json > compute.json
    python scripts/plot_ratios.py compute.json games.json -o docs/ratios.svg

Each file is a row of the plot, and has its name.
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure

_TICKS = (0.25, 0.35, 0.5, 0.7, 1, 1.4)
_ROW_HEIGHT = 0.6


def ratios(path: Path) -> list[float]:
    shaders = json.loads(path.read_text())["shaders"]
    return [max(each["egb"]["valu"], 1) / max(each["aco"]["valu"], 1) for each in shaders]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("comparisons", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    matplotlib.rcParams.update({"svg.hashsalt": "egb", "svg.fonttype": "none", "font.size": 9})
    figure = Figure(figsize=(7, 0.8 + 0.45 * len(arguments.comparisons)), layout="constrained")
    axes = figure.subplots()
    for row, path in enumerate(arguments.comparisons):
        values = ratios(path)
        heights = [row + _ROW_HEIGHT * (index / len(values) - 0.5) for index in range(len(values))]  # only to part them
        axes.scatter(values, heights, s=9, alpha=0.6, linewidths=0)
        axes.vlines(geometric_mean(values), row - _ROW_HEIGHT / 2, row + _ROW_HEIGHT / 2, color="black")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xscale="log", xlabel="VALU instructions, ours / ACO: a dot for each shader, a bar for the geometric mean")
    axes.set_xticks(_TICKS, map(str, _TICKS))
    axes.minorticks_off()
    axes.set_yticks(range(len(arguments.comparisons)), [each.stem for each in arguments.comparisons])
    axes.invert_yaxis()
    figure.savefig(arguments.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
