"""Where each release of Mesa keeps the fields of radv_shader_binary_legacy (radv_shader.h, radv_shader_info.h)."""

from collections.abc import Mapping
from typing import NamedTuple

from ..messages import Release


class Field(NamedTuple):
    offset: int
    bit: int
    width: int  # in bits

    def read(self, blob: bytes) -> int:
        size = (self.bit + self.width + 7) // 8
        return int.from_bytes(blob[self.offset :][:size], "little") >> self.bit & (1 << self.width) - 1


class Layout(NamedTuple):
    first: Release  # the releases that may have it
    last: Release
    rsrc1: int
    inline_push_mask: int
    user_sgprs: int  # radv_userdata_locations
    heaps: int  # its slots between those of the descriptor sets and the rest
    # The rest is known only for the releases that have been run.
    total_size: int = 0  # where it is: after radv_shader_info, which changes with every release
    stage_slots: int = 0  # AC_UD_SHADER_START
    lds_unit: int = 0  # of the config's lds_size
    info: Mapping[str, Field] = {}

    @property
    def release_name(self) -> str:
        return "Mesa {}.{}".format(*self.first)


# Each is `BYTE:BITS` in hex and decimal, or `BYTE.BIT` for a flag. A dash is a field that the release lacks.
_INFO = """
                              25.0      26.1      26.2
wave_size                     4b:8      141:8     141:8
stage                         134:8     143:8     143:8
workgroup_size                12c:32    40:32     40:32
is_ngg                        c8.0      146.3     146.3
passthrough                   c9.0      146.4     146.4
culling                       ca.0      146.5     146.5
early_prim_export             cb.0      146.6     146.6
param_offsets                 d8:512    f4:512    f4:512
clip_dist_mask                118:8     134:8     134:8
cull_dist_mask                119:8     135:8     135:8
param_exports                 11a:8     136:8     136:8
vb_desc_usage_mask            1ac:32    158:32    158:32
needs_draw_id                 190.0     166.0     162.0
needs_base_instance           1a9.0     166.5     162.5
per_attribute_descriptors     1aa.0     166.6     162.6
input_mask                    2d8:32    194:32    190:32
float32_shaded_mask           2e0:32    19c:32    198:32
explicit_shaded_mask          2e4:32    1a0:32    19c:32
explicit_strict_shaded_mask   2e8:32    1a4:32    1a0:32
float16_shaded_mask           2ec:32    1a8:32    1a4:32
float16_hi_shaded_mask        2f0:32    1ac:32    1a8:32
num_inputs                    2f4:32    1b0:32    1ac:32
input_clips_culls_mask        2d4:8     1b4:8     1b0:8
uses_sample_shading           2c8.0     1b5.0     1b1.0
writes_memory                 2cb.0     1b5.3     1b1.3
writes_z                      2cc.0     1b5.4     1b1.4
writes_stencil                2cd.0     1b5.5     1b1.5
writes_sample_mask            2ce.0     1b5.6     1b1.6
writes_mrt0_alpha             2cf.0     1b5.7     1b1.7
has_pcoord                    2d1.0     1b6.2     1b2.2
prim_id_input                 2d2.0     1b6.3     1b2.3
viewport_index_input          2d3.0     1b6.4     1b2.4
can_discard                   2f8.0     1b6.5     1b2.5
early_fragment_test           2f9.0     1b6.6     1b2.6
spi_shader_col_format         31c:32    1cc:32    1c4:32
cb_shader_mask                320:32    1d0:32    1c8:32
block_size                    334:96    1d8:96    1d0:96
max_vertices                  3bc:32    254:32    24c:32
max_primitives                3c0:32    258:32    250:32
scratch_lds_base              3d4:32    -         -
db_shader_control             444:32    -         -
spi_shader_z_format           450:32    -         -
pa_cl_vs_out_cntl             480:32    -         -
"""


def _info(release: str) -> dict[str, Field]:
    releases, *rows = map(str.split, _INFO.strip().splitlines())
    fields = {}
    for name, *places in rows:
        if (place := places[releases.index(release)]) != "-":
            offset, _, number = place.replace(".", ":").partition(":")
            fields[name] = Field(int(offset, 16), *((int(number), 1) if "." in place else (0, int(number))))
    return fields


KNOWN_LAYOUTS = (
    Layout((25, 0), (25, 0), 0x2C, 0x38, 0x50, 0, 0x490, 18, 512, _info("25.0")),
    Layout((26, 1), (26, 1), 0x30, 0x48, 0x70, 2, 0x278, 20, 1, _info("26.1")),
    Layout((26, 2), (26, 2), 0x30, 0x48, 0x70, 2, 0x270, 20, 1, _info("26.2")),
)
# Enough to capture a compute shader. The sources show these steps between 25.0 and 26.1, but not the release of each
# step, so the releases in between try every layout in turn.
PARTIAL_LAYOUTS = (
    Layout((25, 1), (999, 0), 0x30, 0x48, 0x70, 2),
    Layout((25, 1), (26, 0), 0x30, 0x48, 0x70, 0),  # radv_shader_info is reordered
    Layout((25, 1), (26, 0), 0x30, 0x40, 0x58, 0),  # ac_shader_config has wgp_mode
    Layout((25, 0), (26, 0), 0x2C, 0x38, 0x50, 0),
)
OLDEST_RELEASE = KNOWN_LAYOUTS[0].first
KNOWN_RELEASES = "Mesa 25.0, 26.1 and 26.2"
