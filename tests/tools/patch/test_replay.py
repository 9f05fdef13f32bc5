"""An application on the drm-shim loads a patched cache, and the emulator runs what its RADV submits."""

import struct
from pathlib import Path

import pytest

from egraph_backend import CaptureOptions, Options, PatchOptions
from egraph_backend.check.results import CheckResult, Verdict
from egraph_backend.driver.radv import find_radv
from egraph_backend.driver.sources import pipeline_request
from egraph_backend.driver.vulkan.commands import Work
from egraph_backend.machine.chips import find_chip
from egraph_backend.nir.stages import Stage
from egraph_backend.tools.patch import replacement
from tests.helpers.applications import Job, PatchedRun, binaries_of, shim_device

# It has LDS, a table, push constants and a dynamic buffer, and with few registers it spills.
SOURCE = """#version 460
layout(local_size_x = 128) in;
layout(binding = 2) buffer Data { uint data[]; };
layout(set = 1, binding = 0) uniform Factors { uvec4 factors; };
layout(push_constant) uniform Pushed { uint unused, bias; };
shared uint neighbours[128];
const uint TABLE[] = uint[](3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3);
void main() {
    uint i = gl_GlobalInvocationID.x, x = data[i], powers[28];
    powers[0] = x;
    for (int n = 1; n < 28; n++) powers[n] = powers[n - 1] * x + 1;
    neighbours[i % 128] = powers[27];
    barrier();
    uint sum = neighbours[(i + 64) % 128];
    for (int n = 0; n < 28; n++) sum = sum * 3 ^ powers[n];
    data[i] = sum + TABLE[x & 15] * factors.y + bias;
}
"""
TABLE = (3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3)


def expected(i):
    def powers(x):
        return [sum(x**k for k in range(n)) + x ** (n + 1) for n in range(28)]

    total = powers(i ^ 64)[27]
    for power in powers(i):
        total = total * 3 ^ power
    return (total + TABLE[i & 15] * 10 + 1000) % 2**32


@pytest.mark.parametrize(("mesa", "target"), [("radv", "gfx1030"), ("new_mesa", "gfx900"), ("new_mesa", "gfx1201")])
def test_radv_submits_our_code_with_our_registers(request, build, monkeypatch, mesa, target):
    folder, chip = request.getfixturevalue(mesa), find_chip(target)
    if not find_radv(folder).shim:
        pytest.skip("this Mesa has no drm-shim")
    monkeypatch.setattr(replacement, "check_code", lambda *_, **__: CheckResult("", "", Verdict.AGREES))
    Path("a.comp").write_text(SOURCE)
    buffers = {(0, 2, 0): struct.pack("<256I", *range(256)), (1, 0, 0): struct.pack("<4I", 0, 10, 0, 0)}
    work = Work((2, 1, 1), struct.pack("<2I", 0, 1000), buffers)
    dispatch = Job(pipeline_request(Path("a.comp"), CaptureOptions(dynamic=[(1, 0)]))[0], work)
    jobs, choices = [dispatch, Job(build.graphics(), Work((3, 1, 1)))], PatchOptions(always=True)
    run = PatchedRun(shim_device(chip, folder), chip, jobs, ".", patch=choices, options=Options(max_vgprs=24))

    row, results = run.replayed(0, work)
    assert row.patched and row.before["scratch"] == 0 < row.after["scratch"]
    assert results[0, 2, 0] == struct.pack("<256I", *map(expected, range(256)))
    assert all(run.submitted_row(1, stage).patched for stage in (Stage.VERTEX, Stage.FRAGMENT))
    saved_again = binaries_of(run.saved_again)
    assert all(saved_again[key].code == each.code for key, each in run.patched.items())
