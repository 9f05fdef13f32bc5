"""Lets the users of a load sink past the ifs that follow it, so that the loads in those start before it is awaited.

It is for code like `a = x < n ? load : 0; b = y < n ? load : 0`, which scheduling within a block cannot overlap.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ...machine.locations import File
from ...machine.memory_model import Space
from ...translate import nodes
from ...translate.skeleton import Body, Branch, Loop, Region

Position = tuple[Region, int]

_BATCH = 64  # bytes: so much is loaded before the users have their turn
_MOST_HELD = 8  # further VGPRs that the users of a batch may keep alive


class _Stop(NamedTuple):
    """A region in a row of them with only plain ifs between. The sizes are of all the loads since the row began."""

    region: Region
    before: int  # up to its start
    after: int


class Sinking:
    def __init__(self, body: Body) -> None:
        self._rows: dict[Region, tuple[list[_Stop], int]] = {}  # with the index in the row
        self._first_loads: dict[Region, int] = {}  # the position of the first load, by the row's first region
        self._held: Counter[tuple[Region, int]] = Counter()  # by row and batch
        self._note_rows(body)

    def may_sink(self, homes: list[Position], ready: int) -> bool:
        """Whether a node whose operands are there at `ready` may be waiting for a load."""
        rows = (self._rows[region][0] for region, _ in homes)
        return all(len(row) > 1 and self._first_loads.get(row[0].region, ready + 1) <= ready for row in rows)

    def sunk(self, origin: Position, users: list[Position], freed: int) -> Position:
        """Where to compute a node that may free so many VGPRs. If that is none, it may outlast its batch."""
        row, index = self._rows[origin[0]]
        first_use = min(position for region, position in users if origin[0].dominates(region))
        own, best = row[index], origin
        batch = max(own.before - 1, 0) // _BATCH
        for stop in row[index + 1 :]:
            if stop.region.start > first_use or (freed > 0 and stop.before > (batch + 1) * _BATCH):
                break
            if stop.after > own.after:
                best = stop.region, min(stop.region.end, first_use)
        if best is origin or freed <= 0:
            return best
        self._held[row[0].region, batch] += freed
        return best if self._held[row[0].region, batch] <= _MOST_HELD else origin

    def _note_rows(self, body: Body) -> list[tuple[int, int]]:
        """Returns the position and size of each load in the body."""
        loads: list[tuple[int, int]] = []
        row: list[_Stop] = []
        first = size = 0
        for node in body:
            if isinstance(node, Region):
                own = list(_vector_loads(node))
            else:
                inner = (node.then, node.otherwise) if isinstance(node, Branch) else ()
                own = [
                    load
                    for side in ((node.body,) if isinstance(node, Loop) else inner)
                    for load in self._note_rows(side)
                ]
            loads += own
            before, size = size, size + sum(each for _, each in own)
            if isinstance(node, Region):
                self._rows[node] = row, len(row)
                row.append(_Stop(node, before, size))
                if size:
                    self._first_loads[row[0].region] = loads[first][0]
            elif not isinstance(node, Branch) or node.has_jumps or node.discards:
                row, first, size = [], len(loads), 0
        return loads


def _vector_loads(region: Region) -> Iterable[tuple[int, int]]:
    for position, _, node, _ in region.steps:
        if not isinstance(node, nodes.Load | nodes.TypedLoad | nodes.Image) or node.access.space is Space.LDS:
            continue
        if node.target and node.target.file is File.VGPR:
            yield position, max(node.target.size, 4)
