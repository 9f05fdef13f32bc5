"""Has RADV compile a shader, and collects the NIR, the ABI and ACO's code."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, field, frozen

from ..machine.chips import Chip, find_chip
from ..nir.reader import parse_shader
from ..nir.shader import Shader
from ..support.errors import InputError, Location, UnsupportedError
from ..support.files import read_bytes
from .arguments import entry_arguments, user_sgpr_count
from .binary import check_listing, read_binary, require
from .glsl import compile_glsl
from .layout import pipeline_layout
from .messages import Pipeline, Release, Request
from .options import (
    GLSL_SUFFIXES,
    SOURCE_SUFFIXES,
    CaptureOptions,
    refuse_other_languages,
    settings_file,
    with_settings,
)
from .radv import find_radv
from .spirv import MALFORMED, Module, extent

_TRAP_TEMPORARIES = {
    "workgroup_id.x": "ttmp9",
    "workgroup_id.y": "ttmp7[15:0]",
    "workgroup_id.z": "ttmp7[31:16]",
    "subgroup_id": "ttmp8[29:25]",
}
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

    def shader(self) -> Shader:
        """Lines in messages are those of the NIR, so its file is named as in `blur.comp (NIR)`."""
        return evolve(parse_shader(self.nir, f"{self.source} (NIR)", None, self.abi), name=Path(self.source).stem)


def capture_shader(
    path: str | os.PathLike[str], *, target: str, options: CaptureOptions | None = None, timed_runs: int = 0
) -> Capture:
    """Has RADV compile a compute shader in GLSL (.comp, .glsl) or SPIR-V (.spv)."""
    source, at, options = Path(path), Location(os.fspath(path)), options or CaptureOptions()
    chip = find_chip(target)
    refuse_other_languages(source)
    if source.suffix not in SOURCE_SUFFIXES:
        raise InputError("a capture takes a compute shader in GLSL (.comp, .glsl) or SPIR-V (.spv)", at)
    spirv = compile_glsl(source, options) if source.suffix in GLSL_SUFFIXES else read_bytes(source)
    try:
        module = Module(spirv, at)
        if settings := settings_file(source):
            options = with_settings(options, settings, sorted(module.spec_types()))
        constants = module.specialize(options.spec)
        entry, descriptors, members = module.entry(options.entry), module.descriptors(), module.push_constants()
    except MALFORMED:
        raise InputError("the SPIR-V's declarations are malformed; spirv-val can say how", at) from None
    if options.wave_size not in (None, *chip.wave_sizes):
        raise UnsupportedError(f"a wave on {target} has {' or '.join(map(str, chip.wave_sizes))} lanes", at)
    layout = pipeline_layout(descriptors, (extent(members) + 3) // 4 * 4, options, at)
    request = Request(spirv, entry, *layout, constants, options.wave_size, options.robust_buffer_access, timed_runs)

    device = find_radv(options.mesa).device(chip)
    facts = device.facts
    if missing := [name for name in facts.missing_features if name in module.features]:
        cause = f"it needs {' and '.join(missing)}, which RADV does not offer on {target} in {facts.driver}"
        raise UnsupportedError(cause, at)
    pipeline = device.compile(request, at)
    head = {
        "name": source.stem,
        "target": chip.name,
        "family": facts.family,
        "driver": facts.driver,
        "instruction_float_controls": module.preserved(),
        "spec_constants": dict(options.spec),
        "push_constants": {
            "size": request.push_constant_size,
            "members": [{"offset": offset, "size": size} for offset, size in members],
        },
    }
    return _interpret(pipeline, head, at.file, chip, facts.release)


def _interpret(pipeline: Pipeline, head: Mapping[str, Any], source: str, chip: Chip, release: Release) -> Capture:
    require(all(name in pipeline.texts for name in _TEXTS), f"it gives only these texts: {', '.join(pipeline.texts)}")
    nir, aco_ir, listing = (pipeline.texts[name] for name in _TEXTS)
    header = dict(re.findall(r"^(\w+): (.*)$", nir, re.MULTILINE))
    statistics = {name: value for name, value in pipeline.statistics.items() if "hash" not in name.lower()}
    binary = read_binary(pipeline.cache, release, statistics["Code size"], int(header.get("constants", 0)))
    check_listing(listing, binary.code)
    arguments = [
        {"base": base, "file": each.file, "reg": each.register, "size": each.size, "name": each.name}
        for base, each in enumerate(entry_arguments(binary, chip, nir, aco_ir))
    ]
    entry = {"args": arguments, "user_sgprs": user_sgpr_count(binary), "address32_hi": chip.address32_hi}
    record = {
        **head,
        "wave_size": pipeline.wave_size,
        "workgroup_size": [int(each) for each in re.findall(r"\d+", header["workgroup_size"])],
        "shared_size": int(header.get("shared_size", 0)),
        "stats": statistics,
        "config": binary.config,
        "abi": entry | {"trap_temporaries": _TRAP_TEMPORARIES} if chip.has("trap_temporaries") else entry,
        "descriptors": [asdict(each) | {"offset": offset} for each, offset in pipeline.descriptor_offsets.items()],
        "constant_data": binary.constant_data.hex(),
        "constant_data_offset": binary.constant_data_offset,
    }
    abi = json.dumps(record, indent=1) + "\n"
    return Capture(source, nir, abi, binary.code, listing, min(pipeline.cpu_seconds, default=None))
