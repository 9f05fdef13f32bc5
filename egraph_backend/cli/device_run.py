"""A dispatch as `egb run --device` does it, and its times."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from attrs import Factory, define, field

from ..asm.compiled_program import CompiledProgram
from ..driver.gpu import CachedShader, Gpu, find_gpu
from ..driver.options import SOURCE_SUFFIXES, CaptureOptions, refuse_other_sources
from ..launch.bindings import Buffer
from ..launch.description import read_launch
from ..launch.dispatch import Dispatch
from ..launch.draw.description import Target
from ..launch.images.resources import Image
from ..options import Options
from ..pipeline import Compiler
from ..support.errors import InputError, Location
from ..support.tables import table
from .launches import Run

_SIDES = {"ours": "ours", "aco": "ACO's"}
_FIGURES = ("median", "lower_quartile", "upper_quartile", "least", "most")


@define(kw_only=True)
class DeviceRun(Run):
    gpu: Gpu
    cached: CachedShader
    program: CompiledProgram
    is_timed: bool
    _contents: Mapping[Any, bytes] = Factory(dict)
    _seconds: Sequence[Sequence[float]] = field(default=())

    @classmethod
    def prepared(
        cls, source: Path, launch: Path, target: str | None, options: Options, capture: CaptureOptions, *, timed: bool
    ) -> Self:
        refuse_other_sources(source)
        if source.suffix not in SOURCE_SUFFIXES:
            cause = "--device takes GLSL or SPIR-V, not NIR, since RADV must make a pipeline of it"
            raise InputError(cause, Location(str(source)))
        gpu = find_gpu(capture.mesa, target)
        cached = gpu.capture(source, capture)
        dispatch = Dispatch(cached.shader, read_launch(launch, cached.shader))
        program = Compiler(options).compile(cached.shader)
        return cls([cached.shader], dispatch, launch, gpu=gpu, cached=cached, program=program, is_timed=timed)

    def run(self) -> None:
        (outcome,) = self.gpu.run(self.cached, self.program, [self.work.launch], timed=self.is_timed)
        self._contents, self._seconds = outcome.contents, outcome.seconds

    def culprit(self) -> str:
        return self.cached.source

    def content_of(self, resource: Buffer | Image | Target) -> bytes:
        return self._contents[resource]

    def measurements(self) -> dict[str, object]:
        times = {side: _summary(each) for side, each in zip(_SIDES, self._seconds, strict=False)}
        return {"device": self.gpu.describe(), **({"microseconds": times} if times else {})}


def _summary(seconds: Sequence[float]) -> dict[str, float]:
    lower, median, upper = statistics.quantiles(seconds, method="inclusive")
    figures = (round(each * 1e6, 3) for each in (median, lower, upper, min(seconds), max(seconds)))
    return {"runs": len(seconds), **dict(zip(_FIGURES, figures, strict=True))}


def device_text(record: Mapping[str, Any]) -> str:
    lines = ["Ran our code on {name}, {target}, {driver}".format(**record["device"])]
    if times := record.get("microseconds"):
        rows = [(f"microseconds, {times['ours']['runs']} runs", "median", "middle half", "all")]
        for side, label in _SIDES.items():
            median, lower, upper, least, most = (f"{times[side][name]:.2f}" for name in _FIGURES)
            rows.append((label, median, f"{lower} to {upper}", f"{least} to {most}"))
        lines += [*table(rows, "< > > >"), _verdict(times["ours"], times["aco"])]
    return "\n".join(lines)


def _verdict(ours: Mapping[str, float], aco: Mapping[str, float]) -> str:
    if not aco["median"]:
        return "The dispatch is too short for the device's clock."
    overlap = ours["lower_quartile"] <= aco["upper_quartile"] and aco["lower_quartile"] <= ours["upper_quartile"]
    return f"Ours takes {ours['median'] / aco['median']:.3f} of ACO's time{', which is within the spread' * overlap}."
