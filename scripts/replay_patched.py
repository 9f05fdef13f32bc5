"""Runs launch cases from a patched pipeline cache, with no GPU.

    python scripts/replay_patched.py CASES... --mesa FOLDER --target gfx1030 --target gfx1100

Each case is a folder with source.comp, or with source.vert and source.frag; launch.json; expect.json and expect/.
An application on the drm-shim makes a log and a cache of them all, `egb patch --always` patches that, and the
application submits each case again. The emulator replays a dispatch from RADV's registers and memory, and the buffers
must be those of expect/. For a draw, RADV must submit the bytes and the registers of the patched cache.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from egraph_backend import BackendError, PatchOptions
from egraph_backend.launch.errors import Fault
from egraph_backend.machine.chips import find_chip
from egraph_backend.nir.stages import Stage
from tests.helpers.applications import Job, PatchedRun, job_of, same_buffer, shim_device


def read_jobs(cases: list[Path], target: str) -> dict[Path, Job]:
    """With the wave size and the constants that the case was captured with."""
    jobs = {}
    for case in cases:
        for source in (case / name for name in ("source.comp", "source.frag") if (case / name).exists()):
            abi_file = case / f"{target}.json"
            abi = json.loads(abi_file.read_text()) if abi_file.exists() else {}
            spec = {int(key): value for key, value in abi.get("spec_constants", {}).items()}
            try:
                wave_size = 32 if abi.get("wave_size") == 32 else None
                jobs[case] = job_of(source, case / "launch.json", spec=spec, wave_size=wave_size)
            except BackendError as error:
                print(f"skipped  {target} {case.name}: {error.cause}")
    return jobs


def verify(run: PatchedRun, index: int, case: Path, job: Job) -> list:
    """The report's rows for the case's shaders."""
    if job.request.graphics:
        return [run.submitted_row(index, stage) for stage in (Stage.VERTEX, Stage.FRAGMENT)]
    row, buffers = run.replayed(index, job.work)
    written = json.loads((case / "expect.json").read_text())["buffers"]
    for each in json.loads((case / "launch.json").read_text())["buffers"]:
        name, got = each["file"], buffers[each["set"], each["binding"], each.get("element", 0)]
        wanted = (case / "expect" / name if name in written else case / name).read_bytes()
        assert same_buffer(got, wanted, written.get(name, {"type": "bytes"})), f"{name} differs"
    return [row]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--target", action="append", required=True)
    parser.add_argument("--mesa", required=True, help="from scripts/unpack_mesa.sh")
    parser.add_argument("--effort", type=float, default=1, help="of the check")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    given, totals = parser.parse_args(), Counter()
    for target in given.target:
        chip, jobs = find_chip(target), read_jobs(given.cases, target)
        device, patch = shim_device(chip, given.mesa), PatchOptions(always=True, effort=given.effort)
        with tempfile.TemporaryDirectory() as folder:
            run = PatchedRun(device, chip, list(jobs.values()), folder, patch=patch, jobs=given.jobs)
        for index, (case, job) in enumerate(jobs.items()):
            try:
                rows = verify(run, index, case, job)
                outcome = "ours" if all(each.patched for each in rows) else "ACO's"
                detail = "; ".join(each.reason for each in rows)
            except (AssertionError, BackendError, Fault) as error:
                outcome, detail = "FAILED", str(error)
            totals[outcome] += 1
            print(f"{outcome:8} {target} {case.name}: {detail}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in totals.items()))
    return int("FAILED" in totals)


if __name__ == "__main__":
    sys.exit(main())
