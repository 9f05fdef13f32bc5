"""Buffers of records, with a stride and maybe a format: their descriptors, and where an access through one goes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from attrs import evolve

from ...lang.lane_integers import Lanes
from ...machine.chips import Chip
from ..errors import Fault
from ..memory import Indices
from .fields import generation_of
from .formats import FORMATS, ONE, ZERO, Format, X, format_number, hardware_formats
from .texels import TexelAddresses

_WITH_OFFSET, _STRUCTURED, _DISABLED, _RAW = range(4)  # OOB_SELECT
_WORD = np.uint64(0xFFFFFFFF)
_UNBOUNDED = 1 << 32
_ATTRIBUTE_SIZE, _RING_ROW = 16, 32


def _descriptor(chip: Chip, address: int, records: int, texel: Format, **fields: int) -> bytes:
    number = format_number(chip, texel)
    assert number is not None
    formats = {"format": number, "data_format": number & 63, "num_format": number >> 6, "dst_sel": texel.dst_sel}
    return generation_of(chip).buffer.pack(address=address, num_records=records, resource_level=1, **formats, **fields)


def texel_buffer_descriptor(chip: Chip, address: int, size: int, texel: Format) -> bytes:
    """As radv_make_texel_buffer_descriptor."""
    records = size if generation_of(chip).records_are_bytes else size // texel.size
    return _descriptor(chip, address, records, texel, stride=texel.size, oob_select=_WITH_OFFSET)


def vertex_buffer_descriptor(chip: Chip, address: int, size: int, stride: int) -> bytes:
    """As radv_write_vertex_descriptors, for a whole binding."""
    records = size if generation_of(chip).records_are_bytes or not stride else -(-size // stride)
    bounds = _STRUCTURED if stride else _RAW
    return _descriptor(chip, address, records, Format((32,), "UINT"), stride=stride, oob_select=bounds)


def attribute_ring_descriptor(chip: Chip, address: int, size: int, stride: int = 0) -> bytes:
    """As ac_build_attr_ring_descriptor. RADV leaves the stride to the shader, which ORs it in."""
    swizzle = {"swizzle_enable": 3, "index_stride": 2, "oob_select": _WITH_OFFSET}
    return _descriptor(chip, address, size, FORMATS["R32G32B32A32_SFLOAT"], stride=stride, **swizzle)


def attribute_ring_offset(vertex: Lanes, byte: int, stride: int) -> Lanes:
    """Where the swizzle puts a byte of each vertex's parameters."""
    return _swizzled(vertex, np.full_like(vertex, byte), stride, _ATTRIBUTE_SIZE, _RING_ROW)


