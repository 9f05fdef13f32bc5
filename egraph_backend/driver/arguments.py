"""Works out which registers hold what on entry, and checks that against ACO's IR and the NIR."""

import re
from collections.abc import Iterator

from ..machine.chips import Chip
from ..nir.abi import Argument
from .binary import Binary, require

# RADV's slots for user SGPRs.
_PUSH_CONSTANTS, _INLINE_PUSH_CONSTANTS, _INDIRECT_SETS, _GRID_SIZE = 1, 2, 3, 18
# What COMPUTE_PGM_RSRC2 asks the hardware for, by its bit.
_SYSTEM_SGPRS = {7: "workgroup_id.x", 8: "workgroup_id.y", 9: "workgroup_id.z", 10: "tg_size"}


def user_sgpr_count(binary: Binary) -> int:
    return binary.config["rsrc2"] >> 1 & 31


def entry_arguments(binary: Binary, chip: Chip, nir: str, aco_ir: str) -> list[Argument]:
    """In the order in which NIR's `base` counts them."""
    arguments = sorted(_user_sgprs(binary, chip), key=lambda each: each.register)
    count = 0
    for each in arguments:
        require(each.register == count, f"an unknown SGPR comes before {each.name}")
        count += each.size
    require(count == user_sgpr_count(binary), "the count of user SGPRs differs from COMPUTE_PGM_RSRC2")
    system = [name for bit, name in _SYSTEM_SGPRS.items() if binary.config["rsrc2"] >> bit & 1]
    system += [] if chip.has("architected_scratch") else ["scratch_offset"]
    arguments += [Argument(name, "s", register, 1) for register, name in enumerate(system, count)]
    ids = ["packed"] if chip.has("packed_local_ids") else ["x", "y", "z"]
    arguments += [Argument(f"local_invocation_id.{name}", "v", register, 1) for register, name in enumerate(ids)]
    _cross_check(arguments, nir, aco_ir)
    return arguments


def _user_sgprs(binary: Binary, chip: Chip) -> Iterator[Argument]:
    yield Argument("ring_offsets", "s", 0, 2)
    places = {f"descriptor_set[{index}]": place for index, place in enumerate(binary.set_sgprs)}
    places["push_constants_ptr"] = binary.user_sgprs[_PUSH_CONSTANTS]
    places["descriptor_sets_ptr"] = binary.user_sgprs[_INDIRECT_SETS]
    grid_size = "num_workgroups" if chip.has("inline_workgroup_count") else "num_workgroups_ptr"
    places[grid_size] = binary.user_sgprs[_GRID_SIZE]
    yield from (Argument(name, "s", first, size) for name, (first, size) in places.items() if first >= 0)
    first, count = binary.user_sgprs[_INLINE_PUSH_CONSTANTS]
    words = [word for word in range(64) if binary.inline_push_mask >> word & 1]
    require(count <= len(words), "more push constants are in SGPRs than the mask has")
    yield from (Argument(f"push_constant[{4 * words[index]}]", "s", first + index, 1) for index in range(count))


def _cross_check(arguments: list[Argument], nir: str, aco_ir: str) -> None:
    start = next((line for line in aco_ir.splitlines() if "p_startpgm" in line), "")
    theirs = {
        (file, number)
        for file, low, high in re.findall(r":([sv])\[(\d+)(?:-(\d+))?\]", start)
        for number in range(int(low), int(high or low) + 1)
    }
    ours = {(each.file, each.register + index) for each in arguments for index in range(each.size)}
    require(ours == theirs, "the entry registers differ from those of ACO's p_startpgm")
    files = {str(base): each.file for base, each in enumerate(arguments)}
    for file, base in re.findall(r"@load_([sv])\w+_arg_amd \(base=(\d+)", nir):
        require(files.get(base) == file, f"argument {base} is not in the register file that the NIR reads")
