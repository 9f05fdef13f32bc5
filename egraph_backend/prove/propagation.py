"""Simplifies a goal by what is given."""

from .simplifier import Simplifier


def conjuncts(graph: Simplifier, whole: int) -> list[int]:
    found: dict[int, None] = {}
    pending, seen = [whole], set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        op, _, args, _ = graph.gates[node]
        if op == "&":
            pending += reversed(args)
        elif op == "~" and graph.gates[args[0]].op == "|":
            pending += map(graph.negation, reversed(graph.gates[args[0]].args))
        elif graph.value(node) != 1:
            found[node] = None
    return list(found)


def propagated(graph: Simplifier, given: list[int], goal: int) -> tuple[list[int], int]:
    """Uses each fact to simplify the other facts and the goal. The fact itself stays, so nothing is lost."""
    used: list[int] = []
    while given:
        fact, *given = given
        *others, goal = graph.substitute([*used, *given, goal], _consequences(graph, fact))
        used, given = [*others[: len(used)], fact], conjuncts(graph, graph.all_of(others[len(used) :]))
    return conjuncts(graph, graph.all_of(used)), goal


def _consequences(graph: Simplifier, fact: int) -> dict[int, int]:
    """Nodes, and what the fact says that they equal."""
    test, truth = graph.truth_of(fact)
    negated = test != fact
    op, _, args, _ = graph.gates[test]
    found = {test: truth} if op != "const" else {}
    if op == "==" and not negated:
        for part, other in (args, args[::-1]):
            if graph.value(other) is not None or _is_extension(graph, other, part):
                return found | _overwritten(graph, part, other)
    if op == "<" and (bound := graph.value(args[not negated])) is not None:
        node, used = args[negated], max(bound - (not negated), 0).bit_length()
        if used < graph.size(node):
            zeros = graph.const(0, graph.size(node) - used)
            return found | {node: graph.joined([graph.bits(node, 0, used), zeros]) if used else zeros}
    return found


def _is_extension(graph: Simplifier, fill: int, part: int) -> bool:
    """Whether `part` is the upper bits of a value, and `fill` copies the bit below them."""
    gate, upper = graph.gates[fill], graph.gates[part]
    return (
        gate.op == "select"
        and upper.op == "slice"
        and upper.data > 0
        and gate.args[0] == graph.bits(upper.args[0], upper.data - 1, 1)
    )


def _overwritten(graph: Simplifier, part: int, value: int) -> dict[int, int]:
    op, size, args, low = graph.gates[part]
    if op != "slice":
        return {part: value}
    spans = ((0, low), (low + size, graph.size(args[0]) - low - size))
    below, above = ([graph.bits(args[0], *span)] if span[1] else [] for span in spans)
    return {args[0]: graph.joined([*below, value, *above])}
