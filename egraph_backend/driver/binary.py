"""Reads a shader out of RADV's pipeline cache. The layout is private to Mesa 25.0, so all that can be is checked."""

import re
import struct
from collections.abc import Iterator, Mapping

from attrs import frozen

from ..support.errors import ToolError

_FIRST_ENTRY = 0x24  # past Vulkan's header and the count of entries
# In radv_shader_binary_legacy:
_CONFIG, _SET_SGPRS, _SIZES, _DATA = 0x24, 0x50, 0x490, 0x4B0
_CONFIG_NAMES = ("float_mode", "scratch_bytes_per_wave", "rsrc1", "rsrc2", "rsrc3")
_SETS, _USER_SLOTS = 32, 19
_S_CODE_END = struct.pack("<I", 0xBF9F0000)


@frozen
class Binary:
    code: bytes
    constant_data: bytes
    constant_data_offset: int  # from the start of the code
    config: Mapping[str, int]
    inline_push_mask: int  # bit N: word N of the push constants arrives in an SGPR
    set_sgprs: tuple[tuple[int, int], ...]  # for each descriptor set, the first SGPR (or -1) and the count
    user_sgprs: tuple[tuple[int, int], ...]  # the same, for each of RADV's other slots


def require(holds: object, what: str) -> None:
    if not holds:
        raise ToolError(f"this RADV's output is not laid out as Mesa 25.0's is: {what}")


def read_binary(cache: bytes, code_size: int, constants_size: int) -> Binary:
    shaders = [entry for entry in _entries(cache) if len(entry) > _DATA]
    require(len(shaders) == 1, f"its pipeline cache has {len(shaders)} shaders")
    (blob,) = shaders
    total, statistics_size, padded_size, executable_size = struct.unpack_from("<4I", blob, _SIZES)
    require((total, executable_size) == (len(blob), code_size), "the size of the code differs from the statistics")
    data = blob[_DATA + statistics_size :][:padded_size]  # the code, end markers, then the constant data
    constants_at = padded_size - (constants_size + 3) // 4 * 4
    require(not data[code_size:constants_at].replace(_S_CODE_END, b""), "unknown bytes follow the code")
    *config, mask = struct.unpack_from("<5IQ", blob, _CONFIG)
    places = tuple(struct.iter_unpack("<bB", blob[_SET_SGPRS:][: 2 * (_SETS + _USER_SLOTS)]))
    named = dict(zip(_CONFIG_NAMES, config, strict=True))
    constants = data[constants_at:][:constants_size]
    return Binary(data[:code_size], constants, constants_at, named, mask, places[:_SETS], places[_SETS:])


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