def _swizzled(index: Lanes, offset: Lanes, stride: int, element: int, row: int) -> Lanes:
    """`row` records lie side by side, an element of each at a time."""
    return (index // row * stride + offset // element * element) * row + index % row * element + offset % element


def buffer_format(chip: Chip, texel: Format) -> Format:
    """As a typed load reads it: the channels in order, and then 0, 0, 0, 1."""
    swizzle = tuple(X + each if each < len(texel.widths) else ONE if each == 3 else ZERO for each in range(4))
    is_flawed = generation_of(chip).unsigned_alpha and texel.widths[-1] == 2 and texel.numeric.startswith("S")
    return evolve(texel, swizzle=swizzle, unsigned_alpha=is_flawed)


def typed_format(chip: Chip, field: int) -> Format:
    """From the 7 bits in an instruction."""
    texel = hardware_formats(chip).get(field if generation_of(chip).formats else field & 15 | field >> 4 << 6)
    if not texel:
        raise Fault(f"its format {field} is not emulated")
    return buffer_format(chip, texel)


class BufferAddress(NamedTuple):
    indices: Lanes | None  # None: the instruction has none
    offset: Lanes
    scalar_offset: int


class BufferView(NamedTuple):
    chip: Chip
    address: int
    stride: int
    records: int
    bounds: int | None  # OOB_SELECT, from GFX10
    format: Format | None  # None: it is unbound
    element_size: int  # 0: it is not swizzled
    row: int

    def locate(self, at: BufferAddress, length: int) -> tuple[Lanes, Indices]:
        """The address of each lane, and how many bytes from there are within bounds."""
        index, offset = np.zeros_like(at.offset) if at.indices is None else at.indices, at.offset & _WORD
        if self.element_size:
            if (offset % self.element_size + length > self.element_size).any():
                raise Fault("it reaches beyond an element of the swizzled buffer")
            if at.indices is None and self.chip.has("attribute_ring"):
                raise Fault("a swizzled access goes wrong without an index")  # ACO's visit_store_buffer
            within = _swizzled(index, offset, self.stride, self.element_size, self.row) & _WORD
        else:
            within = index * np.uint64(self.stride) + offset & _WORD
        room = self._room(at, index.astype(np.intp), offset.astype(np.intp), within.astype(np.intp))
        if not self.chip.has("bounds_cover_payload"):  # an element is within bounds if its first byte is
            room = np.where(room > 0, room + min(length, 4) - 1, 0)
        return within + np.uint64(self.address + at.scalar_offset), room * bool(self.format)

    def _room(self, at: BufferAddress, index: Indices, offset: Indices, within: Indices) -> Indices:
        """By ac_set_buf_desc_word3, and before GFX10 by what radv_write_vertex_descriptors relies on."""
        chip, generation, bounds = self.chip, generation_of(self.chip), self.bounds
        if bounds is None:
            by_index = at.indices is not None if generation.index_selects_bounds else self.stride
            bounds = _STRUCTURED if by_index and not generation.records_are_bytes else _RAW
            index = index * bool(self.stride)
        if bounds == _RAW and self.element_size and self.stride and chip.has("bounds_cover_payload"):
            bounds = _WITH_OFFSET
        if bounds == _RAW:
            return self.records - at.scalar_offset * chip.has("soffset_in_bounds") - within
        has_record = (index if bounds != _DISABLED else 0 * index) < self.records
        return np.where(has_record, self.stride - offset if bounds == _WITH_OFFSET else _UNBOUNDED, 0)

    def locate_texels(self, at: BufferAddress, texel: Format | None = None) -> TexelAddresses:
        """In the descriptor's format, unless the instruction has one. A texel is in or out as a whole."""
        if not self.format:
            return TexelAddresses.nowhere(len(at.offset))
        if not texel and not self.stride:
            raise Fault("the descriptor has no stride, so it is not that of a texel buffer")
        texel = texel or self.format
        addresses, room = self.locate(at, texel.size)
        inside = np.flatnonzero(room >= (texel.size if self.chip.has("bounds_cover_payload") else 1))
        alignment = min(texel.widths[0] // 8 if texel.widths[0] % 8 == 0 else texel.size, 4)
        if np.count_nonzero(addresses[inside] % alignment):
            raise Fault(f"the address is not a multiple of {alignment}")
        return TexelAddresses(texel, len(addresses), inside, addresses[inside])


def read_buffer(chip: Chip, words: Sequence[int]) -> BufferView:
    return _buffer(chip, tuple(words))


@lru_cache(maxsize=64)
def _buffer(chip: Chip, words: tuple[int, ...]) -> BufferView:
    layout = generation_of(chip).buffer
    fields = layout.unpack(words)
    if fields["type"] or fields["add_tid"]:
        raise Fault(f"the descriptor is not that of a buffer of records: its last word is {words[3]:#x}")
    if "format" in fields:
        number = fields["format"]
    else:
        number = fields["data_format"] | fields["num_format"] << 6 if fields["data_format"] else 0
    texel = hardware_formats(chip).get(number)
    if number and not texel:
        raise Fault(f"the buffer's descriptor has the format {number}, which is not emulated")
    # Where the swizzle has two bits, they give the size of an element as the field for it once did.
    element = fields["swizzle_enable"] and 2 << fields.get("element_size", fields["swizzle_enable"])
    texel = texel and texel.with_dst_sel(fields["dst_sel"])
    shape = fields["address"], fields["stride"], fields["num_records"], fields.get("oob_select")
    return BufferView(chip, *shape, texel, element, 8 << fields["index_stride"])
