"""egb extract"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from attrs import evolve

from ...options import Options
from ...support.files import TextFile, refuse_overwriting, write_atomically
from ...support.plugins import name_of
from ...support.tables import table
from ..options import PATH, InputOptions, compile_options, input_options, json_option
from ..outputs import json_text

if TYPE_CHECKING:
    from ...extract.gym import NamedProblem
    from ...nir.shader import Shader


@click.command("extract")
@click.argument("inputs", nargs=-1, type=PATH)
@input_options
@click.option("--compare", metavar="A,B", help="Run these extractors side by side; `all` for every shipped one.")
@click.option("--export", type=PATH, help="Write the e-graph here, as extraction-gym's JSON.")
@json_option
@compile_options
def command(
    inputs: tuple[Path, ...],
    given: InputOptions,
    compare: str | None,
    export: Path | None,
    as_json: bool,
    options: Options,
) -> None:
    """Run extractors on e-graphs, or export one.

    An input is a shader, or an e-graph in extraction-gym's JSON. With `ilp`, each cost is held against its bound.

    \b
    egb extract examples/scale.nir --export scale.egraph.json
    egb extract scale.egraph.json --compare tree,local,ilp
    """
    from ...extract.extractors import EXTRACTORS
    from ...extract.gym import read_problem
    from ...nir.reader import abi_path
    from ..inputs import load_input

    if (given.expression is None) == (not inputs):
        raise click.UsageError("give shaders or e-graphs, or an expression with -e")
    if compare and options.extractor:
        raise click.UsageError("give --extractor or --compare, not both")
    if export and (len(inputs) > 1 or any(path.suffix == ".json" for path in inputs)):
        raise click.UsageError("--export needs one shader or expression")
    refuse_overwriting([*inputs, *map(abi_path, inputs)], [export])
    names = EXTRACTORS if compare == "all" else (compare or "").replace(",", " ").split()
    variants = [evolve(options, extractor=name) for name in names] or [options]
    records = []
    for path in inputs or [None]:
        if path and path.suffix == ".json":
            graph = read_problem(TextFile.of(path))
        else:
            graph = _graph_of(load_input(path, given), options, export)
        records.append(record := _measured(str(path or given.expression), graph, variants))
        if not as_json:
            click.echo(_table(record))
    if as_json:
        click.echo(json_text(records))


def _graph_of(shader: "Shader", options: Options, export: Path | None) -> "NamedProblem":
    from ...api import shared_compiler
    from ...extract import gym

    chosen = shared_compiler(evolve(options, extractor="flow")).stages(shader).chosen
    if export:
        write_atomically(export, gym.export(chosen.graph, chosen.problem))
    return gym.NamedProblem.numbered(chosen.problem)


def _measured(name: str, graph: "NamedProblem", variants: list[Options]) -> dict[str, Any]:
    from ...extract.extractors import extractor
    from ...extract.problem import Bounded

    problem, results, bounds = graph.problem, [], []
    for options, extract in [(each, extractor(each.chosen_extractor, each.ilp_timeout)) for each in variants]:
        start = time.process_time()
        selection = extract(problem)
        seconds = round(time.process_time() - start, 4)
        bounds += [selection.bound] if isinstance(selection, Bounded) else []
        cost, choices = problem.cost(selection), graph.choices(selection)
        results.append(
            {"extractor": name_of(options.chosen_extractor), "cost": cost, "seconds": seconds, "choices": choices}
        )
    sizes = {"classes": len(problem.classes), "nodes": sum(map(len, problem.classes))}
    return {"version": 1, "name": name, **sizes, "bound": max(bounds, default=None), "results": results}


def _table(record: dict[str, Any]) -> str:
    bound, rows = record["bound"], []
    head = f"{record['name']}: {record['classes']} classes, {record['nodes']} nodes"
    head += "" if bound is None else f"; no selection costs less than {bound:.3f}"
    for each in record["results"]:
        gap = f"  gap {max(each['cost'] / bound - 1, 0):7.2%}" if bound else ""
        rows.append(("", each["extractor"], f"cost {each['cost']:10.3f}{gap}", f"{each['seconds']:.3f} s"))
    return "\n".join([head, *table(rows, "< < < <")])
