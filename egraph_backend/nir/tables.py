"""Loads from the driver's tables: descriptor sets, push constants and the workgroup counts.

Mesa 25.0 has an intrinsic for them, `load_smem_amd`. Mesa 26 spells them as global loads (ac_nir_load_smem).
"""

from attrs import evolve

from .abi import Argument
from .shader import Alu, Intrinsic, Shader, Value, blocks, instructions

_POINTERS = (
    "descriptor_set[",
    "descriptor_sets_ptr",
    "push_constants_ptr",
    "num_workgroups_ptr",
    "dynamic_descriptors_ptr",
)
# These lead from an argument to an address, or put the words of one together.
_ADDRESSING = ("iadd", "mov", "pack_64_2x32", "pack_64_2x32_split", "u2u64")


def table_loads(shader: Shader) -> dict[Intrinsic, Argument]:
    """Each with the argument that its address comes from."""
    pointers: dict[Value, Argument] = {}
    loads = {}
    for each in instructions(shader.body):
        if isinstance(each, Alu) and each.opcode in _ADDRESSING:
            if origins := [pointers[source.value] for source in each.sources if source.value in pointers]:
                pointers[each.result] = origins[0]
        elif isinstance(each, Intrinsic) and each.result:
            if each.name == "load_scalar_arg_amd" and (argument := shader.argument(each)).name.startswith(_POINTERS):
                pointers[each.result] = argument
            elif _is_constant_scalar_load(each) and each.result.size == 32 and each.sources[0].value in pointers:
                loads[each] = table = pointers[each.sources[0].value]
                if table.name == "descriptor_sets_ptr":
                    pointers[each.result] = evolve(table, name="descriptor_set[]")
    return loads


def unify_table_loads(shader: Shader) -> None:
    """Makes each a `load_smem_amd`, whose source `table` is how all later passes know them."""
    loads = table_loads(shader)
    for block in blocks(shader.body):
        block.instructions = [
            evolve(each, name="load_smem_amd") if isinstance(each, Intrinsic) and each in loads else each
            for each in block.instructions
        ]


def _is_constant_scalar_load(load: Intrinsic) -> bool:
    is_flagged = load.flags("access") >= {"smem-amd", "reorderable"} and load.number("align_mul") >= 4
    return load.name == "load_smem_amd" or (load.name == "load_global_amd" and is_flagged)
