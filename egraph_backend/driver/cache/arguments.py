"""Works out which registers hold what on entry (radv_shader_args.c), and checks that against ACO's IR and the NIR."""

import re
from collections.abc import Iterator

from ...machine.chips import Chip
from ...nir.abi import SYSTEM_SGPRS, Argument
from ...nir.aco_ir import entry_registers
from ...nir.entry import (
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
from ...nir.stages import Stage
from ...support.errors import UnsupportedError
from .binary import Binary, require

# RADV's slots for user SGPRs (radv_ud_index), with the argument in each SGPR.
_SLOTS = {
    1: ["push_constants_ptr"],
    3: ["descriptor_sets_ptr"],
    4: ["view_index"],
    8: ["ngg_culling_settings"],
    9: [f"ngg_viewport_{part}.{axis}" for part in ("scale", "translate") for axis in "xy"],
    10: ["ngg_lds_layout"],
    11: ["ngg_state"],
    12: ["ngg_query_buffer_ptr"],
    14: ["force_vrs_rates"],
}
_LATER_SLOTS = {18: ["dynamic_descriptors_ptr"], 19: ["dynamic_descriptors_offsets_ptr"]}
_RING_OFFSETS, _INLINE_PUSH_CONSTANTS = 0, 2
_REFUSED_SLOTS = {5: "transform feedback", 16: "a stage that is linked later", 17: "a fragment epilog"}
_VERTEX_BUFFERS, _BASE_VERTEX, _PROLOG_INPUTS, _PS_STATE = 0, 1, 2, 4  # from AC_UD_SHADER_START
_GRID_SIZE = 18  # or a later slot, by release
_LOAD_PROVOKING_VTX = 1 << 27  # of SPI_SHADER_PGM_RSRC1_PS
_LOAD_COLLISION_WAVEID = 1 << 25  # of SPI_SHADER_PGM_RSRC2_PS
_ARGUMENT_LOAD = re.compile(r"32(?:x(\d+))? +%\d+ = @load_([sv])\w+_arg_(?:wg_div_)?amd \(base=(\d+)")


def entry_arguments(binary: Binary, chip: Chip, nir: str, aco_ir: str) -> tuple[tuple[Argument, ...], int]:
    """In the order in which NIR's `base` counts them; and how many are user SGPRs."""
    ring = [("ring_offsets", 2)] if binary.user_sgprs[_RING_OFFSETS][0] >= 0 else []
    is_ngg = binary.stage is Stage.VERTEX and binary.info["is_ngg"]
    user, count = [], 0 if is_ngg else 2 * len(ring)  # NGG counts from s8
    for first, name, size in sorted(_user_sgprs(binary, chip)):
        require(first == count, f"an unknown SGPR comes before {name}")
        user.append((name, size))
        count += size
    require(count % 32 == binary.config["rsrc2"] >> 1 & 31, "the count of user SGPRs differs from PGM_RSRC2")
    theirs = {(file, first + index) for file, first, size in entry_registers(aco_ir) for index in range(size)}
    if is_ngg:
        sgprs = [*ring, *one_register_each(ngg_system_sgprs(chip)), *user]
    else:
        system = _system_sgprs(binary, chip, has_more=("s", count) in theirs)
        sgprs = [*ring, *user, *one_register_each(system + scratch_sgprs(chip))]
    arguments = place_entry(sgprs, _vgprs(binary, chip))
    _cross_check(arguments, nir, theirs)
    return arguments, count


def _system_sgprs(binary: Binary, chip: Chip, *, has_more: bool) -> list[str]:
    """Those that follow the user SGPRs, outside NGG. `has_more` says whether ACO lists one there."""
    if binary.stage is Stage.VERTEX:
        return []
    if binary.stage is Stage.FRAGMENT:
        return list(_fragment_sgprs(binary))
    if chip.has("trap_temporaries"):
        return ["unused"] if has_more else []  # RADV may still declare tg_size
    return [name for name, bit in SYSTEM_SGPRS.items() if binary.config["rsrc2"] & bit]


def _vgprs(binary: Binary, chip: Chip) -> list[Shape]:
    if binary.stage is Stage.FRAGMENT:
        return fragment_vgprs(binary.config["spi_ps_input_addr"])
    if binary.stage is Stage.VERTEX:
        return one_register_each(vertex_vgprs(chip, is_ngg=bool(binary.info["is_ngg"])))
    return one_register_each(local_id_vgprs(chip))


def _fragment_sgprs(binary: Binary) -> Iterator[str]:
    yield "prim_mask"
    if binary.config["rsrc2"] & _LOAD_COLLISION_WAVEID:
        yield "pops_collision_wave_id"
    if binary.config["rsrc1"] & _LOAD_PROVOKING_VTX:
        yield "provoking_vertex"


def _user_sgprs(binary: Binary, chip: Chip) -> Iterator[tuple[int, str, int]]:
    """The first SGPR, the name and the size of each, but for ring_offsets."""
    for index, (first, size) in enumerate(binary.set_sgprs):
        if first >= 0:
            yield first, f"descriptor_set[{index}]", size
    slots, refused = _slots(binary)
    grid_size = workgroup_count_sgprs(chip)
    for slot, (first, size) in enumerate(binary.user_sgprs):
        if size and slot in refused:
            raise UnsupportedError(f"a shader with {refused[slot]} is not supported")
        if binary.stage is Stage.COMPUTE and slot >= _GRID_SIZE and size == grid_size[1]:
            yield first, *grid_size
        elif size and slot in slots:
            require(size == len(slots[slot]), f"slot {slot} has {size} user SGPRs, not {len(slots[slot])}")
            yield from ((register, name, 1) for register, name in enumerate(slots[slot], first))


def _slots(binary: Binary) -> tuple[dict[int, list[str]], dict[int, str]]:
    """Those that are known, and those that are refused."""
    words = [f"push_constant[{4 * word}]" for word in range(64) if binary.inline_push_mask >> word & 1]
    require(binary.user_sgprs[_INLINE_PUSH_CONSTANTS][1] == len(words), "the push constants differ from their mask")
    start, info = binary.layout.stage_slots, binary.info
    slots = {**_SLOTS, _INLINE_PUSH_CONSTANTS: words, **(_LATER_SLOTS if start != min(_LATER_SLOTS) else {})}
    if binary.stage is Stage.VERTEX:
        draw = ["base_vertex", *["draw_id"] * info["needs_draw_id"], *["start_instance"] * info["needs_base_instance"]]
        slots |= {start + _VERTEX_BUFFERS: ["vertex_buffers_ptr"], start + _BASE_VERTEX: draw}
        return slots, {**_REFUSED_SLOTS, start + _PROLOG_INPUTS: "a vertex prolog"}
    if binary.stage is Stage.FRAGMENT:
        slots[start + _PS_STATE] = ["ps_state"]
    return slots, _REFUSED_SLOTS


def _cross_check(arguments: tuple[Argument, ...], nir: str, theirs: set[tuple[str, int]]) -> None:
    ours = {(each.file, each.register + index) for each in arguments for index in range(each.size)}
    require(ours == theirs, "the entry registers differ from those of ACO's p_startpgm")
    shapes = {str(base): (each.file, each.size) for base, each in enumerate(arguments)}
    for width, file, base in _ARGUMENT_LOAD.findall(nir):
        require(shapes.get(base) == (file, int(width or 1)), f"argument {base} is not what the NIR reads")
