"""A shader in RADV's pipeline cache. The layout is private to a release, so all that can be is checked."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress

from attrs import field, frozen

from ...nir.aco_ir import listed_code
from ...nir.stages import Stage
from ...support.errors import ToolError
from ..messages import Release
from .container import cache_entries
from .layouts import KNOWN_LAYOUTS, PARTIAL_LAYOUTS, Layout

# The words of ac_shader_config, which follows the binary's type.
CONFIG_WORDS = {
    "num_sgprs": 0x04,
    "num_vgprs": 0x08,
    "num_shared_vgprs": 0x0C,
    "spilled_sgprs": 0x10,
    "spilled_vgprs": 0x14,
    "lds_size": 0x18,
    "spi_ps_input_ena": 0x1C,
    "spi_ps_input_addr": 0x20,
    "float_mode": 0x24,
    "scratch_bytes_per_wave": 0x28,
}
# total_size, padding, code_size (with end markers and constant data), exec_size, and the sizes of the IR, the
# disassembly, the statistics and the debug information. The statistics follow, then the code.
SIZES = struct.Struct("<8I")
S_CODE_END = struct.pack("<I", 0xBF9F0000)
_MESA_STAGES = {0: Stage.VERTEX, 4: Stage.FRAGMENT, 5: Stage.COMPUTE}  # gl_shader_stage
_SETS, _USER_SLOTS = 32, 26
_UNUSED = (-1, 0)


@frozen
class Binary:
    blob: bytes = field(repr=False)
    layout: Layout = field(repr=False)
    code: bytes = field(repr=False)
    trailer: bytes = field(repr=False)  # end markers, then the constant data
    config: Mapping[str, int]
    inline_push_mask: int  # bit N: word N of the push constants arrives in an SGPR
    set_sgprs: tuple[tuple[int, int], ...]  # for each descriptor set, the first SGPR (or -1) and the count
    user_sgprs: tuple[tuple[int, int], ...]  # the same, for each of RADV's other slots (radv_ud_index)
    info: Mapping[str, int] = field(repr=False)  # radv_shader_info, where its layout is known

    @property
    def stage(self) -> Stage | None:
        """None for one that is not supported."""
        return _MESA_STAGES.get(self.info["stage"]) if self.info else Stage.COMPUTE

    def constant_data(self, size: int) -> tuple[bytes, int]:
        """Also its offset from the start of the code."""
        start = len(self.trailer) - (size + 3) // 4 * 4
        require(start >= 0 and not self.trailer[:start].replace(S_CODE_END, b""), "unknown bytes follow the code")
        return self.trailer[start:][:size], len(self.code) + start


def require(holds: object, what: str) -> None:
    if not holds:
        raise ToolError(f"this RADV's output is not laid out as that of Mesa 25.0 to 26.2 is: {what}")


def known_layout(blob: bytes) -> Layout | None:
    """That of a cache entry which is a shader: its sizes are in their place, and add up."""
    return next((each for each in KNOWN_LAYOUTS if _has_sizes_at(blob, each.total_size)), None)


def _has_sizes_at(blob: bytes, position: int) -> bool:
    if len(blob) < position + SIZES.size:
        return False
    total, _, padded_size, executable_size, _, _, statistics_size, _ = SIZES.unpack_from(blob, position)
    return bool(total == len(blob) == position + SIZES.size + statistics_size + padded_size > executable_size > 0)


def parse_binary(blob: bytes, layout: Layout, sizes_at: int | None = None) -> Binary:
    _, _, padded_size, code_size = struct.unpack_from("<4I", blob, sizes_at or layout.total_size)
    places = {**CONFIG_WORDS, **{f"rsrc{index + 1}": layout.rsrc1 + 4 * index for index in range(3)}}
    config = {name: struct.unpack_from("<I", blob, offset)[0] for name, offset in places.items()}
    rsrc1, has_scratch = config["rsrc1"], config["scratch_bytes_per_wave"] > 0
    require(rsrc1 and rsrc1 >> 12 & 255 == config["float_mode"], "PGM_RSRC1 does not have the float mode")
    require(config["rsrc2"] & 1 == has_scratch, "PGM_RSRC2 disagrees with the size of the scratch memory")
    (mask,) = struct.unpack_from("<Q", blob, layout.inline_push_mask)
    slots_at = _SETS + layout.heaps
    table = tuple(struct.iter_unpack("<bB", blob[layout.user_sgprs :][: 2 * (slots_at + _USER_SLOTS)]))
    is_table = all(each == _UNUSED or (0 <= each[0] < 32 and 0 < each[1] <= 32) for each in table)
    require(
        is_table and (layout.info or set(table[_SETS:slots_at]) <= {_UNUSED}), "the table of user SGPRs is not there"
    )
    data, info = blob[-padded_size:], {name: each.read(blob) for name, each in layout.info.items()}
    return Binary(blob, layout, data[:code_size], data[code_size:], config, mask, table[:_SETS], table[slots_at:], info)


def read_binary(cache: bytes, release: Release, code_size: int, stage: Stage = Stage.COMPUTE) -> Binary:
    """The shader of a cache that holds one pipeline."""
    blobs = [entry.data for entry in cache_entries(cache)]
    layouts = ((blob, known_layout(blob)) for blob in blobs)
    known = [parse_binary(blob, each) for blob, each in layouts if each and each.first <= release <= each.last]
    if found := [each for each in known if (each.stage, len(each.code)) == (stage, code_size)]:
        return found[0]
    require(stage is Stage.COMPUTE, f"the fields of a {stage.value} shader are not in their places")
    shaders = [(blob, position) for blob in blobs for position in _places_of_sizes(blob, code_size)]
    require(len(shaders) == 1, f"its pipeline cache has {len(shaders)} shaders of the size that the statistics give")
    ((blob, position),) = shaders
    *others, last = (each for each in PARTIAL_LAYOUTS if each.first <= release <= each.last)
    for layout in others:
        with suppress(ToolError):
            return parse_binary(blob, layout, position)
    return parse_binary(blob, last, position)


def _places_of_sizes(blob: bytes, code_size: int) -> Iterator[int]:
    for position in range(0, min(len(blob) - code_size - 16, 0x1000), 8):
        total, _, padded_size, executable_size = struct.unpack_from("<4I", blob, position)
        if (total, executable_size) == (len(blob), code_size) and code_size <= padded_size < total:
            yield position


def check_listing(listing: str, code: bytes) -> None:
    """The code and the texts come from two compiles. Where Mesa can disassemble, its words show that they agree."""
    require(listed_code(listing) in (b"", code), "the cached code differs from the listing")
