"""Coverage goals: the cases in which each instruction should be seen to matter.

A wrong opcode, register or constant often gives the right result on zeros, on small numbers, or away from where a
comparison turns. So each instruction has a few cases of its operands, and a case is covered once a lane meets it while
its result reaches a store or a branch.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from ...emulate.lane_sets import unpack
from ...lang.meanings import Settings
from ...nir.intrinsics import Effect
from ...nir.scalarize import VECTOR_OPCODES
from ...nir.shader import Alu, Block, If, Intrinsic
from .divisions import division_cases, division_operands
from .inputs import BUFFER_SIZE
from .roles import COMPARISONS
from .symbolic import Symbolic, SymbolicGraph, Valuation, cone
from .trace import Event

_COUNTED_ITERATIONS = 2


class Site(NamedTuple):
    """Where goals are: an instruction, or a branch in the first, the second or a later iteration of its loop."""

    node: Alu | Intrinsic | If
    kind: str
    iteration: int = 0
    again: int | None = None  # a side of the branch, for the lanes that have taken it before
    is_last_lane: bool = False  # the branch as the last lane of a wave sees it


class CoverageGoal(NamedTuple):
    site: Site
    case: int


def kind_of(node: object) -> str | None:
    if isinstance(node, If):
        return "branch"
    if isinstance(node, Intrinsic):
        if node.info.effect is Effect.DISCARD:
            return "discard" if node.sources else None
        return "access" if "descriptor" in node.info.sources else None
    if not isinstance(node, Alu) or node.opcode in VECTOR_OPCODES or node.opcode in ("mov", "inot"):
        return None
    if node.opcode == "bcsel":
        return "select"
    if node.opcode == "umul_high":
        return "division"
    if node.sources[0].value.size == 1:
        return "logic"
    if COMPARISONS.fullmatch(node.opcode):
        return "float order" if node.opcode[0] == "f" else "equality" if node.opcode in ("ieq", "ine") else "order"
    return "bit" if node.result.size == 1 else None


def site_of(event: Event, kind: str) -> Site:
    assert isinstance(event.node, Alu | Intrinsic | If)
    return Site(event.node, kind, min(event.iteration, _COUNTED_ITERATIONS) if kind == "branch" else 0)


def repeats(branches: Iterable[Event]) -> Iterator[tuple[Site, Event]]:
    """Each as the lanes see it that have taken one of its sides before. What that side adds up shows only then."""
    taken: dict[tuple[int, If, int], int] = defaultdict(int)
    for event in branches:
        node = event.node
        assert isinstance(node, If)
        for side, body in enumerate((node.otherwise, node.then)):
            if isinstance(body[0], Block) and body[0].instructions and not body[0].jump:
                if lanes := taken[event.wave, node, side] & event.mask:
                    yield Site(node, "branch", again=side), evolve(event, mask=lanes, live=event.live & lanes)
                taken[event.wave, node, side] |= event.lanes_taking(bool(side))


def last_lanes(branches: Iterable[Event], wave_size: int) -> Iterator[tuple[Site, Event]]:
    """Small counts leave the upper lanes idle, and then most steps of a scan or a shuffle move only zeros."""
    last = 1 << wave_size - 1
    for event in branches:
        assert isinstance(event.node, If)
        if event.mask & last:
            yield Site(event.node, "branch", is_last_lane=True), evolve(event, mask=last, live=event.live & last)


def within_wave(event: Event) -> Event:
    """Without its first and its last lane. A comparison that turns at another one splits the wave."""
    inner = event.live & event.live - 1 & ~(1 << event.live.bit_length() - 1)
    return evolve(event, live=inner) if inner and np.ptp(event.operand(0).value - event.operand(1).value) else event


def arguments(event: Event, kind: str) -> list[tuple[Event, int]]:
    """The values that its cases speak of, each as an event and a component."""
    node = event.node
    if kind in ("branch", "bit"):
        return [(event, 0)]
    if kind == "division":
        return division_operands(event)
    assert isinstance(node, Alu | Intrinsic)
    operands = [(each, source.swizzle[0]) for each, source in zip(event.sources, node.sources, strict=True)]
    if kind == "access" and isinstance(node, Intrinsic):
        return [operands[list(node.info.sources).index("offset")]]
    return operands


def cases(graph: SymbolicGraph, kind: str, values: Sequence[Symbolic]) -> list[Symbolic]:
    op, (a, *others) = graph.apply, values

    def both(first: Symbolic, *rest: Symbolic) -> Symbolic:
        return op("iand", first, both(*rest)) if rest else first

    if kind == "access":
        return [op("ult", a, BUFFER_SIZE)]
    if not others:
        return [op("inot", a), a]
    b = others[0]
    match kind:
        case "division":
            return division_cases(graph, a, b)
        case "logic":
            return [both(x, y) for x in (a, op("inot", a)) for y in (b, op("inot", b))]
        case "select":
            return [both(each, op("ine", *others)) for each in (a, op("inot", a))]
        case "float order":
            return [op("flt", a, b), op("flt", b, a), op("feq", a, b)]
    gap, unlike, half = op("isub", a, b), op("ixor", a, b), 1 << a.size // 2
    near = [op("ieq", gap, each) for each in (0, 1, -1)]
    if kind == "equality":
        return [*near, both(op("ine", a, b), op("ieq", op("iand", unlike, half - 1), 0))]
    far = [both(op("ult", x, y), op("uge", op("isub", y, x), 2)) for x, y in ((a, b), (b, a))]
    return [*near, *far, op("ilt", unlike, 0)]


def cases_met(
    settings: Settings, events: Mapping[Site, Sequence[Event]], wave_size: int
) -> Iterator[tuple[Site, list[bool]]]:
    """For each case of each site, whether a live lane of these events meets it."""
    groups = defaultdict(list)
    for site, some in events.items():
        groups[site.kind, tuple(each.size for each, _ in arguments(some[0], site.kind))].append(site)
    for (kind, sizes), sites in groups.items():
        graph, every = SymbolicGraph(settings), [each for site in sites for each in events[site]]
        conditions = cases(graph, kind, [graph.input(size, 0) for size in sizes])
        rows = zip(*([one.vector[at].value for one, at in arguments(each, kind)] for each in every), strict=True)
        values = Valuation(dict(zip(graph.inputs, map(np.concatenate, rows), strict=True)), cone(conditions, -1))
        live = np.concatenate([unpack(each.live, wave_size) for each in every])
        starts = np.cumsum([0, *(len(events[site]) * wave_size for site in sites[:-1])])
        met = np.logical_or.reduceat(np.array([values[each] & live for each in conditions]) != 0, starts, axis=1)
        yield from zip(sites, met.T.tolist(), strict=True)
