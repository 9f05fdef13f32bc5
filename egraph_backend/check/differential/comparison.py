"""Compares the results of the code and of the interpreter. Undefined bits of the interpreter's match anything."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ...interpret.state import Bits
from ...lang.lane_integers import Lanes
from ...launch.dispatch import SCRATCH, Dispatch
from ...launch.memory import ADDRESS_MASK, Store
from ...nir.intrinsics import Effect
from ...nir.shader import intrinsics
from .float_tolerance import mismatches, shown
from .trials import stored_bytes


class _Write(NamedTuple):
    """One lane's part of a store."""

    store: Store
    position: int

    @property
    def address(self) -> int:
        return int(self.store.addresses[self.position])

    def __str__(self) -> str:
        origin = self.store.origin
        return f"lane {origin.lanes[self.position]} of wave {origin.wave} in workgroup {origin.workgroup}"


def first_difference(reference: Dispatch, emulated: Dispatch) -> str | None:
    """Of the memory that either run stored to. It names the earliest store whose bytes end up different."""
    wanted, got = reference.memory.stores or [], _outside_scratch(emulated)
    touched = stored_bytes([*wanted, *got])
    for size in (1, 2, 4, 8):  # the wider ones are for NaNs
        starts = np.unique(touched & ~np.uint64(size - 1))
        ours, theirs = (_load(each, starts, size) for each in (reference, emulated))
        wrong = starts[mismatches(ours, theirs, 8 * size)] + np.uint64(size - 1)
        if len(wrong):
            return _describe(reference, emulated, wanted, got, wrong)
    return stray_store(reference, emulated, is_prefix=False)


def stray_store(reference: Dispatch, emulated: Dispatch, *, is_prefix: bool) -> str | None:
    """A value that the code stores to a byte of a buffer or of the LDS, if only for a while, and the NIR never does.

    Stores may be merged, reordered or dropped, so no more is asked. Atomics may be combined, and are left out unless
    memory is frozen. If the NIR's run is only a prefix, the code may have got further: then only its first store to
    each of those bytes counts.
    """
    shader = reference.shader
    combined = (Effect.APPEND,) if reference.memory.writable else (Effect.ATOMIC, Effect.APPEND)
    atomics = {each.line for each in intrinsics(shader.body) if each.info.effect in combined}
    memories = (
        (reference.memory.stores or [], _outside_scratch(emulated), ADDRESS_MASK, reference.describe),
        (reference.shared_stores or [], emulated.shared_stores or [], shader.shared_size, _describe_shared),
    )
    for wanted, got, limit, describe in memories:
        allowed, stored = _keys(wanted), _keys(got)
        if is_prefix:
            stored = stored[np.sort(np.unique(stored >> 8, return_index=True)[1])]
            stored = stored[np.isin(stored >> 8, allowed >> 8)]
        stray = stored[~np.isin(stored, allowed) & (stored >> 8 < limit)]
        if not len(stray):
            continue
        for key in stray[~np.isin(stray >> 8, _exempt(wanted, atomics))][:1].tolist():
            store = next(each for each in got if key in _keys([each]))
            write = _Write(store, int((_keys([store]) == key).argmax()) // store.length)
            where = f"to {describe(key >> 8)}, at offset {store.origin.site:#x} in {write}"
            return f"the code stores {key & 0xFF:#04x} {where}; the NIR does not"
    return None


def omitted_store(reference: Dispatch, emulated: Dispatch) -> str | None:
    """A byte that the code leaves otherwise than the NIR, where the final memory does not show it.

    In the LDS that is right only if nothing loads it. In frozen memory, the order of the stores is left open.
    """
    is_frozen = reference.memory.writable is not None
    appends = {each.line for each in intrinsics(reference.shader.body) if each.info.effect is Effect.APPEND}
    memories = (
        (reference.shared_stores or [], emulated.shared_stores or [], _describe_shared),
        (reference.memory.stores or [], _outside_scratch(emulated), reference.describe),
    )
    for wanted, got, describe in (each for each in memories[: 1 + is_frozen] if each[0]):
        final = _last_keys(wanted)
        stale: Lanes = final[~np.isin(final, _keys(got) if is_frozen else _last_keys(got))] >> np.uint64(8)
        stale = stale[~np.isin(stale, _exempt(wanted, appends if is_frozen else ()))] if len(stale) else stale
        for byte, write in _last_writes(wanted, stale[:1]).items() if len(stale) else ():
            return f"line {write.store.origin.site} stores to {describe(byte)} what the code does not leave there"
    return None


def _exempt(stores: list[Store], lines: Collection[int]) -> Lanes:
    """The bytes that these lines store to, and those that get undefined bits."""
    undefined = [each.byte_addresses[each.poison != 0] for each in stores if np.count_nonzero(each.poison)]
    return np.concatenate([stored_bytes([each for each in stores if each.origin.site in lines]), *undefined])


def _describe_shared(byte: int) -> str:
    return f"byte {byte:#x} of LDS"


def _last_keys(stores: list[Store]) -> Lanes:
    backwards = _keys(stores)[::-1]
    last: Lanes = backwards[np.unique(backwards >> 8, return_index=True)[1]]
    return last


def _outside_scratch(emulated: Dispatch) -> list[Store]:
    return [each for each in emulated.memory.stores or [] if int(each.addresses[0]) not in SCRATCH]


def _keys(stores: list[Store]) -> Lanes:
    """Each byte that is stored, below its address."""
    keys = [(each.byte_addresses << 8 | each.data).ravel() for each in stores]
    return np.concatenate([np.zeros(0, np.uint64), *keys])


def _load(dispatch: Dispatch, addresses: Lanes, size: int) -> Bits:
    values, poison = dispatch.memory.load(addresses, size)
    return Bits(values[0], poison[0])


def _last_writes(stores: list[Store], wrong: Lanes) -> dict[int, _Write]:
    """For each of these bytes that was stored to; in the order of the run."""
    writes: dict[int, _Write] = {}
    for store in stores:
        covered = store.byte_addresses
        for position, offset in np.argwhere(np.isin(covered, wrong)).tolist():
            byte = int(covered[position, offset])
            writes.pop(byte, None)
            writes[byte] = _Write(store, position)
    return writes


def _describe(reference: Dispatch, emulated: Dispatch, wanted: list[Store], got: list[Store], wrong: Lanes) -> str:
    by_nir, by_code = _last_writes(wanted, wrong), _last_writes(got, wrong)
    byte, write = next(iter((by_nir or by_code).items()), (int(wrong[0]), None))
    if not write:
        return f"the NIR leaves a NaN at {reference.describe(byte)}, and the code does not"
    size = min(write.store.length & -write.store.length, 4)
    start = byte - (byte - write.address) % size
    address, where = np.array([start], np.uint64), reference.describe(start)
    ours, theirs = (shown(_load(each, address, size), 0, 8 * size) for each in (reference, emulated))
    site = write.store.origin.site
    if not by_nir:
        return f"the code stores {theirs} to {where}, at offset {site:#x} in {write}; the NIR does not"
    theirs = f"{theirs}, at offset {by_code[byte].store.origin.site:#x}" if byte in by_code else "nothing there"
    return f"line {site} stores {ours} to {where}, in {write}; the code stores {theirs}"
