"""Loads, stores and atomics."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from attrs import evolve

from ..lang.lane_integers import Lanes
from ..launch.errors import Fault
from ..launch.images.buffers import read_buffer
from ..launch.memory import Origin, in_lane_order
from ..nir.intrinsics import Effect
from ..nir.shader import Intrinsic
from .addresses import Pointers, buffer_address, data_sources, descriptor_words, locate
from .arithmetic import Arithmetic
from .matrices import require_all_lanes, transposed
from .state import ZERO, Bits, LaneAccess, Vector, WaveState, ones, splat
from .subgroups import Handler


def _accesses(state: WaveState, intrinsic: Intrinsic, size: int, components: int) -> tuple[list[LaneAccess], bool]:
    """Those that are in range, and whether the rest is harmless."""
    runs = _runs(intrinsic, components)
    if "index" in intrinsic.roles:
        return [each for run in runs for each in _record_pieces(state, intrinsic, size, run)], True
    target = locate(state, intrinsic)
    return [each for run in runs for each in _pieces(state, intrinsic, target, size, run)], target.robust


def _record_pieces(state: WaveState, intrinsic: Intrinsic, size: int, components: range) -> Iterator[LaneAccess]:
    """Word by word, since a swizzle may part them."""
    buffer = read_buffer(state.dispatch.shader.abi.chip, descriptor_words(state, intrinsic.roles["descriptor"]))
    start, unit = buffer_address(state, intrinsic), min(size, 4)
    for at in range(components.start * size, components.stop * size, unit):
        addresses, room = buffer.locate(start._replace(offset=start.offset + np.uint64(at)), unit)
        if len(inside := np.flatnonzero(room >= unit)):
            yield LaneAccess(intrinsic, state.dispatch.memory, state.lanes[inside], addresses[inside], unit, 1, at)


def _pieces(
    state: WaveState, intrinsic: Intrinsic, target: Pointers, size: int, components: range
) -> Iterator[LaneAccess]:
    """The parts of the access that are in range. Each word of a buffer is in or out by itself, as in the hardware;
    other memory may end within a word."""
    first, length = components.start * size, len(components) * size
    offsets = target.offsets + np.uint64(_offset_of(intrinsic, size, components.start))
    addresses, end = target.start + offsets, int(offsets.max()) + length
    if target.limit is None or end <= target.limit:
        yield LaneAccess(intrinsic, target.memory, state.lanes, addresses, size, len(components), first)
        return
    if end > 2**32 and target.robust:
        raise Fault(f"the offsets of `{intrinsic.name}` wrap around")
    unit = min(size, 4) if target.robust else 1
    for at in range(0, length, unit):
        inside = (offsets + np.uint64(at + unit) <= target.limit).nonzero()[0]
        if len(inside) < len(offsets) and not target.robust and intrinsic.info.effect is not Effect.LOAD:
            raise Fault(f"`{intrinsic.name}` writes beyond the {target.limit} bytes there are")
        if len(inside):
            moved = addresses[inside] + np.uint64(at)
            yield LaneAccess(intrinsic, target.memory, state.lanes[inside], moved, unit, 1, first + at)


def _offset_of(intrinsic: Intrinsic, size: int, component: int) -> int:
    if "st64" in intrinsic.info.indices:
        return intrinsic.number(f"offset{component}") * size * (64 if intrinsic.number("st64") else 1)
    return component * size


def _runs(intrinsic: Intrinsic, components: int) -> list[range]:
    """The components that lie side by side in memory."""
    if "st64" in intrinsic.info.indices:
        return [range(1), range(1, 2)]
    mask = intrinsic.number("wrmask", -1)
    runs = [list(run) for chosen, run in groupby(range(components), lambda index: mask >> index & 1) if chosen]
    return [range(run[0], run[-1] + 1) for run in runs]


def read(state: WaveState, access: LaneAccess) -> tuple[Lanes, Lanes]:
    raced_for = state.observer.loading(state.wave, access)
    values, poison = access.memory.load(access.addresses, access.size, access.elements)
    return values, poison if raced_for is None else poison | raced_for


def write(state: WaveState, access: LaneAccess, values: Lanes, poison: Lanes) -> None:
    # Only shaders read the attribute ring, and Mesa pads what it stores there.
    is_private = access.memory is not state.dispatch.memory or "is-swizzled-amd" in access.intrinsic.flags("access")
    if not is_private and not state.dispatch.has_random_inputs and np.count_nonzero(poison):
        raise Fault(f"`{access.intrinsic.name}` writes undefined bits")
    state.observer.storing(state.wave, access, values)
    origin = Origin(state.line, state.wave.workgroup, state.wave.index, access.lanes)
    access.memory.store(access.addresses, access.size, values, poison, origin)


def _load(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    assert intrinsic.result
    size = intrinsic.result.size
    if intrinsic.name != "load_global_tr_amd":
        return _elements(state, intrinsic, size // 8, intrinsic.result.components)
    require_all_lanes(state, intrinsic)
    return transposed(_elements(evolve(state, lanes=state.lanes[:32]), intrinsic, size // 8, 8), size)


def _elements(state: WaveState, intrinsic: Intrinsic, size: int, components: int) -> Vector:
    accesses, is_robust = _accesses(state, intrinsic, size, components)
    values = np.zeros((components, len(state.active)), np.uint64)
    poison = np.full_like(values, 0 if is_robust else ones(8 * size))
    for access in accesses:
        loaded, undefined = read(state, access)
        row, shift = access.first // size, 8 * (access.first % size)
        place = slice(row, row + access.elements), access.lanes
        values[place] |= loaded << np.uint64(shift)
        poison[place] = poison[place] & ~np.uint64(ones(8 * access.size) << shift) | undefined << np.uint64(shift)
    if not np.count_nonzero(poison[:, state.lanes]):
        return [Bits(row) for row in values]
    return [Bits(*rows) for rows in zip(values, poison, strict=True)]


def _store(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    source = intrinsic.roles["data"]
    data, size = state.read(source), source.value.size // 8
    values, poison = np.array([each.value for each in data]), np.array([each.undefined for each in data])
    for access in _accesses(state, intrinsic, size, len(data))[0]:
        row, shift = access.first // size, np.uint64(8 * (access.first % size))
        place = slice(row, row + access.elements), access.lanes
        kept = np.uint64(ones(8 * access.size))
        write(state, access, values[place] >> shift & kept, poison[place] >> shift & kept)
    return ()


def _atomic(state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic) -> Vector:
    data = [state.read(source)[0] for source in data_sources(intrinsic)]
    return [_update(state, intrinsic, arithmetic, intrinsic.operation, data)]


def _append(state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic) -> Vector:
    """Counts the active lanes, up or down, and gives all of them the count before."""
    step = splat(1 if intrinsic.name == "shared_append_amd" else ones(32), len(state.active))
    before = _update(state, intrinsic, arithmetic, "iadd", [step])
    return [before.gather(np.full(len(state.active), state.lanes[0]))]


def _update(state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic, operation: str, data: Vector) -> Bits:
    assert intrinsic.result
    size, target = intrinsic.result.size // 8, locate(state, intrinsic)
    inside = np.full(len(state.lanes), True) if target.limit is None else target.offsets + size <= target.limit
    if not target.robust and not inside.all():
        raise Fault(f"`{intrinsic.name}` writes beyond the {target.limit} bytes there are")
    lanes, addresses = state.lanes[inside], (target.start + target.offsets)[inside]
    return update(state, LaneAccess(intrinsic, target.memory, lanes, addresses, size, 1), arithmetic, operation, data)


def update(state: WaveState, whole: LaneAccess, arithmetic: Arithmetic, operation: str, data: Vector) -> Bits:
    """The lanes take turns at an address, the lowest first."""
    if operation == "fadd":  # it rounds to nearest whatever the float mode, and outside the LDS it has no denormals
        flushes = arithmetic.settings.flush32 or whole.memory is state.dispatch.memory
        arithmetic = evolve(arithmetic, settings=evolve(arithmetic.settings, flush32=flushes, rtz32=False, rtz16=False))
    values = np.zeros(len(state.active), np.uint64)
    poison = np.zeros_like(values)
    for turn in in_lane_order(whole.addresses):
        access = whole._replace(lanes=whole.lanes[turn], addresses=whole.addresses[turn])
        (loaded,), (undefined,) = read(state, access)
        values[access.lanes], poison[access.lanes] = loaded, undefined
        old = Bits(loaded, undefined if np.count_nonzero(undefined) else None)
        new = _updated(arithmetic, operation, 8 * whole.size, old, *(each.gather(access.lanes) for each in data))
        write(state, access, new.value[None], new.undefined[None])
    return Bits(values, poison if (poison != ZERO).any() else None)


def _updated(arithmetic: Arithmetic, operation: str, size: int, old: Bits, *data: Bits) -> Bits:
    def alu(opcode: str, a: Bits, b: Bits) -> Bits:
        return arithmetic.operator(opcode, (size, size)).apply(a, b)

    choose = arithmetic.operator("bcsel", (1, size, size)).apply
    zero, one = splat(0, len(old.value)), splat(1, len(old.value))
    match operation:
        case "xchg":
            return data[0]
        case "cmpxchg" | "fcmpxchg":
            return choose(alu("ieq" if operation == "cmpxchg" else "feq", old, data[0]), data[1], old)
        case "inc_wrap":
            return choose(alu("uge", old, data[0]), zero, alu("iadd", old, one))
        case "dec_wrap":  # one less than zero is above every limit, so both ways to wrap are one test
            return alu("umin", alu("isub", old, one), data[0])
    return alu(operation, old, data[0])


MEMORY_HANDLERS: dict[Effect, Handler] = {
    Effect.LOAD: _load,
    Effect.STORE: _store,
    Effect.ATOMIC: _atomic,
    Effect.APPEND: _append,
}
