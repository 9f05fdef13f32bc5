"""Checks, from the bytes and on every path, that nothing depends on a memory instruction before a wait covers it."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from attrs import define

from ...emulate.cfg import ARRIVALS, Decoded, decode_cfg, releases_vgprs
from ...emulate.counters import LARGEST_COUNT, Queue
from ...emulate.register_sets import VGPRS, first_name
from ...machine.locations import EXEC
from ...machine.machine import Machine
from ...machine.specs import Unit
from .findings import Finding, Kind
from .lane_groups import Group, empty_mask, mask_effect
from .paths import forward_dataflow


class _Operation(NamedTuple):
    """A memory instruction that may be unfinished."""

    offset: int
    queue: Queue
    is_active: bool | None  # its lanes are now: a loop can have it in flight for lanes that have left, and for the rest
    has_active_witness: bool | None = None  # this keeps the paths that skip a branch apart from those through it


class _Progress(NamedTuple):
    younger: int  # the fewest that its queue can have taken since
    lanes: Group
    witness: Group  # on the paths where it is unfinished


@define
class _State:
    unfinished: dict[_Operation, _Progress]
    masks: dict[int, Group]
    witness: Group  # some lanes, at least one. No wave takes a path on which they are in an empty mask


def check_waits(code: bytes, machine: Machine) -> list[Finding]:
    cfg = decode_cfg(code, machine)
    checker = _Checker(machine, {each.offset: each for each in cfg})
    first = _State({}, {EXEC: Group(within=1 << EXEC)}, Group(within=1 << EXEC))
    states = forward_dataflow(cfg, first, checker.after, _join, _along_edge)
    return [finding for each, state in states for finding in islice(checker.findings(each, state), 1)]


def _join(first: _State, second: _State) -> _State:
    masks = {mask: group.join(second.masks[mask]) for mask, group in first.masks.items() if mask in second.masks}
    unfinished = _merged([*first.unfinished.items(), *second.unfinished.items()])
    return _State(unfinished, masks, first.witness.join(second.witness))


def _merged(items: Iterable[tuple[_Operation, _Progress]]) -> dict[_Operation, _Progress]:
    merged: dict[_Operation, _Progress] = {}
    for operation, progress in items:
        key = _Operation(operation.offset, operation.queue, progress.lanes.bit(EXEC), progress.witness.bit(EXEC))
        if other := merged.get(key):
            lanes, witness = progress.lanes.join(other.lanes), progress.witness.join(other.witness)
            progress = _Progress(min(progress.younger, other.younger), lanes, witness)
        merged[key] = progress
    return merged


@define
class _Checker:
    machine: Machine
    code: dict[int, Decoded]

    def after(self, each: Decoded, state: _State) -> _State:
        unfinished, masks, witness = state.unfinished, state.masks, state.witness
        if limits := each.awaits:
            unfinished = {
                operation: progress
                for operation, progress in unfinished.items()
                if not operation.queue.has_finished(progress.younger, limits)
            }
        for queue in each.queues:
            unfinished = self._issued(each, queue, unfinished, masks[EXEC], witness)
        if effect := mask_effect(each, self.machine):
            masks, witness, follow = effect.on_masks(masks), effect.on(witness), cache(effect.on)
            unfinished = _merged(
                (operation, _Progress(younger, lanes if lanes == Group() else follow(lanes), follow(own_witness)))
                for operation, (younger, lanes, own_witness) in unfinished.items()
            )
        return _State(unfinished, masks, witness)

    def _issued(
        self, each: Decoded, queue: Queue, unfinished: dict[_Operation, _Progress], active: Group, witness: Group
    ) -> dict[_Operation, _Progress]:
        # Of the stores, only the latest matters: they finish in order.
        is_store = not each.writes and (_accesses_lds(each) or _is_scratch_store(each))
        items = [
            (operation, _Progress(min(younger + (operation.queue == queue), LARGEST_COUNT), *groups))
            for operation, (younger, *groups) in unfinished.items()
            if not (is_store and operation.queue == queue and not self.code[operation.offset].writes)
        ]
        if each.writes or each.holds or is_store:
            # An SGPR belongs to all lanes. From GFX11, so does a VGPR that is being loaded.
            by_lane = each.writes & VGPRS and not (self.machine.has("loads_lock_all_lanes") and queue.writes_in_order)
            items.append((_Operation(each.offset, queue, None), _Progress(0, active if by_lane else Group(), witness)))
        return _merged(items)

    def findings(self, each: Decoded, state: _State) -> Iterator[Finding]:
        for operation, progress in state.unfinished.items():
            earlier, needs = self.code[operation.offset], operation.queue.wait_for(progress.younger)
            if each.awaits and operation.queue.has_finished(progress.younger, each.awaits):
                continue
            touched = each.conflicts(earlier.writes, operation.queue)
            if operation.is_active is not False:
                touched |= each.races(earlier, operation.queue)
            elif not self.machine.has("loads_lock_all_lanes"):
                touched = 0
            if touched:
                cause = f"{each.spec.mnemonic} touches {first_name(touched)}, the result of {earlier}"
                yield Finding(Kind.LOAD_IN_FLIGHT, each.offset, f"{cause}; it needs {needs}")
            elif held := each.writes & earlier.holds:
                cause = f"{each.spec.mnemonic} overwrites {first_name(held)}, which {earlier} is yet to read"
                yield Finding(Kind.EXPORT_IN_FLIGHT, each.offset, f"{cause}; it needs {needs}")
            elif each.name in ARRIVALS and _accesses_lds(earlier):
                yield Finding(Kind.LDS_AT_BARRIER, each.offset, f"{each.name} follows {earlier}; it needs {needs}")
            elif releases_vgprs(each.instruction, self.machine) and _is_scratch_store(earlier):
                cause = f"releasing the VGPRs releases scratch memory too, after {earlier}; it needs {needs}"
                yield Finding(Kind.STORE_AT_DEALLOCATION, each.offset, cause)


def _along_edge(branch: Decoded, taken: bool, state: _State) -> _State:
    """An edge may show that a mask is empty. What was issued for lanes in it was then issued for none.

    Or it shows that some lanes are active, which makes them the witness."""
    not_empty = empty_mask(branch, taken=not taken)
    if not_empty in state.masks and (active := state.masks[not_empty]).bit(EXEC):
        unfinished = _merged((each, progress._replace(witness=active)) for each, progress in state.unfinished.items())
        return _State(unfinished, state.masks, active)
    if (mask := empty_mask(branch, taken=taken)) is None:
        return state
    unfinished = _merged(
        (
            each,
            _Progress(younger, lanes if lanes == Group() else lanes.knowing(mask, False), witness.knowing(mask, False)),
        )
        for each, (younger, lanes, witness) in state.unfinished.items()
        if not (lanes.bit(mask) or witness.bit(mask))
    )
    return _State(unfinished, state.masks, state.witness.knowing(mask, False))


def _accesses_lds(each: Decoded) -> bool:
    return each.spec.unit is Unit.LDS and {"cross_lane", "parameter"}.isdisjoint(each.spec.traits)


def _is_scratch_store(each: Decoded) -> bool:
    return each.name.startswith("scratch_store")
