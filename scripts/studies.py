#!/usr/bin/env python3
"""Runs the three studies of docs/experiments.md on a folder of shaders, and prints their tables.

Options that it does not know, such as --sample, --max-lines, -j and --scheduler, go to `egb bench`.
"""

import argparse
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from egraph_backend.machine.chips import TARGETS
from egraph_backend.support.files import read_text, write_atomically
from egraph_backend.tools.bench.comparison import LABELS, Results, compare, read_results, relative
from egraph_backend.tools.bench.comparison_text import percent
from egraph_backend.tools.bench.rows import Row, RowStatus

SWEEPS = Path(__file__).parents[1] / "examples/studies"
_CORPORA = ("corpus/*", "sets/*/corpus/*")  # compute, images and graphics; not the test cases beside them
_ROUNDING = 0.0015  # costs and bounds are stored with three decimals


def models(results: list[Results]) -> list[list[str]]:
    shown = ("instructions", "code_size", "valu", "salu", "vgprs", "waves", "latency", "inverse_throughput")
    (first, base), *others = _complete(results).items()
    return [
        ["Model", *(LABELS[name] for name in shown)],
        [f"`{first}`", *(f"{_sum(base, name):,.0f}" for name in shown)],
        *([f"`{model}`", *(_change(base, rows, name) for name in shown)] for model, rows in others),
    ]


def extractors(results: list[Results]) -> list[list[str]]:
    found = _complete(results)
    exact = found["ilp"]
    table = [["Extractor", "Gap to the bound", "Worst gap", "At the bound", "Instrs", "Extraction, CPU s"]]
    for name, rows in found.items():
        costs = [(float(one["cost_bound"]), float(row["predicted_cost"])) for one, row in zip(exact, rows, strict=True)]
        table.append(
            [
                f"`{name}`",
                f"{relative(_sum(exact, 'cost_bound'), _sum(rows, 'predicted_cost')):.2%}",
                f"{max(relative(bound, cost) for bound, cost in costs):.1%}",
                f"{sum(cost <= bound + _ROUNDING for bound, cost in costs)} of {len(rows)}",
                f"{_sum(rows, 'instructions'):,.0f}",
                f"{_sum(rows, 'extraction_seconds'):.2f}",
            ]
        )
    return table


def rules(results: list[Results]) -> list[list[str]]:
    base, *others = results
    targets = [target for target in TARGETS if target in base.rows]
    table = [["Without", *targets]]
    for other in others:
        cells = {}
        for each in compare(base, other):
            before, after = [pair.before for pair in each.pairs], [pair.after for pair in each.pairs]
            changes = ", ".join(_change(before, after, name) for name in ("instructions", "code_size"))
            cells[each.target] = f"{changes} ({len(each.affected)})" if each.affected else "no change"
            cells[each.target] += f"; {len(lost)} fail" if (lost := each.left_out.get("that failed after")) else ""
        table.append([f"`{other.configuration}`", *(cells[target] for target in targets)])
    return [*table, ["Shaders", *(str(sum(map(_is_ok, base.rows[target].values()))) for target in targets)]]


STUDIES: dict[str, Callable[[list[Results]], list[list[str]]]] = {
    "models": models,
    "extractors": extractors,
    "rules": rules,
}


def _is_ok(row: Row) -> bool:
    return row["status"] == RowStatus.OK


def _complete(results: list[Results]) -> dict[str, list[Row]]:
    """By configuration, the rows of the shaders that all of them compiled."""
    keys = [(target, shader) for target, rows in results[0].rows.items() for shader in rows]
    keys = [(target, shader) for target, shader in keys if all(_is_ok(each.rows[target][shader]) for each in results)]
    if not keys:
        sys.exit("no shader compiled under every configuration")
    return {each.configuration: [each.rows[target][shader] for target, shader in keys] for each in results}


def _sum(rows: Iterable[Row], column: str) -> float:
    return sum(float(row[column]) for row in rows)


def _change(before: Iterable[Row], after: Iterable[Row], column: str) -> str:
    return percent(relative(_sum(before, column), _sum(after, column)))


def _markdown(table: list[list[str]], results: list[Results], options: Sequence[str]) -> str:
    rows = [row for each in results for found in each.rows.values() for row in found.values()]
    lines = [table[0], ["---", *["--:"] * (len(table[0]) - 1)], *table[1:]]
    shaders = len({row["shader"] for row in rows})
    sample = f" with `{shlex.join(options)}`" * bool(options)
    note = f"{shaders} shaders{sample}; {len(rows)} rows, of which {len(rows) - sum(map(_is_ok, rows))} failed."
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + f"\n{note}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("shaders", help="a folder of shaders; if it has `corpus`, that and each `sets/*/corpus`")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results; a run resumes from it")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="put the tables into this page too")
    parser.add_argument("--study", action="append", choices=STUDIES, help="run only this one; may repeat")
    given, options = parser.parse_known_args()
    corpora = [f"--include={each}" for each in _CORPORA if Path(given.shaders, "corpus").is_dir()]
    for name in given.study or STUDIES:
        out = given.out / f"{name}.csv"
        command = ["bench", given.shaders, "--out", out, "--sweep", SWEEPS / f"{name}.toml", *corpora, *options]
        if status := subprocess.run([sys.executable, "-m", "egraph_backend", *command, "--allow-failures"]).returncode:
            sys.exit(status)
        results = read_results(out)
        text = _markdown(STUDIES[name](results), results, options)
        print(f"## {name}\n\n{text}")
        if given.update:
            page = read_text(given.update)
            if not (span := re.search(rf"(?s)<!-- study: {name} -->\n(.*?)<!-- end -->", page)):
                sys.exit(f"{given.update} has no place for the study `{name}`")
            write_atomically(given.update, page[: span.start(1)] + text + page[span.end(1) :])


if __name__ == "__main__":
    main()
