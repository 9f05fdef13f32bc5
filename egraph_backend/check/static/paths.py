"""Two ways to reason about all paths through decoded code."""

import heapq
from collections.abc import Callable, Hashable, Iterator
from typing import Literal, TypeVar

from ...emulate.cfg import Cfg, Decoded

State = TypeVar("State")
Key = TypeVar("Key", bound=Hashable)


def forward_dataflow(
    cfg: Cfg,
    first: State,
    transfer: Callable[[Decoded, State], State],
    join: Callable[[State, State], State],
    along_edge: Callable[[Decoded, bool, State], State] = lambda branch, taken, state: state,
) -> Iterator[tuple[Decoded, State]]:
    """Each instruction in order, with the state before it at the fixed point."""
    # A back edge waits for the next sweep: to follow each at once would be quadratic in the depth of loops.
    states, worklist = {0: first}, [(0, 0)]
    before: dict[int, State] = {}
    while worklist:
        sweep, offset = heapq.heappop(worklist)
        block, state = cfg.blocks[offset], states[offset]
        for each in block.code:
            before[each.offset], state = state, transfer(each, state)
        for successor, taken in ((block.taken, True), (block.falls_to, False)):
            if successor is None:
                continue
            arriving = along_edge(block.code[-1], taken, state)
            merged = join(states[successor], arriving) if successor in states else arriving
            if successor not in states or merged != states[successor]:
                states[successor] = merged
                if (visit := (sweep + (successor <= offset), successor)) not in worklist:
                    heapq.heappush(worklist, visit)
    return ((each, before[each.offset]) for each in cfg)


def search_back(
    cfg: Cfg, start: Decoded, state: Key, visit: Callable[[Decoded, Key], Key | Literal[True] | None]
) -> Decoded | None:
    """Walks every path that leads to `start`, backwards, and returns the first instruction that `visit` accepts.

    `visit` gives True to accept, None to give up on this path, or else the state to go on with.
    """
    worklist, seen = [(start, state)], set()
    while worklist:
        later, state = worklist.pop()
        for earlier in cfg.predecessors[later.offset]:
            verdict = visit(earlier, state)
            if verdict is True:
                return earlier
            if verdict is not None and (earlier.offset, verdict) not in seen:
                seen.add((earlier.offset, verdict))
                worklist.append((earlier, verdict))
    return None
