"""Works out which registers hold what on entry, and checks that against ACO's IR and the NIR."""

import re
from collections.abc import Iterator

from ..machine.chips import Chip
from ..nir.abi import SYSTEM_SGPRS, Argument
from .binary import Binary, require

# RADV's slots for user SGPRs that hold one argument (radv_ud_index), with the argument's size.
_SLOTS = {
    (0, 2): "ring_offsets",
    (1, 1): "push_constants_ptr",
    (3, 1): "descriptor_sets_ptr",
    (18, 1): "dynamic_descriptors_ptr",
}
_INLINE_PUSH_CONSTANTS = 2
_GRID_SIZE = 18  # or a later slot, by release
_FIRST_TRAP_REGISTER = 108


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
    theirs = _acos_registers(aco_ir)
    if chip.has("trap_temporaries"):
        system = ["unused"] if ("s", count) in theirs else []  # RADV may still declare tg_size
    else:
        system = [name for name, bit in SYSTEM_SGPRS.items() if binary.config["rsrc2"] & bit]
    system += [] if chip.has("architected_scratch") else ["scratch_offset"]
    arguments += [Argument(name, "s", register, 1) for register, name in enumerate(system, count)]
    ids = ["packed"] if chip.has("packed_local_ids") else ["x", "y", "z"]
    arguments += [Argument(f"local_invocation_id.{name}", "v", register, 1) for register, name in enumerate(ids)]
    _cross_check(arguments, nir, theirs)
    return arguments


def _user_sgprs(binary: Binary, chip: Chip) -> Iterator[Argument]:
    for index, (first, size) in enumerate(binary.set_sgprs):
        if first >= 0:
            yield Argument(f"descriptor_set[{index}]", "s", first, size)
    grid_size = ("num_workgroups", 3) if chip.has("inline_workgroup_count") else ("num_workgroups_ptr", 2)
    for slot, (first, size) in enumerate(binary.user_sgprs):
        if (slot, size) in _SLOTS:
            yield Argument(_SLOTS[slot, size], "s", first, size)
        elif slot >= _GRID_SIZE and size == grid_size[1]:
            yield Argument(grid_size[0], "s", first, size)
    first, count = binary.user_sgprs[_INLINE_PUSH_CONSTANTS]
    words = [word for word in range(64) if binary.inline_push_mask >> word & 1]
    require(count == len(words), "the push constants in SGPRs differ from their mask")
    yield from (Argument(f"push_constant[{4 * words[index]}]", "s", first + index, 1) for index in range(count))


def _acos_registers(aco_ir: str) -> set[tuple[str, int]]:
    start = next((line for line in aco_ir.splitlines() if "p_startpgm" in line), "")
    return {
        (file, number)
        for file, low, high in re.findall(r":([sv])\[(\d+)(?:-(\d+))?\]", start)
        for number in range(int(low), int(high or low) + 1)
        if number < _FIRST_TRAP_REGISTER
    }


def _cross_check(arguments: list[Argument], nir: str, theirs: set[tuple[str, int]]) -> None:
    ours = {(each.file, each.register + index) for each in arguments for index in range(each.size)}
    require(ours == theirs, "the entry registers differ from those of ACO's p_startpgm")
    files = {str(base): each.file for base, each in enumerate(arguments)}
    for file, base in re.findall(r"@load_([sv])\w+_arg_amd \(base=(\d+)", nir):
        require(files.get(base) == file, f"argument {base} is not in the register file that the NIR reads")
