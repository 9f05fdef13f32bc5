"""Takes an application on the drm-shim through the whole of `egb patch`: its log, its cache, and a run with ours."""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from egraph_backend import CaptureOptions, patch_cache
from egraph_backend.driver.cache.binary import known_layout, parse_binary
from egraph_backend.driver.cache.container import cache_entries
from egraph_backend.driver.messages import Request
from egraph_backend.driver.radv import Device, Route, find_radv
from egraph_backend.driver.sources import pipeline_request
from egraph_backend.driver.vulkan.device import Driver
from egraph_backend.driver.vulkan.pipelines import fill_cache
from egraph_backend.driver.vulkan.resources import Work
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.emulate.register_sets import highest_vgpr
from egraph_backend.launch.memory import ADDRESS_MASK
from egraph_backend.machine.loading import load_machine
from egraph_backend.nir.stages import Stage
from tests.helpers.drm_shim import run_application
from tests.helpers.replay import RSRC3, Submitted


class Job(NamedTuple):
    request: Request
    work: Work


def shim_device(chip, mesa):
    """Mesa 25's null device, which a capture prefers, takes no submission."""
    radv = find_radv(mesa)
    return Device(radv, Route.DRM_SHIM, radv.ask(Route.DRM_SHIM, (chip.family,), Driver.facts))


def job_of(source, launch_file, **options):
    """Only the buffers of the launch are bound."""
    launch, is_draw = json.loads(launch_file.read_text()), source.suffix != ".comp"
    request, _ = pipeline_request(source, CaptureOptions(formats_from=launch_file if is_draw else None, **options))
    buffers = {
        (each["set"], each["binding"], each.get("element", 0)): (launch_file.parent / each["file"]).read_bytes()
        for each in launch.get("buffers", [])
        if "format" not in each
    }
    groups = (launch["draw"]["vertex_count"], 1, 1) if is_draw else tuple(launch["groups"])
    return Job(request, Work(groups, bytes.fromhex(launch.get("push_constants", "")), buffers))


def save_log_and_cache(device, requests, folder):
    """The user's two runs."""
    cache, log, job = Path(folder, "app.cache"), Path(folder, "radv.log"), partial(fill_cache, requests=requests)
    device.run(job, variables={"RADV_DEBUG": "shaders"}, log=log)
    cache.write_bytes(device.run(job))
    return cache, log


def binaries_of(cache):
    entries = ((each, known_layout(each.data)) for each in cache_entries(cache))
    return {each.key: parse_binary(each.data, layout) for each, layout in entries if layout}


class PatchedRun:
    def __init__(self, device, chip, work, folder, **choices):
        cache, log = save_log_and_cache(device, [each.request for each in work], folder)
        self.chip, self.report = chip, patch_cache(cache, log, output := Path(folder, "out.cache"), **choices)
        self.original, self.patched = binaries_of(cache.read_bytes()), binaries_of(output.read_bytes())
        job = partial(run_application, jobs=list(map(tuple, work)), cache=output.read_bytes())
        self.submissions, self.saved_again = device.run(job)

    def submitted_row(self, index, stage):
        """The report's row for the code that a job submits. It must have its entry's bytes and registers."""
        return self._submitted(Submitted(self.submissions[index]), stage)[1]

    def _submitted(self, state, stage):
        for key, binary in self.patched.items():
            name = {Stage.COMPUTE: "cs", Stage.FRAGMENT: "ps"}.get(stage, "ngg" if binary.info["is_ngg"] else "vs")
            whole, config = binary.code + binary.trailer, binary.config
            if binary.stage is stage and state.program(name, self.chip, len(whole)) == (
                whole,
                config["rsrc1"],
                config["rsrc2"],
            ):
                (row,) = [each for each in self.report.shaders if each.name.endswith(key[:4].hex())]
                assert row.patched == (binary.blob != self.original[key].blob)
                if row.patched:
                    self._require_room(binary, row, state)
                return binary, row
        raise AssertionError(f"the {stage.value} shader that is submitted is not one of the patched cache")

    def _require_room(self, binary, row, state):
        machine = load_machine(self.chip.name, binary.info["wave_size"])
        used = max(highest_vgpr(each.reads | each.writes) + 1 for each in decode_cfg(binary.code, machine))
        given = ((binary.config["rsrc1"] & 63) + 1) * 256 // machine.wave_size + binary.config["num_shared_vgprs"]
        assert used <= given and len(binary.code) == row.after["bytes"], "the registers are not set for our code"
        if binary.stage is Stage.COMPUTE:
            prefetched = 128 * (state.registers.get(RSRC3, 0) >> 4 & 255)
            assert prefetched <= len(binary.code) + 128, "the prefetch reaches past our code"

    def replayed(self, index, work):
        """The report's row, and each buffer after the emulator has run what was submitted."""
        submission = self.submissions[index]
        state = Submitted(submission)
        binary, row = self._submitted(state, Stage.COMPUTE)
        memory = state.replay(self.chip, len(binary.code + binary.trailer))
        return row, {
            slot: memory.get(at & ADDRESS_MASK, len(work.buffers[slot])) for slot, at in submission.addresses.items()
        }


def same_buffer(got, wanted, how):
    """`how` is an entry of a case's expect.json."""
    if got == wanted or how["type"] == "bytes":
        return got == wanted
    ours, theirs = (np.frombuffer(each, f"<f{int(how['type'][1:]) // 8}").astype(float) for each in (got, wanted))
    return np.allclose(ours, theirs, how["rtol"], how["atol"], equal_nan=True)
