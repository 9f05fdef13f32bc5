"""Two ways to reason about all paths through decoded code."""

import heapq
from collections.abc import Callable, Hashable, Iterator
from typing import Literal, TypeVar

from ...emulate.cfg import BasicBlock, Cfg, Decoded

State = TypeVar("State")
Trail = TypeVar("Trail", bound=Hashable)


def entry_states(
    cfg: Cfg,
    first: State,
    leave: Callable[[BasicBlock, State], Iterator[tuple[int, State]]],
    join: Callable[[State, State], State],
) -> dict[int, State]:
    """The state on entry to each block, at the fixed point. `leave` gives the state for each successor."""
    states, waiting = {0: first}, [0]
    while waiting:
        offset = heapq.heappop(waiting)
        for successor, state in leave(cfg.blocks[offset], states[offset]):
            merged = join(states[successor], state) if successor in states else state
            if successor not in states or merged != states[successor]:
                states[successor] = merged
                if successor not in waiting:
                    heapq.heappush(waiting, successor)
    return states


def search_back(
    cfg: Cfg, start: Decoded, trail: Trail, visit: Callable[[Decoded, Trail], Trail | Literal[True] | None]
) -> Decoded | None:
    """Walks every path that leads to `start`, backwards, and returns the first instruction that `visit` accepts.

    `visit` gives True to accept, None to give up on this path, or else what to carry on with.
    """
    waiting, seen = [(start, trail)], set()
    while waiting:
        later, trail = waiting.pop()
        for earlier in cfg.predecessors[later.offset]:
            verdict = visit(earlier, trail)
            if verdict is True:
                return earlier
            if verdict is not None and (earlier.offset, verdict) not in seen:
                seen.add((earlier.offset, verdict))
                waiting.append((earlier, verdict))
    return None
