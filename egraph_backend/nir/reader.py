"""From a NIR dump, or a log that holds one, to a checked shader. docs/inputs.md says what is accepted."""

import math
from pathlib import Path

from attrs import evolve

from ..machine.chips import find_chip, target_name
from ..machine.memory_model import Space
from ..support.errors import InputError, Location, UnsupportedError
from ..support.files import read_text
from ..support.gc_pause import gc_paused
from .abi import SYSTEM_SGPRS, Abi, AbiFile
from .aco_ir import entry_registers, listed_instructions
from .default_abi import default_abi
from .float_controls import PRESERVE_ALL, float_mode, implied_controls, satisfies
from .header import Header, find_headers
from .log import ShaderTexts, chosen_index, log_parts, plain_text, read_part, split_texts
from .logged_abi import logged_abi
from .releases import identify_release
from .rounding import own_float_mode, with_own_rounding
from .shader import Alu, Body, Constant, Shader, instructions, intrinsics
from .stages import Stage
from .syntax import parse_body
from .tables import unify_table_loads
from .texture_dims import texture_dims
from .textures import resolve_dimensions
from .validate import validate

MAX_INVOCATIONS = 1024
MAX_SHARED_SIZE = 65536
MAX_SCRATCH_SIZE = 128 * 1024  # bytes for each invocation


def read_shader(path: Path, target: str | None = None, *, index: int | None = None) -> Shader:
    """The ABI comes from the file of the same name that ends in .json, if there is one. Of a log with several
    shaders, only the one that is asked for is read."""
    abi_file, parts = abi_path(path), log_parts(path) if path.is_file() else ()
    abi_json = read_text(abi_file) if abi_file != path and abi_file.exists() else None
    if len(parts) < 2:
        return parse_shader(read_text(path), str(path), target, abi_json, index=index)
    supported = [(each.stage, each.line) for each in parts if each.stage]
    part = parts[chosen_index(supported, index, str(path)) if supported else 0]
    return parse_shader(read_part(path, part), str(path), target, abi_json, first_line=part.line)


@gc_paused()
def parse_shader(
    text: str,
    file: str,
    target: str | None = None,
    abi_json: str | None = None,
    *,
    index: int | None = None,
    first_line: int = 1,
) -> Shader:
    """`index` picks one of several shaders in a log, counting from 1. `first_line` is that of `text` in its file."""
    if target is not None:
        target = target_name(target)
    lines, skipped = plain_text(text).split("\n"), first_line - 1
    headers = find_headers(lines, file, skipped)
    header = _choose(headers, index, file)
    header.require_understood()
    body = parse_body(lines, header.start, file, braced=header.braced, skipped=skipped)
    end = min((each.start - skipped for each in headers if each.start > header.start), default=len(lines))
    texts = split_texts("\n".join(lines[header.start - skipped : end]) + "\n")
    stated = None
    if abi_json is not None:
        from .abi_file import parse_abi_file

        stated = parse_abi_file(abi_json, str(abi_path(file)))
    header = evolve(header, release=identify_release(set(header.properties), body, stated.driver if stated else ""))
    stated = _fitted(header, body, stated, target) if stated else _inferred(header, body, texts, target)
    if header.wave_size not in (None, stated.abi.wave_size):
        key, source = header.release.wave_size_key, abi_path(file).name if abi_json else target
        cause = f"`{key}` is {header.wave_size}, but a wave of {source} has {stated.abi.wave_size} lanes"
        raise InputError(cause, header.at(key))
    shader = _shader(header, body, stated)
    if abi_json is None:
        shader = evolve(shader, logged_instructions=listed_instructions(texts.listing))
    logged = texture_dims(texts.nir, texts.aco_ir, is_scheduled=True) if texts.aco_ir else {}
    resolve_dimensions(body, {**logged, **stated.texture_dims}, shader.abi.chip, file)
    validate(shader)
    unify_table_loads(shader)
    return shader


