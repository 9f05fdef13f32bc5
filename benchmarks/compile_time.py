"""Measures how long the compiler takes. Each figure is that of a new `egb` process, start-up included.

    python benchmarks/compile_time.py --corpus CORPUS/gfx1030 --spirv CORPUS/spirv

The corpus has NAME.nir and NAME.json from `egb capture`, and --spirv the NAME.spv that they came from. RADV
compiles those in the same run. Without --corpus, only start-up and the generated shaders are measured.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from generated import Writer, chain, crowded, mixed, nested

from egraph_backend import BackendError, capture_shader, load_shader
from egraph_backend.nir.shader import phis_and_instructions

EGB = Path(sys.executable).with_name("egb")
EXAMPLE = Path(__file__).parents[1] / "examples" / "scale.nir"


class Run(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # at the peak
    output: str


def egb(*arguments: object) -> Run:
    """Ends the benchmark if the command fails: the time of a failure means nothing."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen([EGB, *map(str, arguments)], stdout=output, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            sys.exit(f"egb exited with status {process.returncode}:\n{messages.read()[-2000:]}")
        return Run(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def start_up(repeats: int) -> None:
    heading("Command", "Wall time", "CPU time")
    for arguments in (["--help"], ["compile", "-e", "usub_sat(a@64,b)", "--target", "gfx803"]):
        runs = [egb(*arguments) for _ in range(repeats)]
        wall, cpu = statistics.median(run.wall for run in runs), statistics.median(run.cpu for run in runs)
        row(f"`egb {' '.join(arguments)}`", f"{wall:.2f} s", f"{cpu:.2f} s")


def corpus(files: list[Path], spirv: Path, repeats: int, work: Path) -> None:
    radv, instructions = 0.0, 0
    for file in files:
        shader = load_shader(file)
        captured = capture_shader(spirv / f"{file.stem}.spv", target=shader.abi.target, timed_runs=repeats)
        if captured.nir != file.read_text():
            sys.exit(f"{file} is not what RADV makes of the SPIR-V of that name, so the times would not compare")
        radv += captured.radv_cpu_seconds
        instructions += len(list(phis_and_instructions(shader.body)))
    heading(f"{len(files)} shaders, {instructions:,} NIR instructions", "CPU time", "Per 1,000", "Times RADV's")

    def report(name: str, cpu: float) -> None:
        row(name, f"{cpu:.2f} s", f"{1e6 * cpu / instructions:.0f} ms", f"{cpu / radv:.1f}")

    report("RADV's whole pipeline, from SPIR-V", radv)
    report("egb, default level", egb("compile", *files, "--out-dir", work / "out").cpu)
    report("egb -O0", egb("compile", *files, "--out-dir", work / "out", "-O0").cpu)


def scaling(small: int, large: int, depth: int, work: Path) -> None:
    """Growth is of the time beyond that of a tiny shader, so that start-up does not flatter it."""
    shapes: dict[str, tuple[Callable[[int], Writer], int, int]] = {
        "mixed": (mixed, small, large),
        "integer sum": (partial(chain, "iadd"), small, large),
        "float sum": (partial(chain, "fadd"), small, large),
        "integer product": (partial(chain, "imul"), small, large),
        "float product": (partial(chain, "fmul"), small, large),
        "VGPR spills, 260 and 1,040 values": (crowded, 260, 1040),
        "SGPR spills, 120 and 480 values": (partial(crowded, uniform=True), 120, 480),
        f"nesting, {depth // 4} and {depth} deep": (nested, depth // 4, depth),
    }
    shader = work / "generated.nir"
    shutil.copy(EXAMPLE.with_suffix(".json"), shader.with_suffix(".json"))
    fixed = min(egb("compile", EXAMPLE).cpu for _ in range(2))
    heading("Shape", "NIR instructions", "CPU time", "Growth", "Peak memory", "Machine instructions", "Saturation")
    for name, (generate, *sizes) in shapes.items():
        first = None
        for writer in map(generate, sizes):
            shader.write_text(writer.text())
            run = egb("compile", shader, "--json")
            stats = json.loads(run.output)
            growth = f"{(run.cpu - fixed) / (first.cpu - fixed):.1f}x" if first and first.cpu > 1.2 * fixed else ""
            costs = f"{run.cpu:.2f} s", growth, f"{run.megabytes:.0f} MB"
            row(name, f"{writer.count:,}", *costs, f"{stats['instructions']:,}", stats["saturation_stop"])
            first = run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", type=Path, metavar="DIR")
    parser.add_argument("--spirv", type=Path, metavar="DIR", help="default: the corpus's folder")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth shader of the corpus")
    parser.add_argument("--sizes", type=int, nargs=2, default=(4000, 40000), metavar=("SMALL", "LARGE"))
    parser.add_argument("--depth", type=int, default=96, metavar="N", help="of the nested shader")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="of start-up, and of RADV's compiles")
    parser.add_argument("--only", choices=("start-up", "corpus", "scaling"))
    given = parser.parse_args()
    files = sorted(given.corpus.glob("*.nir"))[:: max(given.every, 1)] if given.corpus else []
    if (given.corpus or given.only == "corpus") and not files:
        parser.error("--corpus must name a folder with .nir files")
    repeats = max(given.repeats, 1)
    with tempfile.TemporaryDirectory() as work:
        if given.only in (None, "start-up"):
            start_up(repeats)
        if given.only in (None, "corpus") and files:
            corpus(files, given.spirv or given.corpus, repeats, Path(work))
        if given.only in (None, "scaling"):
            scaling(*given.sizes, given.depth, Path(work))


if __name__ == "__main__":
    try:
        main()
    except BackendError as error:
        sys.exit(str(error))
