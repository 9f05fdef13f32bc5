"""Compares what the code and the NIR load.

A wrong address or lane mask often changes no result, as the value that is loaded may hardly matter. It is no proof of a
fault, since a compiler may load ahead, or drop a load. Loads are also merged, split and widened, so each need only
share a byte with one of the other side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import define, field
from numpy.typing import NDArray

from ...emulate.lane_sets import pack, unpack
from ...interpret.state import LaneAccess
from ...lang.lane_integers import Lanes
from ...launch.dispatch import CODE_ADDRESS, Dispatch
from ...launch.draw.fragments import FragmentDispatch
from ...launch.draw.stage import ATTRIBUTE_RING, RINGS
from ...launch.errors import Fault
from ...launch.memory import ADDRESS_MASK, OnLoad
from ...machine.memory_model import Space
from .races import SHARED_START, flat_addresses
from .trace import Trace

_Numbers = NDArray[np.int64]


class Spans(NamedTuple):
    """A row for each lane of each load. The LDS lies behind global memory."""

    starts: _Numbers
    ends: _Numbers
    loads: _Numbers  # the index of the load

    @staticmethod
    def of(starts: Sequence[_Numbers], lengths: Sequence[int]) -> "Spans":
        loads = np.repeat(np.arange(len(starts)), [len(each) for each in starts])
        every = np.concatenate([np.zeros(0, np.int64), *starts])
        return Spans(every, every + np.array(lengths, np.int64)[loads], loads)

    def apart_from(self, others: "Spans") -> NDArray[np.bool_]:
        order = others.starts.argsort()
        furthest = np.concatenate([[-1], np.maximum.accumulate(others.ends[order])])
        apart: NDArray[np.bool_] = furthest[others.starts[order].searchsorted(self.ends)] <= self.starts
        return apart


class NirLoads(NamedTuple):
    spans: Spans
    lines: Sequence[int]
    is_used: NDArray[np.bool_]  # by row: whether the value reaches a store or a branch

    @staticmethod
    def of(trace: Trace, dispatch: Dispatch) -> "NirLoads":
        """A texel's address may be undefined, and a lane that is discarded in the end may stop early."""
        loads, size = [each for each in trace.accesses if not each.is_store], trace.roles.shader.abi.wave_size
        loads = [each for each in loads if each.part.intrinsic.info.space is not Space.IMAGE]
        kept = pack(dispatch.results[0].survivors) if isinstance(dispatch, FragmentDispatch) else -1
        parts = [each.part for each in loads]
        spans = Spans.of([flat_addresses(each) for each in parts], [each.size * each.elements for each in parts])
        # One that comes in pieces, as at the end of a buffer, may be used only in part.
        live = [each.event.live if each.event and _is_whole(each.part) else 0 for each in loads]
        used = [unpack(mask & kept, size)[part.lanes] for mask, part in zip(live, parts, strict=True)]
        return NirLoads(spans, [each.intrinsic.line for each in parts], np.concatenate([[0], *used])[1:] != 0)


@define(eq=False)
class CodeLoads:
    """Records the loads of the emulator. With `stop_at` it faults at that one, to learn where it is."""

    stop_at: int | None = None
    _starts: list[_Numbers] = field(factory=list)
    _lengths: list[int] = field(factory=list)

    def watch(self, dispatch: Dispatch) -> None:
        dispatch.memory.on_load, dispatch.on_shared_load = self._recorder(0), self._recorder(SHARED_START)

    def missing(self, wanted: NirLoads, dispatch: Dispatch, *, is_prefix: bool = False) -> str | None:
        """Describes the first load whose value the NIR uses, and that the code does not make.

        A rule may show a value not to matter. So a load may be gone for all lanes, if no other has come in its place.
        If the NIR's run did not end, other loads say nothing: the code may have got further.
        """
        spans, own = wanted.spans, Spans.of(self._starts, self._lengths)
        is_missing, lines = spans.apart_from(own), np.array(wanted.lines, np.int64)[spans.loads]
        if is_missing.any() and (is_prefix or not _is_stray(own, spans, dispatch).any()):
            is_missing &= np.isin(lines, lines[~is_missing])
        for row in (is_missing & wanted.is_used).nonzero()[0][:1]:
            return f"line {lines[row]} loads {_describe(dispatch, int(spans.starts[row]))}, and the code does not"
        return None

    def stray(self, wanted: NirLoads, dispatch: Dispatch) -> tuple[int, str] | None:
        """The index of the first load from where the NIR loads nothing, and that place.

        A load of one address is let off: scalar loads are moved out of branches, and run even if no lane is active.
        So is all that helper lanes may load.
        """
        if isinstance(dispatch, FragmentDispatch):
            return None
        spans, is_scalar = Spans.of(self._starts, self._lengths), np.array([len(each) == 1 for each in self._starts])
        strays = _is_stray(spans, wanted.spans, dispatch) & ~is_scalar.astype(np.bool_)[spans.loads]
        for row in strays.nonzero()[0][:1]:
            return int(spans.loads[row]), _describe(dispatch, int(spans.starts[row]))
        return None

    def _recorder(self, start: int) -> OnLoad:
        def record(addresses: Lanes, length: int) -> None:
            if len(self._starts) == self.stop_at:
                raise Fault("it loads")
            self._starts.append(addresses.view(np.int64) & ADDRESS_MASK | start)
            self._lengths.append(length)

        return record


def _is_stray(spans: Spans, wanted: Spans, dispatch: Dispatch) -> NDArray[np.bool_]:
    """Texels and the driver's memory do not count, nor does the end of the LDS, where ACO spills."""
    strays = spans.apart_from(wanted) & (spans.starts < SHARED_START + dispatch.shader.shared_size)
    starts = [(dispatch.address_of(each), each.size) for each in dispatch.launch.resources if each.format]
    texels = [range(start, start + 2 * size + 256) for start, size in starts]  # with an FMASK
    for region in (*dispatch.driver_tables.regions, RINGS, range(CODE_ADDRESS, ATTRIBUTE_RING.stop), *texels):
        strays &= (spans.starts < region.start) | (spans.starts >= region.stop)
    return strays


def _is_whole(part: LaneAccess) -> bool:
    result = part.intrinsic.result
    return result is not None and 8 * part.size * part.elements == result.size * result.components


def _describe(dispatch: Dispatch, address: int) -> str:
    return dispatch.describe(address) if address < SHARED_START else f"byte {address - SHARED_START:#x} of LDS"
