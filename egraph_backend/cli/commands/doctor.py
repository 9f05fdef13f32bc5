"""egb doctor"""

import json

import click

from ..capture_flags import mesa_flag


@click.command("doctor")
@mesa_flag
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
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
        click.echo(json.dumps([asdict(tool) for tool in tools], indent=1))
        return
    width = max(len(tool.name) for tool in tools)
    for tool in tools:
        click.echo(f"{'found' if tool.usable else 'missing':8} {tool.name:{width}}  for {tool.purpose}")
        click.echo(f"{'':8} {'':{width}}  {tool.detail}")
