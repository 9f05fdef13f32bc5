"""The registers that the hardware gives a shader on entry, in the order of radv_shader_args.c."""

from collections.abc import Iterable

from ..machine.chips import Chip
from .abi import Argument, place_arguments

Shape = tuple[str, int]  # an argument's name, and its size in registers

# In the order of the bits of SPI_PS_INPUT_ADDR, with their sizes.
FRAGMENT_VGPRS = (
    *(("persp_sample", 2), ("persp_center", 2), ("persp_centroid", 2), ("pull_model", 3)),
    *(("linear_sample", 2), ("linear_center", 2), ("linear_centroid", 2), ("line_stipple", 1)),
    *((f"frag_pos.{axis}", 1) for axis in "xyzw"),
    *(("front_face", 1), ("ancillary", 1), ("sample_coverage", 1), ("pos_fixed_pt", 1)),
)


def one_register_each(names: Iterable[str]) -> list[Shape]:
    return [(name, 1) for name in names]


def place_entry(sgprs: Iterable[Shape], vgprs: Iterable[Shape]) -> tuple[Argument, ...]:
    """From s0 and v0 on, without gaps."""
    files = {"s": sgprs, "v": vgprs}
    return place_arguments((name, file, size) for file, shapes in files.items() for name, size in shapes)


def scratch_sgprs(chip: Chip) -> list[str]:
    return [] if chip.has("architected_scratch") else ["scratch_offset"]


def workgroup_count_sgprs(chip: Chip) -> Shape:
    return ("num_workgroups", 3) if chip.has("inline_workgroup_count") else ("num_workgroups_ptr", 2)


def local_id_vgprs(chip: Chip) -> list[str]:
    parts = ["packed"] if chip.has("packed_local_ids") else ["x", "y", "z"]
    return [f"local_invocation_id.{part}" for part in parts]


def fragment_vgprs(spi_ps_input_addr: int) -> list[Shape]:
    """What is not enabled keeps its place among the arguments, with no size."""
    return [(name, size * (spi_ps_input_addr >> bit & 1)) for bit, (name, size) in enumerate(FRAGMENT_VGPRS)]


def ngg_system_sgprs(chip: Chip) -> list[str]:
    """s2 to s7. The user SGPRs follow."""
    offset = "gs_attr_offset" if chip.has("attribute_ring") else "scratch_offset"
    return ["gs_tg_info", "merged_wave_info", "tess_offchip_offset", offset, "unused", "unused"]


def vertex_vgprs(chip: Chip, *, is_ngg: bool) -> list[str]:
    if not is_ngg:
        rest = "unused vs_prim_id instance_id" if chip.has("instance_id_last") else "instance_id vs_prim_id unused"
        return ["vertex_id", *rest.split()]
    if chip.has("ngg_packed_primitives"):
        return ["gs_vtx_offset[0]", "gs_prim_id", "gs_vtx_offset[1]", "vertex_id", "instance_id"]
    primitive = ["gs_vtx_offset[0]", "gs_vtx_offset[1]", "gs_prim_id", "gs_invocation_id", "gs_vtx_offset[2]"]
    return [*primitive, "vertex_id", "unused", "unused", "instance_id"]
