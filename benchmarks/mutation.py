"""How many wrong programs does `egb check` notice?

    python benchmarks/mutation.py CORPUS/gfx900 CORPUS/gfx1100 --sample 30 --seed 1

Each shader is compiled, and its bytes get a few changes of one instruction each. A mutant is caught if the check no
longer agrees: it differs, it never ends, or it is suspect. One that survives is left out of the count only if it is
proved equivalent: code that no run reaches, or a difference that no input shows, counts against the check.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

import click
from equivalence import Equivalence
from mutants import KINDS, Mutant, mutants

from egraph_backend import compile_shader
from egraph_backend.api import load_shader
from egraph_backend.batch import shader_files
from egraph_backend.check.checker import CheckOptions, check_on_runs, search_for
from egraph_backend.check.results import Verdict
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.machine.loading import load_machine
from egraph_backend.nir.shader import Shader
from egraph_backend.options import Options
from egraph_backend.support.errors import BackendError


def outcomes(shader: Shader, code: bytes, count: int, options: CheckOptions) -> Iterator[tuple[Mutant, str]]:
    """Each is "differs", "endless", "suspect", "refused", "equivalent" or "survived"."""
    search = search_for(shader, options, code)
    runs = list(search.runs())
    unchanged = check_on_runs(search, runs, code)
    if unchanged.verdict is not Verdict.AGREES:
        click.echo(f"{unchanged.verdict.value}  {shader.file}, unchanged: {unchanged.causes[0]}")
    cfg, proof = decode_cfg(code, load_machine(shader.abi.target, shader.abi.wave_size)), None
    random = Random(f"{options.seed} {shader.name} {shader.abi.target}")
    for mutant in mutants(code, cfg, count * (unchanged.verdict is not Verdict.DIFFERS), random, exact=options.exact):
        try:
            result = check_on_runs(search, runs, mutant.code)
        except BackendError:
            yield mutant, "refused"
            continue
        if result.verdict is Verdict.DIFFERS:
            yield mutant, "differs"
            continue
        proof = proof or Equivalence(shader, cfg)
        if proof.holds(mutant.offset, mutant.instruction):
            yield mutant, "equivalent"
        elif not result.is_suspect or unchanged.is_suspect:
            yield mutant, "survived"
        else:
            yield mutant, "suspect" if result.causes[0].startswith("suspect") else "endless"


def _line(name: str, counts: Counter[str]) -> str:
    wrong = counts.total() - counts["equivalent"] - counts["refused"]
    caught = wrong - counts["survived"]
    others = ", ".join(f"{counts[each]} {each}" for each in ("endless", "suspect", "survived", "equivalent", "refused"))
    return f"{name:<9} {caught} of {wrong} caught ({caught / max(wrong, 1):.1%}); {others}"


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--sample", type=click.IntRange(1), help="Take this many shaders of each folder, at random.")
@click.option("--mutants", "count", type=click.IntRange(1), default=10, help="Of each shader [10].")
@click.option("--seed", default=0, help="Of the sample, the mutants and the check's inputs [0].")
@click.option("--exact", is_flag=True, help="Compile and check with --exact.")
@click.option(
    "--compiled", type=click.Path(exists=True, path_type=Path), help="Take the code from DIR/TARGET/NAME.bin."
)
def main(
    folders: tuple[Path, ...], sample: int | None, count: int, seed: int, exact: bool, compiled: Path | None
) -> None:
    by_kind, random = {kind: Counter[str]() for kind in KINDS}, Random(seed)
    for files in (shader_files([each]) for each in folders):
        for file in sorted(random.sample(files, min(sample or len(files), len(files)))):
            shader = load_shader(file)
            if compiled:
                code = (compiled / shader.abi.target / f"{file.stem}.bin").read_bytes()
            else:
                code = compile_shader(file, options=Options(exact=exact)).code
            for mutant, outcome in outcomes(shader, code, count, CheckOptions(exact, seed)):
                by_kind[mutant.kind][outcome] += 1
                if outcome in ("survived", "suspect"):
                    click.echo(f"{outcome:<8}  {shader.abi.target}/{file.stem} {mutant.offset:#x}  {mutant.text}")
    for name, counts in (*by_kind.items(), ("all", sum(by_kind.values(), Counter[str]()))):
        click.echo(_line(name, counts))


if __name__ == "__main__":
    main()
