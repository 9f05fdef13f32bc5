"""Jump threading, block merging and block placement."""

from .cfg import CfgNode, predecessor_counts


def simplify_jumps(nodes: list[CfgNode]) -> list[CfgNode]:
    """Threads jumps through empty nodes, drops what cannot be reached, and joins nodes that always run together."""
    for node in reversed(nodes):
        node.next = _destination(node.next, None)
        node.taken = _destination(node.taken, node)
        if node.taken is node.next or _end_alike(node.taken, node.next):
            node.drop_branch()
    return _joined(_reachable(nodes))


def _end_alike(first: CfgNode | None, second: CfgNode | None) -> bool:
    """As the early exit does, and the end of a shader that has only a null export."""
    if not (first and second) or first.next or second.next or len(first.ops) != len(second.ops):
        return False
    pairs = ((ours.instruction, theirs.instruction) for ours, theirs in zip(first.ops, second.ops, strict=True))
    return all((a.spec, a.results, a.operands, a.fields) == (b.spec, b.results, b.operands, b.fields) for a, b in pairs)


def _destination(node: CfgNode | None, taken_from: CfgNode | None) -> CfgNode | None:
    """A branch that has just been taken would be taken again."""
    condition = taken_from.branch.name if taken_from and taken_from.branch else None
    seen = set()  # an endless loop may be empty
    while node and node.next and not node.ops and node not in seen:
        seen.add(node)
        if node.branch and node.branch.name != condition:
            break
        node = node.taken or node.next
    return node


def _reachable(nodes: list[CfgNode]) -> list[CfgNode]:
    found, pending = {nodes[0]}, [nodes[0]]
    while pending:
        new = [each for each in pending.pop().successors if each not in found]
        found.update(new)
        pending += new
    return [node for node in nodes if node in found]


def _joined(nodes: list[CfgNode]) -> list[CfgNode]:
    predecessors = predecessor_counts(nodes)
    kept = nodes[:1]
    for node in nodes[1:]:
        last = kept[-1]
        if last.next is node and not last.branch and predecessors[node] == 1:
            last.ops += node.ops
            last.next, last.branch, last.taken = node.next, node.branch, node.taken
        else:
            kept.append(node)
    return kept


def sink_exits(nodes: list[CfgNode]) -> list[CfgNode]:
    """A node that is branched over and then jumps ahead, such as the code before a `break`, goes where it jumps to."""
    position = {node: index for index, node in enumerate(nodes)}
    predecessors = predecessor_counts(nodes)
    moved: dict[CfgNode, CfgNode] = {}  # by the node that it now precedes
    for before, node, after in zip(nodes, nodes[1:], nodes[2:], strict=False):
        target = node.next
        if not target or node.branch or predecessors[node] > 1 or set(before.successors) != {node, after}:
            continue
        is_fallen_into = target in nodes[position[target] - 1].successors
        if position[target] > position[after] and target not in moved and not is_fallen_into:
            moved[target] = node
            node.loop_depth = target.loop_depth
    gone = set(moved.values())

    def chain(node: CfgNode) -> list[CfgNode]:
        return [*chain(moved[node]), node] if node in moved else [node]

    return [each for node in nodes if node not in gone for each in chain(node)]


def rotate_loops(nodes: list[CfgNode]) -> list[CfgNode]:
    """Puts what follows a loop's last exit before its header, so that the exit's branch also closes the loop.

    The jump that ran in each iteration then runs once, on the way in.
    """
    position = {node: index for index, node in enumerate(nodes)}
    latches: dict[int, list[int]] = {}
    for index, node in enumerate(nodes):
        for successor in node.successors:
            if position[successor] <= index:
                latches.setdefault(position[successor], []).append(index)
    order = list(nodes)
    for header, (latch, *others) in sorted(latches.items(), reverse=True):  # inner loops first
        if others or not header or nodes[latch].branch or latch + 1 == len(nodes):
            continue
        for last in reversed(range(header, latch)):
            node = order[last]
            leaves = set(node.successors) == {order[last + 1], order[latch + 1]}
            if leaves and node.loop_depth == nodes[header].loop_depth:
                rest = order[last + 1 : latch + 1]
                # Any other branch into the rest would become a second back edge.
                if set(rest).isdisjoint(each for before in order[header:last] for each in before.successors):
                    order[header : latch + 1] = rest + order[header : last + 1]
                break
    return order
