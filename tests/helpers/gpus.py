"""Stand-ins for a Radeon. RADV compiles for them without a GPU, and lavapipe or the emulator does the running."""

from pathlib import Path

import pytest
from attrs import evolve, field, frozen

from egraph_backend.asm.encode import encode
from egraph_backend.cli import device_run
from egraph_backend.driver import gpu as gpu_module
from egraph_backend.driver.cache.binary import known_layout, parse_binary
from egraph_backend.driver.cache.container import cache_entries
from egraph_backend.driver.gpu import Gpu, Outcome
from egraph_backend.driver.radv import Radv, Route, find_radv
from egraph_backend.driver.vulkan.runs import CachedCode
from egraph_backend.emulate.cfg import decode_cfg
from egraph_backend.emulate.run import emulate
from egraph_backend.launch.dispatch import Dispatch
from egraph_backend.machine.chips import find_chip
from egraph_backend.machine.fitting import choose_encoding
from egraph_backend.machine.loading import load_machine


def lavapipe_library():
    library = Path(find_radv().library).with_name("libvulkan_lvp.so")
    return str(library) if library.exists() else pytest.skip("there is no lavapipe beside EGB_MESA's RADV")


@frozen
class Lavapipe(Gpu):
    """It cannot load RADV's cache, so it compiles the SPIR-V, unless it `keeps_caches`."""

    keeps_caches: bool = False
    timeout: float = 60

    def submit(self, runs):
        if not self.keeps_caches:
            runs = evolve(runs, code=CachedCode(b""), baseline=runs.baseline and CachedCode(b""))
        return Radv(lavapipe_library()).ask(Route.GPU, (), evolve(runs, timeout=self.timeout))


@frozen
class Emulated(Gpu):
    """It runs the code that is in the cache. In place of each instruction in `faults`, it executes another."""

    faults: dict = field(factory=dict)

    def run(self, cached, program, launches, *, timed=False):
        entries = cache_entries((cached.patched(program) if program else cached.aco).cache)
        (binary,) = [parse_binary(each.data, layout) for each in entries if (layout := known_layout(each.data))]
        code = bytearray(binary.code + binary.trailer)
        machine = load_machine(self.chip.name, binary.info["wave_size"])
        for each in decode_cfg(binary.code, machine) if self.faults and program else ():
            if each.name in self.faults:
                other = evolve(each.instruction, spec=machine.specs[self.faults[each.name]])
                code[each.offset : each.following] = encode(choose_encoding(other, machine), machine)
        dispatches = [Dispatch(cached.shader, launch) for launch in launches]
        for dispatch in dispatches:
            emulate(dispatch, bytes(code))
        return [Outcome({each: done.content_of(each) for each in done.launch.resources}) for done in dispatches]


def stand_in(kind, target="gfx1030", mesa=None, **settings):
    chip = find_chip(target)
    return kind(find_radv(mesa).device(chip), kind.__name__, chip, **settings)


def plug_in(monkeypatch, gpu):
    """Commands find this one."""
    monkeypatch.setattr(gpu_module, "find_gpu", lambda *_: gpu)
    monkeypatch.setattr(device_run, "find_gpu", lambda *_: gpu)
