"""The container of a Mesa pipeline cache (vk_pipeline_cache.c), read and written one entry at a time."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ...support.errors import InputError, Location

_HEADER = struct.Struct("<4I16sI")  # VkPipelineCacheHeaderVersionOne, then Mesa's count of entries
_ENTRY = struct.Struct("<iII")  # a type, and the sizes of the key and the data
_VULKAN_HEADER = (32, 1)  # its size and its version
_AMD = 0x1002
_KEY_SIZES = (20, 32)  # SHA-1 and BLAKE3
_UNTYPED = -1  # RADV registers no types
_LARGEST_ENTRY = 1 << 28


class Entry(NamedTuple):
    key: bytes
    data: bytes
    offset: int = 0  # in the file


class CacheReader:
    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self.at = stream, Location(name)
        self._size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        self.header = stream.read(_HEADER.size)
        if not struct.pack("<2I", *_VULKAN_HEADER).startswith(self.header[:8]):
            cause = "this is not a Vulkan pipeline cache: it does not start with the header of vkGetPipelineCacheData"
            raise InputError(cause, self.at)
        if len(self.header) >= 12 and (vendor := struct.unpack_from("<I", self.header, 8)[0]) != _AMD:
            raise InputError(f"this cache is from another driver: its vendor is {vendor:#06x}, not AMD", self.at)
        if len(self.header) < _HEADER.size:
            raise InputError(f"the cache is cut short: it has {self._size} bytes, less than its header", self.at)
        _, _, _, self.device_id, _, self.count = _HEADER.unpack(self.header)

    def __iter__(self) -> Iterator[Entry]:
        position = _HEADER.size
        for index in range(self.count):
            entry, position = self._read(position + -position % 4, f"entry {index + 1} of {self.count}")
            yield entry
        if position != self._size:
            cause = f"{self._size - position} bytes follow the last of its {self.count} entries"
            raise InputError(f"the cache is damaged, or from another driver than RADV: {cause}", self.at)

    def entry_at(self, offset: int) -> Entry:
        return self._read(offset, "an entry")[0]

    def _read(self, offset: int, which: str) -> tuple[Entry, int]:
        """Also where it ends. The data starts at a multiple of 8."""
        self._stream.seek(offset)
        head = self._stream.read(_ENTRY.size)
        kind, key_size, size = _ENTRY.unpack(head) if len(head) == _ENTRY.size else (_UNTYPED, _KEY_SIZES[0], 0)
        if kind != _UNTYPED or key_size not in _KEY_SIZES or size > _LARGEST_ENTRY:
            cause = f"{which}, at byte {offset}, is not laid out as Mesa's are"
            raise InputError(f"the cache is damaged, or from another driver than RADV: {cause}", self.at)
        start = offset + _ENTRY.size + key_size + 7 & ~7
        if start + size > self._size:
            raise InputError(f"the cache is cut short: it ends at byte {self._size}, in {which}", self.at)
        key = self._stream.read(key_size)
        self._stream.seek(start)
        return Entry(key, self._stream.read(size), offset), start + size


def write_entry(stream: BinaryIO, entry: Entry) -> None:
    """After the header, or the entry before it."""
    stream.write(bytes(-stream.tell() % 4) + _ENTRY.pack(_UNTYPED, len(entry.key), len(entry.data)) + entry.key)
    stream.write(bytes(-stream.tell() % 8) + entry.data)


def cache_entries(cache: bytes) -> list[Entry]:
    return list(CacheReader(io.BytesIO(cache), "RADV's pipeline cache"))


def pipeline_shaders(entry: Entry) -> list[bytes]:
    """The keys of a pipeline's shaders (radv_pipeline_cache.c); none if the entry is something else."""
    count, rest = struct.unpack("<2I", entry.data[:8].ljust(8, b"\xff"))
    if len(entry.data) != 8 + 32 * count + rest:
        return []
    return [entry.data[8 + 32 * index :][:32] for index in range(count)]
