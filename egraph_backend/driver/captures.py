"""Has RADV compile a pipeline, and collects each shader's NIR, its ABI and ACO's code."""

import json
import os
from pathlib import Path

from attrs import asdict, evolve, field, frozen

from ..machine.chips import Chip, find_chip
from ..nir.reader import parse_shader
from ..nir.shader import Shader
from ..nir.stages import Stage
from ..support.errors import Location, UnsupportedError
from .cache.binary import Binary, check_listing, read_binary, require
from .cache.records import code_record, fragment_record, vertex_record
from .messages import DeviceFacts, Pipeline, Request
from .options import CaptureOptions, shader_name, stage_of
from .radv import Device, find_radv
from .sources import Source, pipeline_request
from .spirv import extent

_TEXTS = ("NIR Shader(s)", "ACO IR", "Assembly")


@frozen
class Capture:
    """What RADV hands to ACO for one shader and target, and what ACO makes of it."""

    source: str  # the file that it came from
    nir: str = field(repr=False)
    abi: str = field(repr=False)  # the text of the ABI file
    aco_code: bytes = field(repr=False)  # without the constant data, which the ABI file has
    aco_listing: str = field(repr=False)  # Mesa's own: a disassembly where it can make one, else ACO's IR
    radv_cpu_seconds: float | None = field(default=None, eq=False)  # of the fastest timed run

    @property
    def name(self) -> str:
        return shader_name(Path(self.source))

    def shader(self) -> Shader:
        """Lines in messages are those of the NIR, so its file is named as in `blur.comp (NIR)`."""
        return evolve(parse_shader(self.nir, f"{self.source} (NIR)", None, self.abi), name=self.name)


def capture_shader(
    path: str | os.PathLike[str], *, target: str, options: CaptureOptions | None = None, timed_runs: int = 0
) -> Capture:
    """Has RADV compile GLSL (.comp, .glsl, .vert, .frag) or SPIR-V (.spv, .vert.spv, .frag.spv). A vertex or a
    fragment shader is compiled with the other one of its name."""
    return capture_pipeline(path, target=target, options=options, timed_runs=timed_runs)[stage_of(Path(path))]


def capture_pipeline(
    path: str | os.PathLike[str], *, target: str, options: CaptureOptions | None = None, timed_runs: int = 0
) -> dict[str, Capture]:
    """All the shaders of the pipeline that a file is part of, by stage."""
    at, options, chip = Location(os.fspath(path)), options or CaptureOptions(), find_chip(target)
    request, sources = pipeline_request(Path(path), options)
    return capture_request(request, sources, find_radv(options.mesa).device(chip), chip, at, timed_runs)[0]


def capture_request(
    request: Request, sources: dict[str, Source], device: Device, chip: Chip, at: Location, timed_runs: int = 0
) -> tuple[dict[str, Capture], bytes]:
    """Also the pipeline cache, which only this device will load."""
    facts, target = device.facts, chip.name
    if request.wave_size not in (None, *chip.wave_sizes):
        raise UnsupportedError(f"a wave on {target} has {' or '.join(map(str, chip.wave_sizes))} lanes", at)
    for source in sources.values():
        if missing := [name for name in facts.missing_features if name in source.module.features]:
            cause = f"it needs {' and '.join(missing)}, which RADV does not offer on {target} in {facts.driver}"
            raise UnsupportedError(cause, source.module.at)
    pipeline = device.compile(request, timed_runs, at)
    binaries = {
        stage: read_binary(pipeline.cache, facts.release, each.statistics["Code size"], Stage(stage))
        for stage, each in pipeline.executables.items()
    }
    require(binaries.keys() == sources.keys(), f"it gives only these stages: {', '.join(binaries)}")
    try:
        captures = {
            stage: _capture(stage, each, request, pipeline, binaries, chip, facts) for stage, each in sources.items()
        }
    except UnsupportedError as error:
        raise UnsupportedError(error.cause, at) from None
    return captures, pipeline.cache


def _capture(
    stage: str,
    source: Source,
    request: Request,
    pipeline: Pipeline,
    binaries: dict[str, Binary],
    chip: Chip,
    facts: DeviceFacts,
) -> Capture:
    executable, binary, members = pipeline.executables[stage], binaries[stage], list(source.push_constants)
    texts = executable.texts
    require(all(name in texts for name in _TEXTS), f"it gives only these texts: {', '.join(texts)}")
    nir, aco_ir, listing = (texts[name] for name in _TEXTS)
    check_listing(listing, binary.code)
    require(binary.info.get("wave_size") in (None, executable.wave_size), "the wave sizes differ")
    # In Mesa 25.0, dynamic descriptors follow the push constants of all stages.
    needs_layouts_size = stage == "compute" or any(each.type.endswith("_dynamic") for each in request.descriptors)
    record = {
        "name": shader_name(source.path),
        "target": chip.name,
        "family": facts.family,
        "driver": facts.driver,
        "instruction_float_controls": source.module.preserved(),
        "spec_constants": dict(source.spec),
        "push_constants": {
            "size": request.push_constant_size if needs_layouts_size else (extent(members) + 3) // 4 * 4,
            "members": [{"offset": offset, "size": size} for offset, size in members],
        },
        "wave_size": executable.wave_size,
        "stats": {name: value for name, value in executable.statistics.items() if "hash" not in name.lower()},
        **code_record(binary, chip, nir, aco_ir, is_scheduled=False),
        "descriptors": [asdict(each) | {"offset": offset} for each, offset in pipeline.descriptor_offsets.items()],
    }
    if stage == "vertex":
        record[stage] = vertex_record(binary, nir, request.graphics)
    elif stage == "fragment":
        record[stage] = fragment_record(binary, nir, request.graphics, binaries["vertex"])
    abi = json.dumps(record, indent=1) + "\n"
    return Capture(str(source.path), nir, abi, binary.code, listing, min(pipeline.cpu_seconds, default=None))
