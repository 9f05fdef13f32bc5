"""egb explain"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...driver.options import SOURCE_SUFFIXES, CaptureOptions
from ...nir.log import split_numbered
from ...options import Options
from ...support.errors import Location
from ...support.files import read_text, refuse_overwriting, write_atomically
from ...support.tables import printable
from ..options import PATH, InputOptions, capture_options, compile_options, input_options, json_option, misses_option
from ..outputs import json_text, require_suffix

if TYPE_CHECKING:
    from ...tools.explain.listing import NirListing


@click.command("explain")
@click.argument("path", metavar="[SHADER]", required=False, type=click.Path(path_type=Path, dir_okay=False))
@input_options
@click.option("--line", type=click.IntRange(1), metavar="N", help="Only the instructions from this line of the NIR.")
@click.option("--rule", metavar="NAME", help="Only the instructions that rest on this rule.")
@click.option("--lost", type=click.IntRange(0), default=3, metavar="N", help="Alternatives to show for each [3].")
@click.option("--html", type=PATH, metavar="OUT.html", help="Write a page with the e-graph.")
@misses_option
@json_option
@compile_options
@capture_options
def command(
    path: Path | None,
    given: InputOptions,
    line: int | None,
    rule: str | None,
    lost: int,
    html: Path | None,
    misses: int,
    as_json: bool,
    options: Options,
    capture: CaptureOptions,
) -> None:
    """Show where each instruction came from.

    That is its NIR lines, its rules, and the alternatives that lost, each with what the code would have cost more.
    For a rule of --rule or --rules that the code does not use, it says why.

    \b
    egb explain examples/scale.nir --rule v-usub-sat
    egb explain -e "iadd(imul(a, 5), b)" --target gfx1030 --html why.html
    """
    if (given.expression is None) == (path is None):
        raise click.UsageError("give a shader, or an expression with -e")
    if html and (line or rule):
        raise click.UsageError("--html shows everything, and goes with neither --line nor --rule")
    require_suffix(html, ".html", ".htm")
    refuse_overwriting([path], [html])

    from ...pipeline import Compiler
    from ...tools.explain import explanation_text
    from ...tools.explain.explanation import Explanation
    from ...tools.usage.usage_text import unused_rules

    listing, compiler = _listing(path, given, capture), Compiler(options)
    explanation = Explanation(listing, compiler.stages(listing.shader))
    shown = explanation.selection(line, rule, compiler.library)
    if html:
        from ...tools.explain.explanation_html import as_html

        write_atomically(html, as_html(explanation, given.expression or str(path), lost))
    library = compiler.library
    asked = [each for each in library.rules if (each.name == rule if rule else each in library.own_rules and not line)]
    unused = unused_rules(asked, explanation.stages, listing.names, str(path or ""), misses)
    if as_json:
        records = {name: reasons.as_json() for name, reasons in unused.items()}
        click.echo(json_text(explanation_text.as_json(explanation, shown, lost) | {"unused_rules": records}))
        return
    if not shown:
        click.echo("No instruction comes from that.", err=True)
    elif not html:
        click.echo(explanation_text.as_text(explanation, shown, lost))
    for name, reasons in unused.items():
        click.echo("\n".join(["", *map(printable, reasons.as_text(name))]))


def _listing(path: Path | None, given: InputOptions, capture: CaptureOptions) -> "NirListing":
    from ...api import required_target
    from ...tools.explain.listing import expression_listing, shader_listing
    from ..inputs import load_input

    if path and str(path) == "-":
        raise click.UsageError("explain needs a file, not standard input")
    if path and path.suffix in SOURCE_SUFFIXES and not given.uniform and not given.index:  # `load_input` refuses those
        from ...driver.captures import capture_shader

        captured = capture_shader(path, target=required_target(given.target, Location(str(path))), options=capture)
        return shader_listing(captured.shader(), captured.nir)
    shader = load_input(path, given, capture)
    return shader_listing(shader, read_text(split_numbered(path)[0])) if path else expression_listing(shader)
