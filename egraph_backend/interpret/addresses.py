"""Where the lanes of a memory intrinsic point."""

from math import gcd
from typing import NamedTuple

import numpy as np

from ..lang.lane_integers import Lanes
from ..launch.errors import Fault
from ..launch.images.buffers import BufferAddress
from ..launch.memory import ADDRESS_MASK, LocalMemory, Memory, require_canonical
from ..machine.memory_model import Space
from ..nir.shader import Intrinsic, Source
from .state import WaveState

_WORD = np.uint64(0xFFFFFFFF)
_MAX_ALIGNMENT = 16  # no instruction needs more


class Pointers(NamedTuple):
    """Each active lane points at `start` plus its offset. Bytes at offsets from `limit` up are out of range."""

    memory: Memory
    start: Lanes | np.uint64
    offsets: Lanes
    limit: int | None
    robust: bool = False  # out of range, loads give zero and stores are dropped; otherwise both are undefined


def data_sources(intrinsic: Intrinsic) -> tuple[Source, ...]:
    """What a store or an atomic writes."""
    return tuple(source for role, source in intrinsic.roles.items() if role in ("compare", "data"))


def address_sources(intrinsic: Intrinsic) -> tuple[Source, ...]:
    """The descriptor or the pointer, if it has one, and then the offset."""
    return tuple(source for role, source in intrinsic.roles.items() if role not in ("compare", "data"))


def descriptor_words(state: WaveState, source: Source, what: str = "the descriptor") -> list[int]:
    return [state.uniform(word, what) for word in state.read(source)]


def buffer_address(state: WaveState, intrinsic: Intrinsic) -> BufferAddress:
    """Of an intrinsic with an index."""
    index, offset, scalar = (state.read(intrinsic.roles[role])[0] for role in ("index", "offset", "scalar_offset"))
    indices, offsets = (
        state.defined(each, f"the address of `{intrinsic.name}`")[state.lanes] for each in (index, offset)
    )
    base = np.uint64(intrinsic.number("base") % 2**32)
    return BufferAddress(indices, offsets + base, state.uniform(scalar, "the scalar offset"))


def locate(state: WaveState, intrinsic: Intrinsic) -> Pointers:
    target = _locate(state, intrinsic)
    if target.limit is None:
        addresses = target.start + target.offsets
        require_canonical(addresses)
        if "table" in intrinsic.info.sources and (result := intrinsic.result):
            state.dispatch.driver_tables.require(int(addresses[0]), result.size // 8 * result.components, by_nir=True)
    size = (intrinsic.result or intrinsic.roles["data"].value).size // 8
    alignment = min(intrinsic.number("align_mul") or size, _MAX_ALIGNMENT)
    if intrinsic.name == "load_constant":  # Mesa aligns the offset, wherever the table begins
        alignment = gcd(alignment, intrinsic.number("base"))
    where = target.offsets if isinstance(target.memory, LocalMemory) else target.start + target.offsets
    if np.count_nonzero(where & np.uint64(alignment - 1) != intrinsic.number("align_offset") % alignment):
        raise Fault(f"the address of `{intrinsic.name}` lacks the alignment that it claims")
    return target


def _locate(state: WaveState, intrinsic: Intrinsic) -> Pointers:
    info, shader = intrinsic.info, state.dispatch.shader
    sources, base = address_sources(intrinsic), np.uint64(intrinsic.number("base") % 2**32)

    def address(position: int) -> Lanes:
        return state.defined(state.read(sources[position])[0], f"the address of `{intrinsic.name}`")[state.lanes]

    offsets = address(-1) if sources else np.zeros(len(state.lanes), np.uint64)
    if "descriptor" in info.sources:
        low, high, size = (state.uniform(word, "the descriptor") for word in state.read(sources[0])[:3])
        if high << 32 > ADDRESS_MASK:
            raise Fault("the descriptor is not that of a plain buffer")
        return Pointers(state.dispatch.memory, np.uint64(high << 32 | low), offsets, size, robust=True)
    if "pointer" in info.sources:
        return Pointers(state.dispatch.memory, address(0) + base, offsets, None)
    if "table" in info.sources:
        pointer = state.uniform(state.read(sources[0])[0], "the pointer")
        state.uniform(state.read(sources[1])[0], "the offset")
        start = pointer if sources[0].value.size == 64 else state.dispatch.pointer(pointer)
        return Pointers(state.dispatch.memory, np.uint64(start) + base, offsets, None)
    offsets = offsets + base & _WORD
    if info.space is Space.LDS:
        return Pointers(state.shared, np.uint64(0), offsets, shader.shared_size)
    if info.space is Space.SCRATCH:
        starts = state.lanes.astype(np.uint64) * np.uint64(shader.scratch_size)
        return Pointers(state.scratch, starts, offsets, shader.scratch_size)
    data = shader.abi.constant_data
    limit = min(len(data), int(base) + intrinsic.number("range"))
    return Pointers(LocalMemory(len(data), data), np.uint64(0), offsets, limit)
