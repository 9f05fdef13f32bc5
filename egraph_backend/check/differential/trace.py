"""The dynamic dependence graph of one run of the interpreter, and the lanes in which each result mattered."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import define, field
from numpy.typing import NDArray

from ...emulate.lane_sets import pack
from ...interpret.state import Bits, LaneAccess, Mask, Vector, WaveState
from ...nir.intrinsics import Effect
from ...nir.shader import Alu, Block, Constant, If, Instruction, Intrinsic, Source, Undefined, Value
from .inputs import LoadKey
from .races import flat_addresses
from .roles import Roles

_LONGEST_ACCESS = 128  # bytes


@define(eq=False)
class Event:
    """One execution, by a wave, of an instruction, a branch or the copy of a phi's source."""

    node: Instruction | If | Source
    sources: Sequence["Event"]
    vector: Vector  # its result; for a branch, the condition
    mask: int  # the active lanes
    previous: "Event | None"  # what the other lanes still hold
    wave: int
    time: int
    iteration: int  # of the innermost loop
    result: Value | None = None  # which it defines
    accesses: Sequence["TracedAccess"] = ()
    live: int = 0  # the lanes in which it reaches a store or a branch
    uses: tuple[tuple["Event", int, int], ...] = ()  # that make it so: the user, which operand, and the lanes

    @property
    def size(self) -> int:
        """Of a component of its vector."""
        if isinstance(self.node, If | Source):
            return self.sources[0].size if isinstance(self.node, If) else self.node.value.size
        assert self.node.result
        return self.node.result.size

    @property
    def place(self) -> tuple[int, int]:
        """Its wave, and the lanes worth following."""
        return self.wave, self.live or self.mask

    def lanes_taking(self, side: bool) -> int:
        """Of a branch."""
        chosen = pack(self.vector[0].value)
        return self.mask & (chosen if side else ~chosen)

    def operand(self, position: int) -> Bits:
        assert isinstance(self.node, Alu | Intrinsic)
        return self.sources[position].vector[self.node.sources[position].swizzle[0]]


@define(eq=False)
class TracedAccess:
    part: LaneAccess
    order: int
    is_store: bool
    key: LoadKey | None  # if the inputs decide what it loads
    event: Event | None = None


