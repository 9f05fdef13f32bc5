"""The NIR's side: finds what in a lane's path corresponds to something that the code does."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ...emulate.lane_sets import lane_set
from ...lang.lane_integers import Lanes
from ...machine.memory_model import Space
from ...nir.intrinsics import Effect
from ...nir.shader import Alu, Intrinsic
from ..differential.paths import LanePath
from ..differential.races import flat_addresses
from ..differential.symbolic import Symbolic
from ..differential.trace import Event, TracedAccess
from .pieces import Piece, pieces_of

_WORD = 0xFFFFFFFF
_TELLING = 256  # a smaller number in all lanes says little about where it comes from
_MOST_ALIKE = 12  # values with the same bits in this lane, that are looked at


class AccessedByte(NamedTuple):
    event: Event
    piece: Piece
    value: int


class _Word(NamedTuple):
    event: Event
    component: int
    shift: int


class Reference:
    def __init__(self, path: LanePath) -> None:
        self.path = path
        # By whether they are stored, and their address.
        self._bytes: dict[tuple[bool, int], list[AccessedByte]] = defaultdict(list)
        self._turns = Counter[tuple[bool, int, int]]()
        self._results: dict[int, list[_Word]] = defaultdict(list)  # by their bits
        self._adopted = set[_Word]()
        self._operands: dict[int, list[tuple[Event, Symbolic]]] = defaultdict(list)
        for event in path.events[: path.horizon]:
            if isinstance(event.node, Intrinsic):
                self._add_intrinsic(event, event.node)
            if isinstance(event.node, Alu | Intrinsic) and event.vector and event.size > 1:
                for component, bits in enumerate(event.vector):
                    for shift in range(0, event.size, 32):
                        self._results[int(bits.value[path.lane]) >> shift & _WORD].append(
                            _Word(event, component, shift)
                        )

    def accesses(self, address: int, *, is_store: bool) -> list[AccessedByte]:
        return self._bytes.get((is_store, address), [])

    def next_access(self, address: int, value: int, *, is_store: bool) -> AccessedByte | None:
        """Each in its turn, of those with this value if there are any. A float may have been rounded otherwise."""
        every = self.accesses(address, is_store=is_store)
        alike = [each for each in every if each.value == value] or every
        self._turns[is_store, address, value] += 1
        return alike[min(self._turns[is_store, address, value], len(alike)) - 1] if alike else None

    def operands(self, value: int) -> list[tuple[Event, Symbolic]]:
        """With this value, of exports and of the texture unit."""
        return self._operands.get(value, []) if value >= _TELLING else []

    def adopt(self, values: Lanes, mask: int) -> Symbolic | None:
        """A word that is the same in all these lanes. It picks up the thread where the code's cannot be followed."""
        path, size = self.path, self.path.trace.roles.shader.abi.wave_size
        values = np.broadcast_to(values, size)
        own, alike = int(values[path.lane]), self._results.get(int(values[path.lane]), [])
        if own < _TELLING and not np.ptp(values[lane_set(mask, size).indices]):
            alike = [each for each in alike if isinstance(each.event.node, Intrinsic) and not each.event.accesses]
        for each in sorted(alike, key=lambda each: (each in self._adopted, isinstance(each.event.node, Alu)))[
            :_MOST_ALIKE
        ]:
            lanes = lane_set(mask & each.event.mask, size).indices
            if (each.event.vector[each.component].value[lanes] >> each.shift & _WORD == values[lanes]).all():
                self._adopted.add(each)
                node = path.value(each.event, each.component)
                return path.graph.bits(node, each.shift, min(node.size, 32))
        return None

    def _add_intrinsic(self, event: Event, intrinsic: Intrinsic) -> None:
        path, info = self.path, intrinsic.info
        for access in event.accesses if info.space is not Space.IMAGE else ():
            if path.lane in access.part.lanes and (info.effect is Effect.STORE or not access.is_store):
                self._add_access(event, access)
        if info.effect is Effect.EXPORT or info.space is Space.IMAGE:
            for position, source in enumerate(intrinsic.sources):
                for node in (path.operand(event, position, each) for each in range(len(source.swizzle))):
                    self._operands[node.value].append((event, node))

    def _add_access(self, event: Event, access: TracedAccess) -> None:
        path, part = self.path, access.part
        if "format" in part.intrinsic.indices:
            return
        start = int(flat_addresses(part)[part.lanes.searchsorted(path.lane)])
        size = (event.sources[0] if access.is_store else event).size // 8
        for at in range(part.size * part.elements):
            component, position = divmod(part.first + at, size)
            node = path.operand(event, 0, component) if access.is_store else path.value(event, component)
            byte = AccessedByte(event, pieces_of(node, size)[position], node.value >> 8 * position & 0xFF)
            self._bytes[access.is_store, start + at].append(byte)
