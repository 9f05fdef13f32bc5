"""The shipped launches: whole shaders through the compiler, on the GPU and in the emulator.

Each is a folder of `shaders/`, with the SPIR-V of its source, a launch, and how to compare its results.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...driver.gpu import Gpu
from ...driver.options import CaptureOptions
from ...emulate.run import emulate
from ...launch.description import read_launch
from ...launch.dispatch import Dispatch
from ...pipeline import Compiler
from .report import EXAMPLES, Difference, Example, Report

SHADERS = Path(__file__).with_name("shaders")
_TYPES = {"bytes": "<u4", "f16": "<f2", "f32": "<f4", "f64": "<f8"}


def shipped_launches() -> list[Path]:
    return sorted(each.parent for each in SHADERS.glob("*/launch.json"))


def is_question(folder: Path) -> bool:
    """Whether it decides something that the emulator had to choose."""
    return "question" in _expectation(folder)


def _expectation(folder: Path) -> Any:
    return json.loads((folder / "expect.json").read_text())


def try_launch(gpu: Gpu, folder: Path, wave_size: int, compiler: Compiler, report: Report) -> None:
    cached = gpu.capture(folder / "source.spv", CaptureOptions(wave_size=wave_size))
    program, launch = compiler.compile(cached.shader), read_launch(folder / "launch.json", cached.shader)
    dispatch = Dispatch(cached.shader, launch, scratch_size=int(program.stats["scratch_size"]))
    emulate(dispatch, program.code)  # first, so that code which faults never reaches the GPU
    (outcome,) = gpu.run(cached, program, [launch])
    expect, kind = _expectation(folder), "questions" if is_question(folder) else "launches"
    for resource in launch.resources:
        how = expect["buffers"].get(resource.file, {"type": "bytes"})
        got, wanted = (_elements(each, how) for each in (outcome.contents[resource], dispatch.content_of(resource)))
        report.add(kind, folder.name, len(wanted) * (resource.file in expect["buffers"]))
        if len(wrong := _differing(got, wanted, how)):
            by_aco = _elements(gpu.run(cached, None, [launch])[0].contents[resource], how)
            side = "neither" if len(_differing(by_aco, got, how)) else "ours"
            side = side if len(_differing(by_aco, wanted, how)) else "the emulator"
            note = f"{expect.get('question', '')} ACO's code on the GPU agrees with {side}.".lstrip()
            found = len(wrong), len(wanted), list(_examples(wrong, got, wanted)), note
            report.differences.append(Difference(kind, folder.name, resource.file, f"wave{wave_size}", *found))


def _elements(content: bytes, how: Mapping[str, Any]) -> NDArray[Any]:
    return np.frombuffer(content + bytes(-len(content) % 4), _TYPES[how["type"]])


def _differing(got: NDArray[Any], wanted: NDArray[Any], how: Mapping[str, Any]) -> NDArray[np.intp]:
    if how["type"] == "bytes":
        return np.flatnonzero(got != wanted)
    return np.flatnonzero(~np.isclose(got.astype(float), wanted.astype(float), how["rtol"], how["atol"], True))


def _examples(wrong: NDArray[np.intp], got: NDArray[Any], wanted: NDArray[Any]) -> Iterator[Example]:
    for index in wrong[:EXAMPLES]:
        values = (f"{each[index]:#010x}" if each.dtype.kind == "u" else str(each[index]) for each in (got, wanted))
        yield Example({"offset": hex(index * got.itemsize)}, *({"value": each} for each in values))
