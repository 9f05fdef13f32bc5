"""Decides where each chosen node is computed: in which regions, and at which position there.

A node starts where the shader computes its value, or else at its first user. From there it may sink past later
loads, leave loops, and join its copies in sibling branches. Each saves time or instructions, and costs registers.
"""

from collections import defaultdict
from enum import Enum

from ...extract.choices.graph import Choice, ChoiceKind
from ...extract.chosen import Chosen
from ...machine.locations import Const
from ...translate.skeleton import Origin, Region, Skeleton
from ...translate.uses import Place
from .sinking import Position, Sinking

Placement = dict[Region, list[tuple[int, int]]]  # (position, class), operands first

# SCC holds one value at a time, so these are computed right before each user.
IN_SCC = (Place.SCC, Place.TEST_SCC)
_IN_SGPRS = (Place.SGPR, Place.MASK)


class Reach(Enum):
    """Which nodes may move away from where the shader has them."""

    ALL = "all"
    SCALARS = "scalars"
    NONE = "none"


def place(skeleton: Skeleton, chosen: Chosen, reach: Reach) -> Placement:
    needed_at: dict[int, list[Position]] = defaultdict(list)
    for use, region, position in skeleton.uses():
        needed_at[chosen.graph.roots[use]].append((region, position))
    origins: dict[int, list[Origin]] = defaultdict(list)
    for origin in skeleton.origins:
        origins[skeleton.graph.find(origin.term)].append(origin)
    ready, sinking = ready_positions(skeleton, chosen), Sinking(skeleton.body)
    used_at = defaultdict(list, {number: [*homes] for number, homes in needed_at.items()})  # the same, after sinking

    placement: Placement = defaultdict(list)
    for number in reversed(chosen.needed):
        value, held = chosen.graph.keys[number]
        choice, homes, users = chosen.choice(number), needed_at.pop(number), used_at.pop(number)
        if choice.kind is ChoiceKind.LEAF:
            leaf = skeleton.leaves[choice.which]
            assert all(leaf.region.dominates(region) for region, _ in homes), "a value is used where it is not defined"
            continue
        children, final = chosen.children(number), users
        if held not in IN_SCC:
            is_copy = any(form.source == value for form in choice.operands)
            if isinstance(value, int) and not is_copy:
                homes = _at_origins(homes, origins.get(value, []), ready[number])
            if _is_work(choice) and (reach is Reach.ALL or (reach is Reach.SCALARS and held in _IN_SGPRS)):
                is_cheap = all(variant.spec.cycles <= 1 for variant, _ in choice.priced)
                homes = [_out_of_loops(home, ready[number]) for home in ([_above(homes)] if is_cheap else homes)]
            final = homes = _outermost(homes)
            if reach is Reach.ALL and held is not Place.SGPR and sinking.may_sink(homes, ready[number]):
                freed = sum(chosen.graph.keys[each][1] is Place.VGPR for each in set(children)) - (held is Place.VGPR)
                final = [sinking.sunk(home, users, freed) for home in homes]
            for region, position in final:
                placement[region].append((position, number))
        for child in children:
            needed_at[child] += homes
            used_at[child] += final
    for nodes in placement.values():
        nodes.reverse()
        nodes.sort(key=lambda node: node[0])
    return placement


def ready_positions(skeleton: Skeleton, chosen: Chosen) -> dict[int, int]:
    """For each class, the position of its latest leaf."""
    ready: dict[int, int] = {}
    for number in chosen.needed:
        choice = chosen.choice(number)
        if choice.kind is ChoiceKind.LEAF:
            ready[number] = skeleton.leaves[choice.which].position
        else:
            ready[number] = max([ready[child] for child in chosen.children(number)], default=0)
    return ready


def _is_work(choice: Choice) -> bool:
    """Pieces are joined for free, but a constant among them takes a move."""
    has_constant = choice.kind is ChoiceKind.JOIN and any(isinstance(form.source, Const) for form in choice.operands)
    return bool(choice.priced) or has_constant


def _at_origins(homes: list[Position], origins: list[Origin], ready: int) -> list[Position]:
    moved = []
    for region, position in homes:
        earlier = (each for each in origins if ready < each.position <= position and each.region.dominates(region))
        origin = next(earlier, None)
        moved.append((origin.region, origin.position) if origin else (region, position))
    return moved


def _above(homes: list[Position]) -> Position:
    """The last place that dominates them all."""
    region, position = min(homes, key=lambda home: home[1])
    last = max(homes, key=lambda home: home[1])[0]
    while not region.dominates(last):
        assert region.outer
        position, region = region.outer.end, region.outer
    return region, position


def _out_of_loops(home: Position, ready: int) -> Position:
    region, position = home
    while region.preheader and ready < region.preheader.end:
        position, region = region.preheader.end, region.preheader
    return region, position


def _outermost(homes: list[Position]) -> list[Position]:
    """Those that no other one dominates."""
    if len(homes) == 1:
        return homes
    kept: list[Position] = []
    for home in sorted(homes, key=lambda home: home[1]):
        if not kept or not kept[-1][0].dominates(home[0]):
            kept.append(home)
    return kept
