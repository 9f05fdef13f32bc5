"""The ABI of a shader in a log, from ACO's part of it: the entry registers, the wave size and the constant data.

The log does not say what the driver puts into its SGPRs. Code for this ABI takes ACO's place all the same, but a run
needs to know, so that is noted as a guess.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from attrs import evolve

from ..machine.chips import find_chip
from ..support.errors import InputError, UnsupportedError
from .abi import SYSTEM_SGPRS, Abi, AbiFile, Argument, Guess
from .aco_ir import constant_data, entry_registers, hardware_stage, listed_code, read_entry_vgprs
from .default_abi import WAVE_SIZE, argument_loads, default_abi
from .entry import (
    FRAGMENT_VGPRS,
    Shape,
    fragment_vgprs,
    local_id_vgprs,
    ngg_system_sgprs,
    one_register_each,
    place_entry,
    scratch_sgprs,
    vertex_vgprs,
    workgroup_count_sgprs,
)
from .float_controls import float_mode
from .header import Header
from .log import ShaderTexts
from .shader import Alu, Body, Instruction, Intrinsic, Phi, Source, intrinsics, phis_and_instructions
from .stages import FragmentState, Ngg, Stage, VertexState

_END_MARKERS = 20  # bytes between ACO's code and its constant data
_NGG, _LARGEST_NGG_GROUP = "NEXT_GEN_GEOMETRY_SHADER", 256


def logged_abi(header: Header, body: Body, target: str, texts: ShaderTexts) -> AbiFile:
    registers = entry_registers(texts.aco_ir)
    sgprs = [size for file, _, size in registers if file == "s"]
    if header.stage is Stage.COMPUTE:
        abi = _with_acos_sgprs(default_abi(header, body, target), body, sgprs)
    else:
        abi = _graphics_abi(header, body, target, texts.aco_ir, sum(sgprs))
    if wave_size := _wave_size(texts.aco_ir):
        abi = evolve(abi, wave_size=wave_size, guesses=tuple(each for each in abi.guesses if each.what != WAVE_SIZE))
    if abi.wave_size not in abi.chip.wave_sizes:
        raise InputError(f"ACO's code is for waves of {abi.wave_size}, which {target} lacks", header.at("shader"))
    data, offset = constant_data(texts.aco_ir), len(listed_code(texts.listing)) + _END_MARKERS
    abi = evolve(abi, constant_data=data[: header.number("constants")], constant_data_offset=offset)
    lanes = _LARGEST_NGG_GROUP if abi.is_ngg else abi.wave_size  # the largest keeps every barrier
    return AbiFile(abi, None if abi.stage is Stage.COMPUTE else (lanes, 1, 1), None)


def _wave_size(aco_ir: str) -> int | None:
    """By the size of a lane mask."""
    found = re.search(r"\bs([12]): \S+ = v_cmp", aco_ir) or re.search(r"\bs([12]): %0:exec", aco_ir)
    return 32 * int(found[1]) if found else None


def _with_acos_sgprs(abi: Abi, body: Body, sizes: Sequence[int]) -> Abi:
    """The default ABI has the arguments that the NIR loads, and adds those that Mesa 25.0 leaves ACO to find. If
    ACO's count of SGPRs leaves them only one place, they go there. Otherwise the ABI stays an assumption."""
    last = max((each.number("base") for each in argument_loads(body, "") if "scalar" in each.name), default=0)
    first_vgpr = next((base for base, each in enumerate(abi.arguments) if each.file == "v"), len(abi.arguments))
    loaded = [(each.name, each.size) for each in abi.arguments[: last + 1]]
    if loaded[0][0] == "ring_offsets" and sizes[:1] != [2]:  # Mesa 26.2 leaves it out from GFX11
        loaded[:1] = [("unused[0]", 1)] if last else []
    scratch = one_register_each(scratch_sgprs(abi.chip))
    implied, room = _implied_sgprs(abi, body), sum(sizes) - len(scratch) - sum(size for _, size in loaded)
    size = sum(size for _, size in implied)
    if not implied and room >= 0:
        sgprs = [*loaded, *((f"unused[{last + 1 + index}]", 1) for index in range(room))]
    elif room == size:
        sgprs = [*loaded, *implied]
    elif room == size - len(implied) and all("unused" in name for name, _ in loaded[-1 - len(implied) : -1]):
        sgprs = [*loaded[: -1 - len(implied)], *implied, ("tg_size", 1)]
    else:
        return abi
    shapes, ids = sgprs + scratch, local_id_vgprs(abi.chip)
    if first_vgpr < len(abi.arguments) and first_vgpr not in range(len(shapes), len(shapes) + len(ids)):
        return abi
    arguments = place_entry(shapes, one_register_each(ids))
    user_sgprs = sum(size for name, size in sgprs if name not in SYSTEM_SGPRS)
    guesses = tuple(each for each in abi.guesses if "local invocation ID" not in each.what)
    return evolve(abi, arguments=arguments, user_sgprs=user_sgprs, is_assumed=False, guesses=guesses)


