"""Plans a self-test, and runs it."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from attrs import evolve

from ...asm.encode import text_of
from ...driver.gpu import CachedShader, Gpu
from ...driver.options import CaptureOptions
from ...launch.errors import Fault, OutOfSteps
from ...machine.loading import load_machine
from ...machine.machine import Machine
from ...pipeline import Compiler
from ...support.errors import BackendError, InputError, UnsupportedError
from ...support.progress import with_progress
from ..bench.provenance import compiler_version
from .encodings import encoding_probes
from .harness import Harness
from .instructions import instruction_probes, is_probed
from .judging import differing_cases
from .launches import SHADERS, is_question, shipped_launches, try_launch
from .probes import DEFAULT_MODE, Input, Output, Probe, Words, mode_text
from .questions import question_probes
from .report import EXAMPLES, Difference, Example, Report

_PROBES_IN_A_PROGRAM = 64

_Wanted = Callable[[str, str], bool]  # of a kind and a name


class Batch(NamedTuple):
    """The probes of one program."""

    kind: str
    wave_size: int
    modes: tuple[int, ...]
    probes: Sequence[Probe]


def selftest(gpu: Gpu, only: Sequence[str] = ()) -> Report:
    """`only` has patterns for kinds and names. Once the device is lost or hangs, it is given nothing more."""

    def is_wanted(kind: str, name: str) -> bool:
        return not only or any(fnmatchcase(each, pattern) for pattern in only for each in (kind, name))

    report, compiler = Report(compiler_version(), gpu.describe()), cache(Compiler)
    steps: list[tuple[str, Callable[[], None]]] = []
    for size in sorted(gpu.chip.wave_sizes, reverse=True):
        carrier = cache(partial(capture_carrier, gpu, size))
        for batch in batches(load_machine(gpu.chip.name, size), is_wanted):
            names = " to ".join(dict.fromkeys((batch.probes[0].name, batch.probes[-1].name)))
            steps.append((f"{names} in wave{size}", partial(_try_batch, gpu, carrier, batch, report)))
        for folder in shipped_launches():
            if is_wanted("questions" if is_question(folder) else "launches", folder.name):
                steps.append(
                    (f"{folder.name} in wave{size}", partial(_try_launch, gpu, folder, size, compiler, report))
                )
    if not steps:
        raise InputError(f"nothing that is tested on {gpu.chip.name} matches {' or '.join(only)}")
    for name, step in with_progress(steps, len(steps), logged=True):
        try:
            step()
        except (Fault, OutOfSteps, BackendError) as stop:
            if isinstance(stop, BackendError) and not report.cases:
                raise
            report.stopped = f"{name}: {stop.cause if isinstance(stop, BackendError) else stop}"
            break
    return report


def capture_carrier(gpu: Gpu, wave_size: int) -> CachedShader:
    return gpu.capture(SHADERS / "carrier/source.spv", CaptureOptions(spec={0: wave_size}, wave_size=wave_size))


def batches(machine: Machine, is_wanted: _Wanted = lambda *_: True) -> Iterator[Batch]:
    """A float mode does the same in each wave size, so only wave64 tries them all."""
    specs = (machine.specs[name] for name in machine.specs if is_wanted("instructions", name))
    probes = {
        "instructions": (each for spec in filter(is_probed, specs) for each in instruction_probes(spec, machine)),
        "encodings": encoding_probes(machine),
        "questions": question_probes(machine),
    }
    for kind, of_kind in probes.items():
        by_modes: dict[tuple[int, ...], list[Probe]] = {}
        for each in of_kind:
            if is_wanted(kind, each.name):
                by_modes.setdefault(each.modes if machine.wave_size == 64 else (DEFAULT_MODE,), []).append(each)
        for modes, alike in by_modes.items():
            for first in range(0, len(alike), _PROBES_IN_A_PROGRAM):
                yield Batch(kind, machine.wave_size, modes, alike[first : first + _PROBES_IN_A_PROGRAM])


def _try_launch(gpu: Gpu, folder: Path, wave_size: int, compiler: Callable[[], Compiler], report: Report) -> None:
    try:
        try_launch(gpu, folder, wave_size, compiler(), report)
    except UnsupportedError as error:
        report.skipped[folder.name] = error.cause


def _try_batch(gpu: Gpu, carrier: Callable[[], CachedShader], batch: Batch, report: Report) -> None:
    harness = Harness(carrier().shader, batch.probes)
    launches = [harness.launch(mode) for mode in batch.modes]
    for mode, launch, outcome in zip(batch.modes, launches, gpu.run(carrier(), harness.program, launches), strict=True):
        settings = evolve(harness.carrier.abi, float_mode=mode).settings()
        sides = map(harness.outputs, (*outcome.contents.values(), *harness.emulated(launch)))
        for probe, got, wanted, undefined in zip(batch.probes, *sides, strict=True):
            report.add(batch.kind, probe.name, probe.cases)
            if len(wrong := np.flatnonzero(differing_cases(probe, settings, got, wanted, undefined))):
                examples = [_example(probe, case, got, wanted) for case in wrong[:EXAMPLES]]
                what, setting = text_of(probe.subject, harness.machine), f"wave{batch.wave_size}, {mode_text(mode)}"
                found = len(wrong), probe.cases, examples, probe.question
                report.differences.append(Difference(batch.kind, probe.name, what, setting, *found))


def _example(probe: Probe, case: int, got: Sequence[Words], wanted: Sequence[Words]) -> Example:
    def texts(names: Sequence[Input | Output], columns: Sequence[Words]) -> dict[str, str]:
        rows = zip(names, (each[case] for each in columns), strict=True)
        return {each.name: "0x" + "".join(f"{word:08x}" for word in row[::-1]) for each, row in rows}

    inputs = texts(probe.inputs, [each.words for each in probe.inputs])
    sees_lanes = "cross_lane" in probe.subject.spec.traits or "dpp_ctrl" in probe.subject.fields
    return Example(
        inputs | ({"case": str(case)} if sees_lanes else {}), *(texts(probe.outputs, each) for each in (got, wanted))
    )
