"""egb report"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...support.errors import InputError, suggestion
from ...support.files import refuse_overwriting, write_atomically
from ..options import PATH, json_option
from ..outputs import json_text

if TYPE_CHECKING:
    from ...tools.bench.comparison import Comparison


@click.command("report")
@click.argument("before", type=PATH)
@click.argument("after", required=False, type=PATH)
@click.option("--baseline", metavar="NAME", help="The configuration in BEFORE to compare the others with [the first].")
@click.option("--by", default="Instrs", metavar="STATISTIC", help="What ranks the shaders [Instrs].")
@click.option("--top", type=click.IntRange(0), default=5, metavar="N", help="List N helped and N hurt shaders [5].")
@click.option("--html", type=PATH, help="Also write a page with plots.")
@json_option
def command(
    before: Path, after: Path | None, baseline: str | None, by: str, top: int, html: Path | None, as_json: bool
) -> None:
    """Compare results of `egb bench`, with each other or with ACO.

    BEFORE may be a folder of shaders, and then stands for ACO's statistics in their ABI files.

    \b
    egb report before.csv after.csv
    egb report shaders/ after.csv --html report.html
    egb report models.csv --baseline cycles
    """
    from ...support.extras import require
    from ...tools.bench import comparison_text
    from ...tools.bench.comparison import LABELS

    statistics = {each.lower(): name for name, label in LABELS.items() for each in (name, label)}
    if not (ranked := statistics.get(by.lower())):
        known = f"; give one of {', '.join(LABELS.values())}"
        raise InputError(f"there is no statistic `{by}`{suggestion(by, LABELS.values()) or known}")
    refuse_overwriting([before, after], [html])
    comparisons = _comparisons(before, after, baseline)
    if html:
        require("matplotlib", "--html")
        from ...tools.bench.comparison_html import as_html

        write_atomically(html, as_html(comparisons, ranked, top))
    if as_json:
        click.echo(json_text(comparison_text.as_json(comparisons, ranked, top)))
    else:
        click.echo(comparison_text.as_text(comparisons, ranked, top))


def _comparisons(before: Path, after: Path | None, baseline: str | None) -> list["Comparison"]:
    from ...tools.bench.aco import as_allocated, read_aco
    from ...tools.bench.comparison import compare, matched, read_results

    if after and after.is_dir():
        raise click.UsageError("the folder with ACO's statistics comes first, and the results second")
    old, new = [read_aco(before)] if before.is_dir() else read_results(before), read_results(after) if after else None
    if new and before.is_dir():
        new = list(map(as_allocated, new))
    comparisons = [each for pair in matched(old, new, baseline) for each in compare(*pair)]
    if not comparisons:
        raise InputError("the two sides have no target in common")
    return sorted(comparisons, key=lambda each: (len(each.target), each.target))  # by generation
