"""Finding an order of a block that needs few VGPRs."""

from heapq import heappop, heappush

from .graph import SGPRS, VGPRS, Dag, DagNode, RegisterDef
from .pressure import Pressure


def lowest_pressure_order(graph: Dag, enough: int, sgpr_limit: int) -> Pressure:
    """The best of a few orders, the given one among them. It stops at one that needs `enough` bytes or fewer."""

    def cost(pressure: Pressure) -> tuple[int, int]:
        return max(pressure.peak(SGPRS), sgpr_limit), max(pressure.peak(VGPRS), enough)

    best = Pressure(graph, graph.nodes)
    for seed in (lambda graph: graph.nodes, _source_order):
        if cost(best) == (sgpr_limit, enough):
            break
        order = _raise_consumers(_sink_producers(_raise_consumers(seed(graph))))
        best = min(best, Pressure(graph, order), key=cost)
    return best


def _source_order(graph: Dag) -> list[DagNode]:
    """By the lines of the NIR, whose author may have had registers in mind. What has no line goes with its user."""
    lines = [0] * len(graph.nodes)
    for node in reversed(graph.nodes):
        own = max((line for each in node.instructions for line in each.lines), default=1 << 30)
        lines[node.index] = min([own, *(lines[each.index] for each in node.after)])
    return sorted(graph.nodes, key=lambda node: lines[node.index])


def _raise_consumers(order: list[DagNode]) -> list[DagNode]:
    """Keeps the order, but takes a node as soon as it frees as many registers as it writes."""
    position = {node: index for index, node in enumerate(order)}
    missing = {node: len(node.before) for node in order}
    remaining = {value: len(value.users) + value.live_out for node in order for value in node.uses}
    placed: dict[DagNode, None] = {}
    free: list[int] = []

    def offer(node: DagNode) -> None:
        if not missing[node] and node not in placed:
            freed = [value for value in node.uses if remaining[value] == 1]
            if freed and _covers(freed, node.defines):
                heappush(free, position[node])

    for index in range(len(order)):
        heappush(free, index)
        while free:
            node = order[heappop(free)]
            if node in placed:
                continue
            placed[node] = None
            for value in node.uses:
                remaining[value] -= 1
                if remaining[value] == 1:
                    for user in value.users:
                        offer(user)
            for successor in node.after:
                missing[successor] -= 1
                offer(successor)
    return list(placed)


def _sink_producers(order: list[DagNode]) -> list[DagNode]:
    """The same from the bottom: a node goes right above its first user if that keeps no more registers alive."""
    position = {node: index for index, node in enumerate(order)}
    missing = {node: len(node.after) for node in order}
    live: set[RegisterDef] = set()
    placed: dict[DagNode, None] = {}
    free: list[int] = []

    def offer(node: DagNode) -> None:
        if not missing[node] and node not in placed:
            revived = [value for value in node.uses if not (value.live_out or value in live)]
            if node.defines and _covers(node.defines, revived):
                heappush(free, -position[node])

    for index in reversed(range(len(order))):
        heappush(free, -index)
        while free:
            node = order[-heappop(free)]
            if node in placed:
                continue
            placed[node] = None
            for value in node.uses:
                if value not in live:
                    live.add(value)
                    for user in value.users:
                        offer(user)
            for predecessor in node.before:
                missing[predecessor] -= 1
                offer(predecessor)
    return list(reversed(placed))


def _covers(freed: list[RegisterDef], taken: list[RegisterDef]) -> bool:
    room = [0, 0]
    for value in freed:
        room[value.file] += value.size
    for value in taken:
        room[value.file] -= value.size
    return room[VGPRS] >= 0 and room[SGPRS] >= 0
