"""Symbolic values byte by byte, as registers and memory hold them."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from ..differential.symbolic import Symbolic, SymbolicGraph


class Byte(NamedTuple):
    node: Symbolic
    position: int


class Unfollowed(Enum):
    CONCRETE = 0  # no input bears on it
    LOST = 1  # it has come through other lanes or the texture unit, and is yet to be found in the NIR


CONCRETE, LOST = Unfollowed
Piece = Byte | Unfollowed


def pieces_of(node: Symbolic | None, count: int) -> list[Piece]:
    """The lowest bytes."""
    if not node or not node.inputs:
        return [CONCRETE] * count
    return [Byte(node, at) if 8 * at < node.size else CONCRETE for at in range(count)]


def assembled(graph: SymbolicGraph, pieces: Sequence[Piece], value: int) -> Symbolic:
    """`value` has the bytes that are not followed."""
    whole, start = None, 0
    for end in range(1, len(pieces) + 1):
        if end < len(pieces) and _continues(pieces[end - 1], pieces[end]):
            continue
        first, size = pieces[start], 8 * (end - start)
        if isinstance(first, Byte):
            part = graph.bits(first.node, 8 * first.position, min(size, first.node.size))
        else:
            part = graph.constant(size, value >> 8 * start)
        part = graph.resized(part, size) if len(pieces) > 1 else part
        whole, start = graph.gate("concat", 8 * end, part, whole) if whole else part, end
    assert whole
    return whole


def _continues(low: Piece, high: Piece) -> bool:
    if isinstance(low, Byte) and isinstance(high, Byte):
        return low.node is high.node and low.position + 1 == high.position
    return low is high
