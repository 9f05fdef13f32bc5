"""Runs machine code: over a whole dispatch, or on one wave with given registers."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from ..launch import dispatch as layout
from ..launch.errors import OutOfSteps
from ..launch.memory import UNDEFINED, GlobalMemory, LocalMemory
from ..machine.loading import load_machine
from ..machine.locations import File, Reg, sgpr, vgpr
from ..machine.machine import Machine
from .executable import Executable, Tracer
from .occupancy import require_workgroup_fits
from .register_sets import register_set
from .wave import LDS_SIZE, State, Wave, WaveContext

_executable = lru_cache(maxsize=1)(Executable)  # a check runs the same code many times


def emulate(dispatch: layout.Dispatch, code: bytes, tracer: Tracer | None = None) -> Wave | None:
    """Leaves the results in `dispatch.memory`, and returns the last wave. Raises Fault or OutOfSteps."""
    abi, last = dispatch.shader.abi, None
    machine = load_machine(abi.target, abi.wave_size)
    executable = _executable(code, machine)
    require_workgroup_fits(executable.cfg, math.prod(dispatch.shader.workgroup_size))
    dispatch.load_code(code)
    for group in dispatch.workgroups():
        waves = []
        for start in group.waves:
            context = WaveContext(dispatch.memory, group.shared, group.id, start.index, dispatch, start)
            last = Wave(machine, abi.initial_float_mode, context, executable.first_shared_vgpr)
            _enter(last, start)
            waves.append(last)
        while waves:
            for wave in waves:
                executable.run(wave, dispatch.count_steps, tracer)
            waves = [wave for wave in waves if wave.state is State.AT_BARRIER]
    return last


def _enter(wave: Wave, start: layout.WaveLaunch) -> None:
    wave.write_scalar(wave.machine.exec, (1 << start.lanes) - 1)
    if wave.machine.has("architected_scratch"):
        wave.write_scalar(wave.flat_scratch, start.scratch_address)
    for argument, words in start.arguments.items():
        for number, (values, poison) in enumerate(zip(*words, strict=True), start=argument.register):
            if argument.file == "s":
                wave.write_scalar(sgpr(number), int(values[0]), int(poison[0]))
            else:
                wave.vgprs.write(vgpr(number), wave.active, (values, poison if poison.any() else None))
    if wave.pixels:
        wave.write_scalar(wave.machine.exec, wave.all_lanes.mask & ~wave.uncovered)
        wave.idle = wave.uncovered & (1 << start.lanes) - 1
        wave.preloaded = register_set(vgpr(each.register, each.size) for each in start.arguments if each.file == "v")
    elif wave.context.dispatch and wave.context.dispatch.shader.abi.is_ngg:
        wave.forget_exec()


def run_wave(
    code: bytes,
    machine: Machine,
    registers: Mapping[Reg, int | Sequence[int]],
    *,
    float_mode: int = 192,
    memory: GlobalMemory | None = None,
    max_steps: int = 1_000_000,
) -> Wave:
    """A VGPR takes a value for each lane, or one for all. Registers that are not given start undefined, but for exec.

    The wave has the whole LDS. The default memory has only scratch, at `launch.dispatch.SCRATCH`.
    """
    memory = memory or GlobalMemory(lambda address: UNDEFINED if address in layout.SCRATCH else None)
    executable, steps = Executable(code, machine), 0
    wave = Wave(machine, float_mode, WaveContext(memory, LocalMemory(LDS_SIZE)), executable.first_shared_vgpr)
    wave.write_scalar(wave.flat_scratch, layout.SCRATCH.start)
    for reg, value in registers.items():
        if reg.file is File.VGPR:
            wave.vgprs.write(reg, wave.all_lanes, (np.array(value, np.uint64, ndmin=1), None))
        else:
            assert isinstance(value, int)
            wave.write_scalar(reg, value)

    def count_steps(count: int) -> None:
        nonlocal steps
        steps += count
        if steps > max_steps:
            raise OutOfSteps(f"the wave did not end within {max_steps:,} steps")

    while wave.state is not State.ENDED:
        executable.run(wave, count_steps)
    return wave