class _Spans(NamedTuple):
    """A row for each lane of each access, by address."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    orders: NDArray[np.int64]
    is_store: NDArray[np.int64]
    positions: NDArray[np.int64]  # among the access's lanes


@define(eq=False, slots=False)
class Trace:
    roles: Roles
    is_frozen: bool = False  # no load finds what was stored
    events: list[Event] = field(factory=list)
    accesses: list[TracedAccess] = field(factory=list)
    entries: dict[Block, tuple[int, int, int]] = field(factory=dict)  # the first of each: time, wave and lanes
    visits: dict[int, list[tuple[Block, int]]] = field(factory=lambda: defaultdict(list))  # by wave, with the lanes
    shown_blocks: set[Block] = field(factory=set)  # those whose effects the run can show
    first_live: dict[Instruction, Event] = field(factory=dict)
    _latest: dict[int, dict[Value, Event]] = field(factory=lambda: defaultdict(dict))  # by wave
    _pending: dict[tuple[int, Intrinsic], list[TracedAccess]] = field(factory=dict)
    _iterations: Counter[tuple[int, object]] = field(factory=Counter)  # by wave and loop

    def add_access(self, wave: int, part: LaneAccess, key: LoadKey | None, *, is_store: bool) -> None:
        self.accesses.append(TracedAccess(part, len(self.accesses), is_store, key))
        self._pending.setdefault((wave, part.intrinsic), []).append(self.accesses[-1])

    def add_block(self, state: WaveState, block: Block, entering: Mask, faulty_line: int | None = None) -> None:
        """After its instructions have run, and before its copies to phis."""
        flow, wave, mask, events = self.roles.flow, state.wave.index, pack(entering), self.events
        self.entries.setdefault(block, (len(events), wave, mask))
        self.visits[wave].append((block, mask))
        latest, loop = self._latest[wave], flow.loop_of[block]
        if loop and block is loop.body[0]:
            self._iterations[wave, loop] += 1
        self._iterations.pop((wave, self.roles.loop_before.get(block)), None)
        iteration = max(self._iterations[wave, loop] - 1, 0)
        for each in block.instructions:
            result = each.result
            if isinstance(each, Constant | Undefined):
                if result not in latest:
                    latest[each.result] = Event(each, (), state.values[each.result], -1, None, wave, 0, 0)
                continue
            sources = [latest[source.value] for source in each.sources]
            event = Event(each, sources, (), mask, None, wave, len(events), iteration, result)
            events.append(event)
            if isinstance(each, Intrinsic):
                if each.line == faulty_line:
                    return
                if each.info.effect is Effect.EXPORT and state.live is not None:
                    event.mask &= pack(state.live)
                event.accesses = self._pending.pop((wave, each), ())
                for access in event.accesses:
                    access.event = event
            if result:
                event.vector, event.previous, latest[result] = state.values[result], latest.get(result), event

        def read(node: If | Source, source: Source, phi: Value | None) -> Event:
            given, previous = [latest[source.value]], latest.get(phi) if phi else None
            events.append(Event(node, given, state.read(source), mask, previous, wave, len(events), iteration, phi))
            return events[-1]

        mask = pack(state.active)  # without the lanes that were discarded
        if branch := flow.branches.get(block):
            read(branch, branch.condition, None)
        copies = self.roles.outline.phi_copies.get(block.label, ())
        latest |= {phi: read(source, source, phi) for phi, source in copies}

    def mark_live(self, *, is_prefix: bool) -> None:
        """Of a run that stopped early, nothing shows after its last store."""
        stores = [each.event.time for each in self.accesses if each.is_store and each.event]
        end = max(stores, default=-1) + 1 if is_prefix else len(self.events) + 1
        self.shown_blocks = {block for block, (start, *_) in self.entries.items() if start < end}
        for event in reversed(self.events[:end]):
            node, live = event.node, event.live
            if event.previous:
                event.previous.live |= live & ~event.mask
            if isinstance(node, If):
                live = event.mask
            elif isinstance(node, Intrinsic):
                live = _live_in_intrinsic(event, node)
            live = event.live = live & event.mask
            if live:
                if isinstance(node, Alu | Intrinsic):
                    self.first_live[node] = event
                for position, source in enumerate(event.sources):
                    if (lanes := live & ~source.live) and isinstance(node, Alu):
                        lanes &= _unmasked(event, position)
                    if lanes:
                        source.live |= lanes
                        source.uses += ((event, position, lanes),)

    def writer(self, address: int, before: TracedAccess) -> tuple[TracedAccess, int] | None:
        """What gave a byte its value: the last store, or else the first load. With the position of its lane."""
        spans = self._spans
        low, high = spans.starts.searchsorted((address - _LONGEST_ACCESS, address + 1))
        rows = low + ((spans.ends[low:high] > address) & (spans.orders[low:high] <= before.order)).nonzero()[0]
        rows = rows[spans.is_store[rows] == 0] if self.is_frozen else rows
        if not len(rows):
            return None
        stores = rows[spans.is_store[rows] != 0]
        row = stores[spans.orders[stores].argmax()] if len(stores) else rows[spans.orders[rows].argmin()]
        return self.accesses[spans.orders[row]], int(spans.positions[row])

    @cached_property
    def _spans(self) -> _Spans:
        counts = np.array([len(each.part.lanes) for each in self.accesses])
        starts = np.concatenate([flat_addresses(each.part) for each in self.accesses])
        facts = [(each.part.size * each.part.elements, each.order, each.is_store) for each in self.accesses]
        lengths, orders, is_store = np.repeat(facts, counts, axis=0).T
        positions = np.arange(len(starts)) - np.repeat(counts.cumsum() - counts, counts)
        by_address = starts.argsort(kind="stable")
        return _Spans(*(each[by_address] for each in (starts, starts + lengths, orders, is_store, positions)))


def _live_in_intrinsic(event: Event, intrinsic: Intrinsic) -> int:
    effect = intrinsic.info.effect
    if effect is Effect.STORE and event.accesses:
        poison = event.operand(list(intrinsic.info.sources).index("data")).poison
        return _lanes_in_range(event) & (-1 if poison is None else pack(poison == 0))
    if effect is Effect.LOAD and "descriptor" in intrinsic.info.sources and event.accesses:
        return _lanes_in_range(event) & event.live
    if effect in (Effect.EXPORT, Effect.DISCARD, Effect.MESSAGE):
        return -1
    if effect in (Effect.ATOMIC, Effect.APPEND):
        return -bool(event.accesses)
    return -bool(event.live) if effect in (Effect.PERMUTATION, Effect.SUBGROUP) else event.live


def _lanes_in_range(event: Event) -> int:
    lanes = event.accesses[0].part.lanes
    return -1 if len(lanes) == event.mask.bit_count() else sum(1 << each for each in lanes.tolist())


def _unmasked(event: Event, position: int) -> int:
    """The lanes in which the other operands let this one through."""
    alu = event.node
    assert isinstance(alu, Alu)
    if alu.opcode == "bcsel" and not position:
        return pack(event.operand(1).value != event.operand(2).value) if alu.result.components == 1 else -1
    if alu.opcode == "bcsel":
        chosen = pack(event.operand(0).value)
        return chosen if position == 1 else ~chosen
    if alu.opcode in ("iand", "imul", "umul_high"):
        return pack(event.operand(1 - position).value)
    if alu.opcode[1:] in ("min", "max"):
        return pack(event.operand(position).value == event.vector[0].value)
    if alu.opcode == "ior" and alu.result.size == 1:
        return ~pack(event.operand(1 - position).value)
    return -1
