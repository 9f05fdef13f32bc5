"""Measures the peak memory of `egb patch` on applications with more and more pipelines. It needs RADV, but no GPU.

    python benchmarks/patch_memory.py 200 2000

Each pipeline is a tiny compute shader with a constant of its own, so that all are compiled, checked and patched.
"""

import argparse
import json
import os
import tempfile
from functools import partial
from pathlib import Path

from attrs import evolve
from compile_time import egb

from egraph_backend import CaptureOptions
from egraph_backend.driver.messages import Request
from egraph_backend.driver.radv import find_radv
from egraph_backend.driver.sources import pipeline_request
from egraph_backend.driver.vulkan.pipelines import fill_cache
from egraph_backend.machine.chips import find_chip

SOURCE = """#version 460
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint LEAST = 1;
layout(binding = 0) buffer Data { uint data[]; };
void main() { uint x = data[gl_LocalInvocationID.x]; data[gl_LocalInvocationID.x] = x > LEAST ? x - LEAST : 0; }
"""


def requests(count: int, folder: Path) -> list[Request]:
    (folder / "tiny.comp").write_text(SOURCE)
    first, _ = pipeline_request(folder / "tiny.comp", CaptureOptions())
    stages = (evolve(first.stages[0], constants={0: (100 + index).to_bytes(4, "little")}) for index in range(count))
    return [evolve(first, stages=(each,)) for each in stages]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("counts", nargs="+", type=int)
    parser.add_argument("--target", default="gfx1030")
    parser.add_argument("--effort", default="0.01", help="of the check")
    given = parser.parse_args()
    device = find_radv().device(find_chip(given.target))
    print("Pipelines  Patched  Log (MB)  CPU (s)  Peak (MB)")
    for count in given.counts:
        with tempfile.TemporaryDirectory() as folder:
            cache, log, output = (Path(folder, name) for name in ("app.cache", "radv.log", "out.cache"))
            job = partial(fill_cache, requests=requests(count, Path(folder)))
            device.run(job, variables={"RADV_DEBUG": "shaders"}, log=log)
            cache.write_bytes(device.run(job))
            os.environ["EGB_CACHE_DIR"] = folder  # so that nothing comes from an earlier run
            run = egb("patch", cache, "--log", log, "-o", output, "--effort", given.effort, "--json")
            patched, size = json.loads(run.output)["patched"], log.stat().st_size / 1e6
            print(f"{count:9}  {patched:7}  {size:8.1f}  {run.cpu:7.0f}  {run.megabytes:9.1f}", flush=True)


if __name__ == "__main__":
    main()