def _fitted(header: Header, body: Body, stated: AbiFile, target: str | None) -> AbiFile:
    """An ABI file, for `target` and with the header's float mode if it has none."""
    _check_same_shader(header, body, stated, target)
    mode = stated.abi.float_mode if stated.has_float_mode else float_mode(header.float_controls)
    return evolve(stated, abi=evolve(stated.abi, target=target or stated.abi.target, float_mode=mode))


def _inferred(header: Header, body: Body, texts: ShaderTexts, target: str | None) -> AbiFile:
    """What stands in for a missing ABI file: ACO's part of a log, or else the default ABI."""
    is_logged, missing = bool(entry_registers(texts.aco_ir)), f"there is no {abi_path(header.file).name} beside it"
    if header.stage is not Stage.COMPUTE and not is_logged:
        cause = f"a {header.stage.value} shader needs its ABI file, and {missing}, nor ACO's part of a log"
        raise InputError(f"{cause}; `egb capture` makes both files", header.at("shader"))
    if target is None:
        cause = f"{missing} to give the target; name one with --target (`egb targets` lists them)"
        raise InputError(cause, Location(header.file))
    if is_logged:
        return logged_abi(header, body, target, texts)
    return AbiFile(default_abi(header, body, target), None, None)


def _shader(header: Header, body: Body, stated: AbiFile) -> Shader:
    unprinted = 0 if header.release.prints_instruction_controls else stated.instruction_float_controls
    abi = _with_tg_size(evolve(stated.abi, trap_enables=_trap_enables(body, stated)))
    abi = with_own_rounding(abi, header, body)
    return Shader(
        Path(header.file).stem,
        header.file,
        body,
        evolve(abi, keeps_room_for_fmask=header.release.version < (25, 3)),
        float_controls=_float_controls(header, stated.abi.float_mode) | (unprinted or 0),
        unknown_controls=PRESERVE_ALL if unprinted is None and not header.is_for_default_abi else 0,
        workgroup_size=_workgroup_size(header, stated),
        shared_size=_shared_size(header, body, stated),
        scratch_size=_limited(header, "scratch", MAX_SCRATCH_SIZE),
        # Where the size is a guess, the last wave may be partly filled too.
        internal=header.flag("internal") or not ("workgroup_size" in header or stated.workgroup_size),
        descriptor_arrays=header.arrays,
        # On other chips the NIR shuffles the IDs.
        interleaves_quads=header.has_quad_groups and abi.chip.has("interleaved_quads"),
        require_full_quads=header.flag("require_full_quads"),
    )


def abi_path(file: str | Path) -> Path:
    return Path(file).parent / f"{Path(file).stem}.json"


def _choose(headers: list[Header], index: int | None, file: str) -> Header:
    if not headers:
        cause = "there is no NIR here: expected `impl main {`, as RADV prints it under RADV_DEBUG=shaders"
        raise InputError(cause, Location(file, 1))
    supported = [header for header in headers if header.is_supported]
    if not supported:
        headers[0].require_supported()
    found = sorted(supported, key=lambda each: each.stage is not Stage.COMPUTE)  # as `log_parts` numbers them
    return found[chosen_index([(each.stage, each.at("shader").line or 1) for each in found], index, file)]


def _check_same_shader(header: Header, body: Body, stated: AbiFile, target: str | None) -> None:
    abi, abi_name = stated.abi, abi_path(header.file).name
    if target and not abi.chip.shares_nir_with(find_chip(target)):
        cause = f"it is for {abi.target}, not {target}; NIR is lowered for one target, so capture it for {target}"
        raise InputError(cause, Location(str(abi_path(header.file))))
    if header.stage is not abi.stage:
        cause = f"this is a {header.stage.value} shader, but {abi_name} is that of a {abi.stage.value} shader"
        raise InputError(cause, header.at("shader"))
    pairs: dict[str, tuple[object, object]] = {
        "workgroup_size": (header.numbers("workgroup_size", 3), stated.workgroup_size)
    }
    for key, theirs in (("shared_size", stated.shared_size), ("constants", len(abi.constant_data))):
        if key == "shared_size" and abi.stage is not Stage.COMPUTE:
            continue  # the driver adds to what NGG uses
        if key in header or "shader" in header:  # Mesa leaves out what is zero
            pairs[key] = header.number(key), theirs
    for key, (ours, theirs_too) in pairs.items():
        if None not in (ours, theirs_too) and ours != theirs_too:
            cause = f"`{key}` is {ours} here but {theirs_too} in {abi_name}, which must be that of another shader"
            raise InputError(cause, header.at(key))
    _check_pointers(header, body, stated)


