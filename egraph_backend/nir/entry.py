"""The registers that the hardware gives a vertex or a fragment shader, in the order of radv_shader_args.c."""

from ..machine.chips import Chip

# In the order of the bits of SPI_PS_INPUT_ADDR, with their sizes.
FRAGMENT_VGPRS = (
    *(("persp_sample", 2), ("persp_center", 2), ("persp_centroid", 2), ("pull_model", 3)),
    *(("linear_sample", 2), ("linear_center", 2), ("linear_centroid", 2), ("line_stipple", 1)),
    *((f"frag_pos.{axis}", 1) for axis in "xyzw"),
    *(("front_face", 1), ("ancillary", 1), ("sample_coverage", 1), ("pos_fixed_pt", 1)),
)


def fragment_vgprs(spi_ps_input_addr: int) -> list[tuple[str, int]]:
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
