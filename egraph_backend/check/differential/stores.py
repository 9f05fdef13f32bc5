"""Compares all that the code and the NIR store, to buffers and to the LDS, even if it is overwritten later.

Stores may be merged, reordered or dropped, so they are compared as sets of bytes with their values. Atomics may be
combined, and are left out unless memory is frozen.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from ...lang.lane_integers import Lanes
from ...launch.dispatch import SCRATCH, Dispatch
from ...launch.memory import ADDRESS_MASK, Store
from ...nir.intrinsics import Effect
from ...nir.shader import intrinsics

_COUNTED = 8  # bytes


class Write(NamedTuple):
    """One lane's part of a store."""

    store: Store
    position: int

    @property
    def address(self) -> int:
        return int(self.store.addresses[self.position])

    def __str__(self) -> str:
        origin = self.store.origin
        return f"lane {origin.lanes[self.position]} of wave {origin.wave} in workgroup {origin.workgroup}"


@frozen(eq=False, slots=False)
class _Log:
    stores: list[Store]

    @cached_property
    def keys(self) -> Lanes:
        """Each byte that is stored, below its address; in the order of the run."""
        return _joined([(each.byte_addresses << np.uint64(8) | each.data).ravel() for each in self.stores])

    @cached_property
    def is_undefined(self) -> NDArray[np.bool_]:
        return _joined([np.broadcast_to(each.poison, each.data.shape).ravel() for each in self.stores]).astype(np.bool_)

    @cached_property
    def last_keys(self) -> Lanes:
        backwards = self.keys[::-1]
        last: Lanes = backwards[np.unique(backwards >> 8, return_index=True)[1]]
        return last

    @cached_property
    def _addresses(self) -> Lanes:
        return np.sort(self.keys >> np.uint64(8))

    def count(self, keys: Lanes) -> NDArray[np.intp]:
        """How often the bytes of these are stored to."""
        every, addresses = self._addresses, keys >> 8
        counts: NDArray[np.intp] = every.searchsorted(addresses, "right") - every.searchsorted(addresses)
        return counts

    def executions(self, key: int) -> int:
        """How often a wave stores to its byte."""
        return sum(key >> 8 in each.byte_addresses for each in self.stores)

    def last_write(self, key: int) -> Write:
        store, keys = next((each, keys) for each in self.stores[::-1] if key in (keys := _Log([each]).keys))
        return Write(store, int((keys == key).argmax()) // store.length)


class _Memory(NamedTuple):
    nir: _Log
    code: _Log
    combined: Lanes  # the bytes of atomics
    size: int
    describe: Callable[[int], str]

    def compared(self, keys: Lanes, *, where_defined: bool = True) -> Lanes:
        """Optionally without the bytes that ever get undefined bits."""
        if not len(keys):
            return keys
        exempt = _joined([self.combined, self.nir.keys[self.nir.is_undefined & where_defined] >> np.uint64(8)])
        kept: Lanes = keys[~np.isin(keys >> 8, exempt) & (keys >> 8 < self.size)]
        return kept

    def by_code(self, key: int) -> str:
        write = self.code.last_write(key)
        return f"to {self.describe(key >> 8)}, at offset {write.store.origin.site:#x} in {write}"

    def by_nir(self, key: int) -> str:
        line = self.nir.last_write(key).store.origin.site
        return f"line {line} stores {key & 0xFF:#04x} to {self.describe(key >> 8)}"


class StoreLogs:
    def __init__(self, reference: Dispatch, emulated: Dispatch) -> None:
        effects = (Effect.APPEND,) if reference.memory.writable else (Effect.ATOMIC, Effect.APPEND)
        atomics = {each.line for each in intrinsics(reference.shader.body) if each.info.effect in effects}

        def memory(wanted: list[Store], got: list[Store], size: int, describe: Callable[[int], str]) -> _Memory:
            combined = _Log([each for each in wanted if each.origin.site in atomics]).keys >> np.uint64(8)
            return _Memory(_Log(wanted), _Log(got), combined, size, describe)

        shared = reference.shared_stores or [], emulated.shared_stores or []
        self._shared = memory(*shared, reference.shader.shared_size, lambda byte: f"byte {byte:#x} of LDS")
        self._global = memory(
            reference.memory.stores or [], outside_scratch(emulated), ADDRESS_MASK, reference.describe
        )

    def wrong_value(self) -> str | None:
        """Of a complete run. Where some stores to a byte are undefined, the others show if the code makes as many."""
        for each in self._memories:
            nir, code = each.nir, each.code
            if not len(strays := code.keys[~np.isin(code.keys, nir.keys)]):
                continue
            for key in each.compared(strays)[:1].tolist():
                return f"the code stores {key & 0xFF:#04x} {each.by_code(key)}; the NIR does not"
            lacking = each.compared(nir.keys[~nir.is_undefined & ~np.isin(nir.keys, code.keys)], where_defined=False)
            for key in lacking[nir.count(lacking) == code.count(lacking)][:1].tolist():
                return f"{each.by_nir(key)}, and the code something else"
        return None

    def wrong_first_value(self) -> str | None:
        """If the NIR's run did not end, the code may have got further. Only its first store to a byte counts then."""
        for each in self._memories:
            firsts = each.code.keys[np.sort(np.unique(each.code.keys >> 8, return_index=True)[1])]
            strays = firsts[(each.nir.count(firsts) > 0) & ~np.isin(firsts, each.nir.keys)]
            for key in each.compared(strays)[:1].tolist():
                return f"the code stores {key & 0xFF:#04x} {each.by_code(key)}; the NIR does not"
        return None

    def omitted(self, *, in_any_order: bool) -> str | None:
        """A byte that the code leaves otherwise than the NIR, where the final memory does not show it.

        In the LDS that is right only if nothing loads it. The order is left open for frozen memory, and for a run that
        did not end.
        """
        for each in (self._shared, self._global)[: 1 + in_any_order]:
            final, got = each.nir.last_keys, each.code.keys if in_any_order else each.code.last_keys
            each = each if in_any_order else each._replace(combined=final[:0])
            for key in each.compared(final[~np.isin(final, got)])[:1].tolist():
                return f"{each.by_nir(key)}, which the code does not leave there"
        return None

    def miscounted(self) -> str | None:
        """A store of what is there already changes nothing in this run, but would with other data or other waves."""
        for each in self._memories:
            final = each.nir.last_keys
            repeats = final[each.code.count(final) > each.nir.count(final)]
            for key in each.compared(repeats, where_defined=False)[:1].tolist():
                return f"{each.by_nir(key)}, and the code stores there more often"
            fewer = each.compared(final[each.code.count(final) < each.nir.count(final)])
            for key in fewer[:: len(fewer) // _COUNTED + 1].tolist():  # one lane may store for all
                if each.code.executions(key) < each.nir.executions(key):
                    return f"{each.by_nir(key)}, and the code stores there less often"
        return None

    @property
    def _memories(self) -> Iterator[_Memory]:
        return (each for each in (self._global, self._shared) if each.code.stores)


def outside_scratch(emulated: Dispatch) -> list[Store]:
    return [each for each in emulated.memory.stores or [] if int(each.addresses[0]) not in SCRATCH]


def _joined(rows: list[Lanes]) -> Lanes:
    return np.concatenate([np.zeros(0, np.uint64), *rows])