def _implied_sgprs(abi: Abi, body: Body) -> list[Shape]:
    names = {each.name for each in intrinsics(body)}
    implied = [workgroup_count_sgprs(abi.chip)] if "load_num_workgroups" in names else []
    if abi.chip.has("trap_temporaries"):
        return implied
    ids = {each.result for each in intrinsics(body) if each.name == "load_workgroup_id"}
    sources = (source for each in phis_and_instructions(body) for source in _sources(each))
    axes = {axis for source in sources if source.value in ids for axis in source.swizzle}
    implied += [(f"workgroup_id.{'xyz'[axis]}", 1) for axis in sorted(axes)]
    return implied + [("tg_size", 1)] * ("load_subgroup_id" in names)


def _sources(user: Phi | Instruction) -> Iterable[Source]:
    if isinstance(user, Phi):
        return user.sources.values()
    return user.sources if isinstance(user, Alu | Intrinsic) else ()


def _graphics_abi(header: Header, body: Body, target: str, aco_ir: str, count: int) -> Abi:
    chip, at, stage = find_chip(target), header.at("shader"), hardware_stage(aco_ir)
    if stage not in ("PIXEL_SHADER", "VERTEX_SHADER", _NGG):
        raise UnsupportedError("a vertex shader that feeds tessellation or a geometry shader is not supported", at)
    loads = {each.number("base"): each for each in argument_loads(body, header.file)}
    scratch = scratch_sgprs(chip)
    if stage == "PIXEL_SHADER":
        # Only a shader that reads the vertices one by one asks which of them provokes, and then it loads that.
        is_explicit = any(each.name == "load_input_vertex" for each in intrinsics(body))
        if is_explicit and count - 2 - len(scratch) in loads:
            raise UnsupportedError("the log does not say which SGPR is `prim_mask` here; use `egb capture`", at)
        before, after = list[str](), ["prim_mask", *scratch]
    else:
        before, after = (ngg_system_sgprs(chip), []) if stage == _NGG else ([], scratch)
    user = [f"argument[{1 + len(before) + index}]" for index in range(count - 2 - len(before) - len(after))]
    sgprs = [("ring_offsets", 2), *one_register_each(before + user + after)]
    sizes = [size for file, _, size in entry_registers(aco_ir) if file == "v"]
    if stage == "PIXEL_SHADER":
        loaded = {base - len(sgprs) for base in loads if base >= len(sgprs)}
        vgprs = _fragment_vgprs(sizes, read_entry_vgprs(aco_ir), loaded)
    else:
        vgprs = one_register_each(vertex_vgprs(chip, is_ngg=stage == _NGG))
        if len(sizes) > len(vgprs):
            raise UnsupportedError("a shader with a vertex prolog is not supported", at)
    arguments = place_entry(sgprs, vgprs)
    if [size for _, size in vgprs if size] != sizes or not _fit(arguments, loads):
        raise InputError(f"ACO's entry registers do not tell this shader's ABI on {target}; use `egb capture`", at)
    if "s_setpc" in aco_ir or "p_jump_to_epilog" in aco_ir:
        raise UnsupportedError("a shader with a fragment epilog is not supported", at)
    ngg = Ngg(max_vertices=_LARGEST_NGG_GROUP, max_primitives=_LARGEST_NGG_GROUP) if stage == _NGG else None
    return Abi(
        target,
        header.wave_size or 64,
        arguments,
        float_mode(header.float_controls),
        chip.address32_hi,
        len(user) + 2 * (stage != _NGG),
        guesses=(Guess("the pipeline's state, or what the driver puts into its SGPRs", at.line or 1),),
        stage=header.stage,
        vertex=VertexState(ngg=ngg) if header.stage is Stage.VERTEX else None,
        fragment=FragmentState() if header.stage is Stage.FRAGMENT else None,
    )


def _fit(arguments: Sequence[Argument], loads: Mapping[int, Intrinsic]) -> bool:
    shapes = {base: (each.file, each.size) for base, each in enumerate(arguments)}
    return all(
        load.result and shapes.get(base) == ("v" if "vector" in load.name else "s", load.result.components)
        for base, load in loads.items()
    )


def _fragment_vgprs(sizes: Sequence[int], is_read: Sequence[bool], loaded: set[int]) -> list[Shape]:
    """RADV may enable more than the NIR loads. Nothing, unless all the ways to do so agree on where the loaded are."""

    def masks(bit: int, taken: int) -> Iterator[int]:
        if bit == len(FRAGMENT_VGPRS):
            yield from [0] * (taken == len(sizes))
            return
        if sizes[taken : taken + 1] == [FRAGMENT_VGPRS[bit][1]] and (bit in loaded or not any(is_read[taken:][:1])):
            yield from (mask | 1 << bit for mask in masks(bit + 1, taken + 1))
        if bit not in loaded:
            yield from masks(bit + 1, taken)

    ways = [fragment_vgprs(mask) for mask in masks(0, 0)]
    places = {tuple(sum(size for _, size in way[:bit]) for bit in sorted(loaded)) for way in ways}
    return ways[0] if len(places) == 1 else []