def _check_pointers(header: Header, body: Body, stated: AbiFile) -> None:
    """A 32-bit pointer's upper half is a constant in the NIR, and depends on the target."""
    abi = stated.abi
    pointers = {base for base, each in enumerate(abi.arguments) if each.name.startswith("descriptor_set[")}
    lows = {
        each.result
        for each in intrinsics(body)
        if each.name == "load_scalar_arg_amd" and each.indices.get("base") in pointers
    }
    constants = {each.result: each.values[0] for each in instructions(body) if isinstance(each, Constant)}
    for each in instructions(body):
        if isinstance(each, Alu) and each.opcode == "pack_64_2x32_split" and each.sources[0].value in lows:
            high = constants.get(each.sources[-1].value, abi.address32_hi)
            if high != abi.address32_hi:
                cause = f"pointers have the upper half {high:#x} here but {abi.address32_hi:#x} in the ABI file"
                raise InputError(f"{cause}, which must be that of another target", Location(header.file, each.line))


def _trap_enables(body: Body, stated: AbiFile) -> frozenset[str]:
    """As the driver has them, or else the whole workgroup ID; but NIR that takes all of ttmp7 for y must not get z."""
    if not stated.abi.chip.has("trap_temporaries") or stated.abi.stage is not Stage.COMPUTE:
        return frozenset()
    if stated.rsrc2 is not None:
        return frozenset(name for name, bit in SYSTEM_SGPRS.items() if stated.rsrc2 & bit)
    loads = (each for each in intrinsics(body) if each.reads_ttmp and each.indices.get("base") == 7)
    axes = "xy" if any(each.indices.get("arg_upper_bound_u32_amd") for each in loads) else "xyz"
    return frozenset(f"workgroup_id.{axis}" for axis in axes)


def _with_tg_size(abi: Abi) -> Abi:
    """On GFX12, ABI files call it `unused`. But RADV enables it, and Mesa 25.0 reads the count of waves from it."""
    spare = [each for each in abi.arguments if (each.name, each.file, each.register) == ("unused", "s", abi.user_sgprs)]
    if not spare or "tg_size" not in abi.trap_enables:
        return abi
    return evolve(
        abi, arguments=tuple(evolve(each, name="tg_size") if each in spare else each for each in abi.arguments)
    )


def _float_controls(header: Header, mode: int) -> int:
    key = "float_controls_execution_mode"
    if not satisfies(own_float_mode(header, mode), header.float_controls):
        raise InputError(f"`{key}` demands what the float mode {mode} of the ABI does not give", header.at(key))
    return header.float_controls if key in header else implied_controls(mode)


def _workgroup_size(header: Header, stated: AbiFile) -> tuple[int, int, int]:
    # The largest size is the safe guess: it keeps every barrier, and the registers fit.
    size = header.numbers("workgroup_size", 3) or stated.workgroup_size or (MAX_INVOCATIONS, 1, 1)
    if len(size) != 3 or not 1 <= math.prod(size) <= MAX_INVOCATIONS:
        cause = f"a workgroup has three dimensions and 1 to {MAX_INVOCATIONS} invocations, not {size}"
        raise InputError(cause, header.at("workgroup_size"))
    return size[0], size[1], size[2]


def _shared_size(header: Header, body: Body, stated: AbiFile) -> int:
    size = max(_limited(header, "shared_size", MAX_SHARED_SIZE), min(stated.shared_size or 0, MAX_SHARED_SIZE))
    return size or MAX_SHARED_SIZE * any(each.info.space is Space.LDS for each in intrinsics(body))


def _limited(header: Header, key: str, limit: int) -> int:
    if header.number(key) > limit:
        raise UnsupportedError(f"`{key}` may be at most {limit} bytes", header.at(key))
    return header.number(key)
