"""The loads of a wave that no wait has covered yet. Their values are there at once, but may not be touched.

An export is the converse: it has read its registers at once, but they may not be written.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ..launch.errors import Fault
from .cfg import Decoded
from .counters import Queue
from .register_sets import SGPRS, first_name


class _Load(NamedTuple):
    decoded: Decoded
    lanes: int
    queue: Queue
    position: int  # how many the queue had taken, with this one


class LoadsInFlight:
    def __init__(self, *, lanes_are_independent: bool) -> None:
        self.registers = 0  # of all of them
        self.watched: Decoded | None = None  # a store that is kept track of too
        self._lanes_are_independent = lanes_are_independent
        self._loads: list[_Load] = []
        self._issued: Counter[Queue] = Counter()

    def issue(self, decoded: Decoded, lanes: int) -> None:
        for queue in decoded.queues:
            self._issued[queue] += 1
            if decoded.writes or decoded.holds or decoded is self.watched:
                self._loads.append(_Load(decoded, lanes, queue, self._issued[queue]))
        self.registers |= decoded.writes | decoded.holds

    @property
    def awaits_watched(self) -> bool:
        return any(load.decoded is self.watched for load in self._loads)

    def wait(self, limits: Mapping[str, int]) -> None:
        loads, self._loads, self.registers = self._loads, [], 0
        for load in loads:
            if not load.queue.has_finished(self._younger(load), limits):
                self._loads.append(load)
                self.registers |= load.decoded.writes | load.decoded.holds

    def check(self, decoded: Decoded, lanes: int) -> None:
        for load in reversed(self._loads):
            if held := decoded.writes & load.decoded.holds:
                offset, wait = load.decoded.offset, load.queue.wait_for(self._younger(load))
                raise Fault(f"the export at {offset:#x} may not have read {first_name(held)}; it needs {wait}")
            touched = decoded.conflicts(load.decoded.writes, load.queue)
            if lanes & load.lanes:
                touched |= decoded.races(load.decoded, load.queue)
            if touched and (lanes & load.lanes or touched & SGPRS or not self._lanes_are_independent):
                offset, wait = load.decoded.offset, load.queue.wait_for(self._younger(load))
                raise Fault(f"the load at {offset:#x} may not have written {first_name(touched)}; it needs {wait}")

    def _younger(self, load: _Load) -> int:
        return self._issued[load.queue] - load.position
