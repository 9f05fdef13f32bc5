"""Live-range splitting, for a short range that no single register is free for."""

from bisect import bisect_right
from typing import NamedTuple

from ..ir.liveness import parts_written, writes_exec
from .bundles import Bundle
from .live_matrix import LiveMatrix, Shape, lowest, overlapping_starts
from .ranges import Ranges


class Split(NamedTuple):
    """At points[n] a value moves from starts[n] to starts[n + 1]. It needs both there."""

    points: list[int]
    starts: list[int]

    def read_at(self, point: int) -> int:
        return self.starts[bisect_right(self.points, point)]


def find_split(bundle: Bundle, shape: Shape, allowed: int, matrix: LiveMatrix, ranges: Ranges) -> Split | None:
    """Stays in each register for as long as it can, which takes the fewest moves."""
    if not _may_move(bundle, shape, ranges):
        return None
    mask = (1 << bundle.width) - 1
    split = Split([], [])
    since = shape.start
    candidates = free_before = allowed
    for point in range(shape.start, shape.end):
        free = allowed & ~overlapping_starts(matrix.at[point], mask)
        if not candidates & free:
            if point - 1 <= since and split.points:
                return None
            since = point - 1
            split.points.append(since)
            split.starts.append(lowest(candidates))
            candidates = free_before if point > shape.start else 0
        candidates &= free
        if not candidates:
            return None
        free_before = free
    split.starts.append(lowest(candidates))
    return split


def _may_move(bundle: Bundle, shape: Shape, ranges: Ranges) -> bool:
    """Within one block and under one exec mask, a plain move is all it takes."""
    whole = bundle.width % 4 == 0 and list(shape.spans) == [(1 << bundle.width) - 1]
    if not whole or any(temp.whole_wave or temp.size % 4 for temp in bundle.members):
        return False
    block = ranges.block_at(shape.start)
    first, end = ranges.starts[block.index : block.index + 2]
    inside = first < shape.start and shape.end < end
    code = block.instructions[shape.start - first - 1 : shape.end - first - 1] if inside else []
    written = (part for each in code for part in parts_written(each) if part.temp in bundle.members)
    return inside and not any(map(writes_exec, code)) and not any((part.offset | part.size) % 4 for part in written)
