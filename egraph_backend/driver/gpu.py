"""The machine's Radeon, which runs our code from a patched pipeline cache."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from attrs import field, frozen

from ..asm.compiled_program import CompiledProgram
from ..launch.bindings import Buffer
from ..launch.description import Launch
from ..launch.errors import Fault, OutOfSteps
from ..launch.images import resources
from ..launch.images.resources import Image
from ..machine.chips import Chip, find_chip
from ..nir.shader import Shader
from ..support.errors import Location, ToolError, UnsupportedError
from .cache.layouts import KNOWN_LAYOUTS, KNOWN_RELEASES
from .cache.splice import splice_cache
from .captures import capture_request
from .formats import DEPTH_FORMATS
from .messages import Request
from .options import CaptureOptions, stage_of
from .radv import Device, DriverFailure, Route, find_radv
from .sources import pipeline_request
from .vulkan.commands import HUNG, LOST
from .vulkan.descriptor_sets import Slot
from .vulkan.device import Driver
from .vulkan.pipelines import NOT_CACHED, UNOFFERED
from .vulkan.resources import Work
from .vulkan.runs import IDLE, CachedCode, Results, Runs, working_device_name

_Bound = TypeVar("_Bound", bound=resources.Slot)


@frozen
class CachedShader:
    """A compute shader as one device has compiled it."""

    source: str
    shader: Shader = field(repr=False)
    request: Request = field(repr=False)
    aco: CachedCode

    def patched(self, program: CompiledProgram) -> CachedCode:
        return CachedCode(splice_cache(self.aco.cache, self.aco.code, program), program.code)


@frozen
class Outcome:
    contents: Mapping[Buffer | Image, bytes] = field(repr=False)
    seconds: tuple[list[float], ...] = ()  # of each timed run: of our code, and then of ACO's


@frozen
class Gpu:
    device: Device
    name: str
    chip: Chip

    def describe(self) -> dict[str, str]:
        return {"name": self.name, "target": self.chip.name, "driver": self.device.facts.driver}

    def capture(self, path: Path, options: CaptureOptions) -> CachedShader:
        at = Location(str(path))
        if stage_of(path) != "compute":
            raise UnsupportedError("only a compute shader can run on the device, not a draw", at)
        request, sources = pipeline_request(path, options)
        captures, cache = capture_request(request, sources, self.device, self.chip, at)
        capture = captures["compute"]
        return CachedShader(str(path), capture.shader(), request, CachedCode(cache, capture.aco_code))

    def run(
        self, cached: CachedShader, program: CompiledProgram | None, launches: Sequence[Launch], *, timed: bool = False
    ) -> list[Outcome]:
        """Without a program, ACO's code runs. Raises Fault if the device is lost, and OutOfSteps if it hangs."""
        at, code = Location(cached.source), cached.patched(program) if program else cached.aco
        works = [_work(each, cached.request, at) for each in launches]
        try:
            results = self.submit(Runs(cached.request, works, code, cached.aco if timed else None))
        except DriverFailure as failure:
            raise self._explained(str(failure), at) from None
        return [
            Outcome(
                {each: done.contents.get(_slot(each), each.content or b"") for each in given.resources}, done.seconds
            )
            for given, done in zip(launches, results, strict=True)
        ]

    def submit(self, runs: Runs) -> list[Results]:
        return self.device.run(runs)

    def _explained(self, failure: str, at: Location) -> Exception:
        if LOST in failure:
            return Fault(f"{self.name} was lost while it ran this; the kernel's log may say why")
        if HUNG in failure:
            return OutOfSteps(HUNG + failure.partition(HUNG)[2].partition(";")[0])
        if UNOFFERED in failure:
            return UnsupportedError(UNOFFERED + failure.partition(UNOFFERED)[2], at)
        if NOT_CACHED in failure:
            return ToolError("RADV did not take our code from the patched pipeline cache, so nothing was run", at)
        return ToolError(f"{self.name} gave no results: {failure}", at)


def find_gpu(mesa: str | os.PathLike[str] | None = None, target: str | None = None) -> Gpu:
    """The first Radeon that RADV finds, or the first that is this chip."""
    radv, chip = find_radv(mesa), find_chip(target) if target else None
    missing = f"there is no {f'{chip.name} ' if chip else ''}Radeon here that RADV can use"
    try:
        facts = radv.ask(Route.GPU, (chip.family, *chip.aliases) if chip else (), Driver.facts)
        if not facts.family:
            raise ToolError(f"{missing}: {radv.library} is another driver")
        device = Device(radv, Route.GPU, facts)
        name = device.run(working_device_name)
    except DriverFailure as failure:
        cause = f"{IDLE}, as the drm-shim does" if IDLE in str(failure) else failure
        raise ToolError(f"{missing}: {cause}") from None
    if not any(each.first <= facts.release <= each.last for each in KNOWN_LAYOUTS):
        cause = f"{name} has {facts.driver}, and only {KNOWN_RELEASES} can be given our code"
        raise ToolError(f"{cause}; run scripts/unpack_mesa.sh, and name its folder with --mesa")
    return Gpu(device, name, find_chip(facts.family))


def _slot(bound: resources.Slot) -> Slot:
    return bound.set, bound.binding, bound.element


def _work(launch: Launch, request: Request, at: Location) -> Work:
    """Without what the layout has no place for. Vulkan has no empty buffer, and a null descriptor acts like one."""
    if launch.last_group:
        raise UnsupportedError("the launch has a `last_group`, which Vulkan cannot dispatch", at)
    places = {(each.set, each.binding) for each in request.descriptors}

    def by_slot(given: Sequence[_Bound]) -> dict[Slot, _Bound]:
        return {_slot(each): each for each in given if (each.set, each.binding) in places}

    buffers, images = by_slot(launch.buffers), by_slot(launch.images)
    for each in images.values():
        if each.samples > 1 and each.format.name in DEPTH_FORMATS:
            raise UnsupportedError(f"{each.file} cannot be copied to the device: it is multisampled {each.format}", at)
    return Work(
        launch.groups,
        launch.push_constants,
        {slot: each.content for slot, each in buffers.items() if each.content},
        {slot: each.format for slot, each in buffers.items() if each.format},
        images,
        by_slot(launch.samplers),
        [*by_slot(launch.null_descriptors), *(slot for slot, each in buffers.items() if not each.content)],
    )
