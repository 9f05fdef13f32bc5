"""How many wrong programs does `egb check` notice?

    python benchmarks/mutation.py CORPUS/gfx900 CORPUS/gfx1100 --sample 30 --seed 1 -j 2

Each shader is compiled for one of its targets, and its bytes get a few changes of one instruction each. A mutant is
caught if the check no longer agrees: it differs, it never ends, or it is suspect. One that survives is left out of the
count only if it is proved equivalent: code that no run reaches, or a difference that no input shows, counts against the
check.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from random import Random

import click
from mutant_checks import Counts, report
from mutants import KINDS

from egraph_backend.batch import for_each_file, shader_files
from egraph_backend.check.checker import CheckOptions
from egraph_backend.support.errors import BackendError


def _line(name: str, counts: Counter[str]) -> str:
    wrong = counts.total() - counts["equivalent"] - counts["refused"]
    caught = wrong - counts["survived"]
    others = ", ".join(f"{counts[each]} {each}" for each in ("endless", "suspect", "survived", "equivalent", "refused"))
    return f"{name:<9} {caught} of {wrong} caught ({caught / max(wrong, 1):.1%}); {others}"


def _chosen(folders: Iterable[Path], sample: int | None, random: Random) -> list[Path]:
    by_name = defaultdict(list)
    for file in shader_files(folders):
        by_name[file.stem].append(file)
    return [
        random.choice(by_name[each])
        for each in random.sample(sorted(by_name), min(sample or len(by_name), len(by_name)))
    ]


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--sample", type=click.IntRange(1), help="Take only this many shaders, at random.")
@click.option("--mutants", "count", type=click.IntRange(1), default=10, help="Of each shader [10].")
@click.option("--seed", default=0, help="Of the sample, the mutants and the check's inputs [0].")
@click.option("--exact", is_flag=True, help="Compile and check with --exact.")
@click.option(
    "--compiled", type=click.Path(exists=True, path_type=Path), help="Take the code from DIR/TARGET/NAME.bin."
)
@click.option("-j", "--jobs", type=click.IntRange(1), default=1, help="Processes [1].")
def main(
    folders: tuple[Path, ...], sample: int | None, count: int, seed: int, exact: bool, compiled: Path | None, jobs: int
) -> None:
    total, check = Counts(), partial(report, count, CheckOptions(exact, seed), compiled)
    for _, result in for_each_file(check, _chosen(folders, sample, Random(seed)), jobs):
        if isinstance(result, BackendError):
            raise result
        click.echo("\n".join(result[0]))
        total += result[1]
    for name, kinds in (*((each, [each]) for each in KINDS), ("all", KINDS)):
        click.echo(_line(name, Counter(outcome for kind, outcome in total.elements() if kind in kinds)))


if __name__ == "__main__":
    main()
