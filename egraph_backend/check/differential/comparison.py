"""Compares the memory that the code and the interpreter leave. Undefined bits of the interpreter's match anything."""

import numpy as np

from ...interpret.state import Bits
from ...lang.lane_integers import Lanes
from ...launch.dispatch import Dispatch
from ...launch.memory import Store
from .float_tolerance import mismatches, shown
from .stores import Write, outside_scratch
from .trials import stored_bytes


def first_difference(reference: Dispatch, emulated: Dispatch) -> str | None:
    """Of the memory that either run stored to. It names the earliest store whose bytes end up different."""
    wanted, got = reference.memory.stores or [], outside_scratch(emulated)
    touched = stored_bytes([*wanted, *got])
    for size in (1, 2, 4, 8):  # the wider ones are for NaNs
        starts = np.unique(touched & ~np.uint64(size - 1))
        ours, theirs = (_load(each, starts, size) for each in (reference, emulated))
        wrong = starts[mismatches(ours, theirs, 8 * size)] + np.uint64(size - 1)
        if len(wrong):
            return _describe(reference, emulated, wanted, got, wrong)
    return None


def _load(dispatch: Dispatch, addresses: Lanes, size: int) -> Bits:
    values, poison = dispatch.memory.load(addresses, size)
    return Bits(values[0], poison[0])


def _last_writes(stores: list[Store], wrong: Lanes) -> dict[int, Write]:
    """For each of these bytes that was stored to; in the order of the run."""
    writes: dict[int, Write] = {}
    for store in stores:
        covered = store.byte_addresses
        for position, offset in np.argwhere(np.isin(covered, wrong)).tolist():
            byte = int(covered[position, offset])
            writes.pop(byte, None)
            writes[byte] = Write(store, position)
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
