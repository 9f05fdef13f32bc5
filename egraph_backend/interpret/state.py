"""What the interpreter knows about a running wave."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import define, field
from numpy.typing import NDArray

from ..lang.lane_floats import Floats
from ..lang.lane_integers import Lanes
from ..launch.dispatch import Dispatch, WaveLaunch
from ..launch.errors import Fault
from ..launch.memory import Indices, LocalMemory, Memory
from ..nir.shader import Block, Intrinsic, Source, Value

Mask = NDArray[np.bool_]
ZERO = np.uint64(0)


class Bits(NamedTuple):
    """One component of a value, in every lane. What inactive lanes hold means nothing."""

    value: Lanes
    poison: Lanes | None = None  # the undefined bits; None if there are none
    factors: "tuple[Bits, Bits] | None" = None  # of a product that a compiler may fuse into a sum
    error: Floats | None = None  # where a float is undefined by its rounding: how far off it can be

    @property
    def undefined(self) -> Lanes:
        return np.zeros_like(self.value) if self.poison is None else self.poison

    def poisoned(self, where: Mask, bits: int) -> "Bits":
        if not np.count_nonzero(where):
            return self
        return Bits(self.value, self.undefined | np.where(where, np.uint64(bits), ZERO), self.factors)

    def gather(self, lanes: Indices) -> "Bits":
        return Bits(self.value[lanes], None if self.poison is None else self.poison[lanes])


Vector = Sequence[Bits]


def ones(size: int) -> int:
    return (1 << size) - 1


def splat(value: int, count: int) -> Bits:
    return Bits(np.full(count, value, np.uint64))


def blend(mask: Mask, chosen: Bits, other: Bits) -> Bits:
    value = np.where(mask, chosen.value, other.value)
    if chosen.poison is None and other.poison is None:
        return Bits(value)
    errors = [np.inf if each.error is None else each.error for each in (chosen, other)]
    error = None if chosen.error is None and other.error is None else np.where(mask, errors[0], errors[1])
    return Bits(value, np.where(mask, chosen.undefined, other.undefined), None, error)


class LaneAccess(NamedTuple):
    """Consecutive elements at an address for each lane that takes part."""

    intrinsic: Intrinsic
    memory: Memory
    lanes: Indices
    addresses: Lanes
    size: int  # of an element, in bytes
    elements: int
    first: int = 0  # the offset of the first element in the intrinsic's value, in bytes


class Observer:
    """Is told what a run does. This one ignores it all."""

    def entered(self, state: "WaveState", block: Block) -> None: ...

    def leaving(self, state: "WaveState", block: Block) -> None: ...

    def discarded(self, state: "WaveState", block: Block) -> None:
        """In place of `leaving`, if no lane is left to go on."""

    def loading(self, wave: WaveLaunch, access: LaneAccess) -> Lanes | None:
        """May return bits that the load is to leave undefined, for each of its lanes."""
        return None

    def storing(self, wave: WaveLaunch, access: LaneAccess, values: Lanes) -> None: ...

    def passed_barrier(self, wave: WaveLaunch, *, of_workgroup: bool) -> None: ...


@define(eq=False)
class WaveState:
    dispatch: Dispatch
    wave: WaveLaunch
    shared: LocalMemory
    scratch: LocalMemory  # of lane 0, then of lane 1, and so on
    observer: Observer
    active: Mask
    lanes: Indices  # the active ones
    values: dict[Value, Vector] = field(factory=dict)
    returned: Bits | None = None
    line: int = 0  # of the instruction that is running
    # In a fragment shader: the lanes that are covered and not discarded, and those with the helpers that still run.
    live: Mask | None = None
    running: Mask | None = None
    runs_helpers: bool = False
    has_lost_helpers: bool = False  # it is not known where some of them are

    def activate(self, mask: Mask) -> None:
        self.active, self.lanes = mask, mask.nonzero()[0]

    def read(self, source: Source) -> Vector:
        vector = self.values[source.value]
        return [vector[index] for index in source.swizzle]

    def defined(self, bits: Bits, what: str) -> Lanes:
        if bits.poison is not None and np.count_nonzero(undefined := bits.poison[self.lanes]):
            lane = self.lanes[undefined.nonzero()[0][0]]
            raise Fault(f"{what} has undefined bits in lane {lane}")
        return bits.value

    def uniform(self, bits: Bits, what: str) -> int:
        values = self.defined(bits, what)[self.lanes]
        if np.count_nonzero(values != values[0]):
            raise Fault(f"{what} differs between the lanes")
        return int(values[0])
