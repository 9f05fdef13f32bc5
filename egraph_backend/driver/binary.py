"""Reads a shader out of RADV's pipeline cache. The layout is private to a release, so all that can be is checked."""

import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from attrs import frozen

from ..support.errors import ToolError
from .messages import Release


class _Layout(NamedTuple):
    """Where radv_shader_binary_legacy has its fields."""

    first: Release  # the releases that may have it
    last: Release
    rsrc1: int
    inline_push_mask: int
    user_sgprs: int  # radv_userdata_locations
    heaps: int  # its slots between those of the descriptor sets and the rest


# The first and the last are what 26.1, 26.2 and 25.0 have. The sources show the steps between them, but not the release
# of each step, so the releases in between try every layout in turn.
_LAYOUTS = (
    _Layout((25, 1), (999, 0), 0x30, 0x48, 0x70, 2),
    _Layout((25, 1), (26, 0), 0x30, 0x48, 0x70, 0),  # radv_shader_info is reordered
    _Layout((25, 1), (26, 0), 0x30, 0x40, 0x58, 0),  # ac_shader_config has wgp_mode
    _Layout((25, 0), (26, 0), 0x2C, 0x38, 0x50, 0),
)
OLDEST_RELEASE = _LAYOUTS[-1].first

_FIRST_ENTRY = 0x24  # past Vulkan's header and the count of entries
_FLOAT_MODE = 0x24  # the size of the scratch memory follows
_CONFIG_NAMES = ("float_mode", "scratch_bytes_per_wave", "rsrc1", "rsrc2", "rsrc3")
_SETS, _USER_SLOTS = 32, 24
_UNUSED = (-1, 0)
_S_CODE_END = struct.pack("<I", 0xBF9F0000)


@frozen
class Binary:
    code: bytes
    constant_data: bytes
    constant_data_offset: int  # from the start of the code
    config: Mapping[str, int]
    inline_push_mask: int  # bit N: word N of the push constants arrives in an SGPR
    set_sgprs: tuple[tuple[int, int], ...]  # for each descriptor set, the first SGPR (or -1) and the count
    user_sgprs: tuple[tuple[int, int], ...]  # the same, for each of RADV's other slots (radv_ud_index)


def require(holds: object, what: str) -> None:
    if not holds:
        raise ToolError(f"this RADV's output is not laid out as that of Mesa 25.0 to 26.2 is: {what}")


def read_binary(cache: bytes, release: Release, code_size: int, constants_size: int) -> Binary:
    shaders = [(entry, size) for entry in _entries(cache) for size in _padded_sizes(entry, code_size)]
    require(len(shaders) == 1, f"its pipeline cache has {len(shaders)} shaders of the size that the statistics give")
    ((blob, padded_size),) = shaders
    data = blob[-padded_size:]  # the code, end markers, then the constant data
    constants_at = padded_size - (constants_size + 3) // 4 * 4
    require(not data[code_size:constants_at].replace(_S_CODE_END, b""), "unknown bytes follow the code")
    contents = data[:code_size], data[constants_at:][:constants_size], constants_at
    *others, last = (each for each in _LAYOUTS if each.first <= release <= each.last)
    for layout in others:
        with suppress(ToolError):
            return _with_settings(contents, blob, layout)
    return _with_settings(contents, blob, last)


def _padded_sizes(entry: bytes, code_size: int) -> Iterator[int]:
    """The header ends with the size of the whole entry, four other bytes, and the code's size with and without what
    follows it. It is found by those, since it moves whenever any stage's information grows."""
    for position in range(0, min(len(entry) - code_size - 16, 0x1000), 8):
        total, _, padded_size, executable_size = struct.unpack_from("<4I", entry, position)
        if (total, executable_size) == (len(entry), code_size) and code_size <= padded_size < total:
            yield padded_size


def _with_settings(contents: tuple[bytes, bytes, int], blob: bytes, layout: _Layout) -> Binary:
    words = struct.unpack_from("<2I", blob, _FLOAT_MODE) + struct.unpack_from("<3I", blob, layout.rsrc1)
    float_mode, scratch_size, rsrc1, rsrc2, _ = words
    require(rsrc1 and rsrc1 >> 12 & 255 == float_mode, "COMPUTE_PGM_RSRC1 does not have the float mode")
    require(rsrc2 & 1 == (scratch_size > 0), "COMPUTE_PGM_RSRC2 disagrees with the size of the scratch memory")
    (mask,) = struct.unpack_from("<Q", blob, layout.inline_push_mask)
    slots_at = _SETS + layout.heaps
    places = tuple(struct.iter_unpack("<bB", blob[layout.user_sgprs :][: 2 * (slots_at + _USER_SLOTS)]))
    is_table = all(each == _UNUSED or (0 <= each[0] < 32 and 0 < each[1] <= 32) for each in places)
    require(is_table and set(places[_SETS:slots_at]) <= {_UNUSED}, "the table of user SGPRs is not in its place")
    return Binary(*contents, dict(zip(_CONFIG_NAMES, words, strict=True)), mask, places[:_SETS], places[slots_at:])


def check_listing(listing: str, code: bytes) -> None:
    """The code and the texts come from two compiles. Where Mesa can disassemble, its words show that they agree."""
    words: list[int] = []
    last: list[int] = []
    for line in listing.splitlines():
        if repeated := re.search(r"then repeated (\d+) times", line):
            words += last * int(repeated[1])
        elif raw := re.search(r";((?: [0-9a-f]{8})+)$", line):
            last = [int(word, 16) for word in raw[1].split()]
            words += last
    require(not words or struct.pack(f"<{len(words)}I", *words) == code, "the cached code differs from the listing")


def _entries(cache: bytes) -> Iterator[bytes]:
    """Each has a type, the sizes of its key and its data, the key, and the data at a multiple of 8."""
    position = _FIRST_ENTRY
    while position + 12 <= len(cache):
        _, key_size, size = struct.unpack_from("<3I", cache, position)
        start = position + 12 + key_size + 7 & ~7
        yield cache[start : start + size]
        position = start + size
