"""egb doctor"""

import click

from ...support.tables import table
from ..options import json_option, mesa_option
from ..outputs import json_text


@click.command("doctor")
@mesa_option
@json_option
def command(mesa: str | None, as_json: bool) -> None:
    """Say which optional tools are here, and how to get the rest.

    Compiling NIR, proving, running and checking need none of them.

    \b
    egb doctor
    """
    from attrs import asdict

    from ..tools import find_tools

    tools = find_tools(mesa)
    if as_json:
        click.echo(json_text([asdict(tool) for tool in tools]))
        return
    rows = []
    for tool in tools:
        rows += [("found" if tool.usable else "missing", tool.name, f"for {tool.purpose}"), ("", "", tool.detail)]
    click.echo("\n".join(table(rows, "<7 < <")))
