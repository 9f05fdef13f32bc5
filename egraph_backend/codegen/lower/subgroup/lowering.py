"""From a subgroup intrinsic to machine instructions."""

from collections.abc import Callable

from ....machine.locations import Const, File
from ....translate.nodes import Subgroup
from ..emission import Emitter
from . import patterns, permutations, reductions, votes
from .lanes import Data, Lanes, is_vector, number

_QUAD_SWAPS = {"quad_swap_horizontal": 1, "quad_swap_vertical": 2, "quad_swap_diagonal": 3}


def lower_subgroup(emitter: Emitter, node: Subgroup) -> None:
    lanes, name, result = Lanes(emitter, node), node.intrinsic.name, node.intrinsic.result
    assert result is not None
    if name in _WHOLE:
        lanes.deliver(node.targets[0], _WHOLE[name](lanes))
        return
    for component in range(result.components):
        lanes.component, value = component, lanes.operand(0, component)
        value = lanes.as_integer(value) if result.size == 1 else value
        if name not in _MOVES:
            value = _COMPONENTWISE[name](lanes, value)
        elif is_vector(value) and not lanes.is_uniform(0):  # moving a uniform value between lanes changes nothing
            value = _MOVES[name](lanes, value)
        lanes.deliver(node.targets[component], lanes.as_boolean(value) if result.size == 1 else value)


def _cluster(lanes: Lanes) -> int:
    return min(lanes.intrinsic.number("cluster_size") or lanes.count, lanes.count)


def _combined(lanes: Lanes, value: Data) -> Data:
    """A uniform value goes to SGPRs if that spares it the trip through all lanes."""
    is_spared = lanes.is_uniform(0) and lanes.intrinsic.reduction in reductions.WITH_SHORTCUT
    return lanes.uniform(value) if is_spared else value


def _reduce(lanes: Lanes, value: Data) -> Data:
    value = _combined(lanes, value)
    return reductions.reduce(lanes, lanes.intrinsic.reduction, value, _cluster(lanes))


def _scan(lanes: Lanes, value: Data) -> Data:
    value = _combined(lanes, value)
    return reductions.scan(lanes, lanes.intrinsic.reduction, value, inclusive=lanes.intrinsic.name == "inclusive_scan")


def _shuffle(lanes: Lanes, value: Data) -> Data:
    index = lanes.operand(1)
    if lanes.intrinsic.name == "read_invocation" or not is_vector(index) or lanes.is_uniform(1):
        return permutations.broadcast(lanes, lanes.in_vgprs(value), index)
    return permutations.shuffle(lanes, lanes.in_vgprs(value), lanes.in_vgprs(index))


def _rotate(lanes: Lanes, value: Data) -> Data:
    distance, cluster = lanes.operand(1), _cluster(lanes)
    if cluster == 1:
        return value
    if isinstance(distance, Const):
        sources = patterns.rotation(lanes.count, cluster, distance.value)
        if (result := permutations.permute(lanes, value, sources)) is not None:
            return result
    return permutations.rotate_by_index(lanes, lanes.in_vgprs(value), distance, cluster)


def _quad_broadcast(lanes: Lanes, value: Data) -> Data:
    lane = lanes.operand(1)
    if isinstance(lane, Const):
        return permutations.must_permute(lanes, value, patterns.quads(lanes.count, lane.value % 4 * 0x55))
    index = lanes.select_once("bitfield_select", number(3), lane, lanes.index())
    return permutations.shuffle(lanes, lanes.in_vgprs(value), index, within_halves=True)


def _quad_swap(lanes: Lanes, value: Data) -> Data:
    sources = patterns.pattern(lanes.count, _QUAD_SWAPS[lanes.intrinsic.name].__xor__)
    return permutations.must_permute(lanes, value, sources)


def _swizzle(lanes: Lanes, value: Data) -> Data:
    sources = patterns.quads if lanes.intrinsic.name == "quad_swizzle_amd" else patterns.bitwise
    return permutations.must_permute(lanes, value, sources(lanes.count, lanes.intrinsic.number("swizzle_mask")))


def _row_shift(lanes: Lanes, value: Data) -> Data:
    distance = lanes.intrinsic.number("base")
    if lanes.machine.has("dpp"):
        control = patterns.ROW_SHIFT_LEFT if distance > 0 else patterns.ROW_SHIFT_RIGHT
        return permutations.dpp_move(lanes, value, control + abs(distance))
    sources = patterns.row_shift(lanes.count, distance)
    inside = lanes.mask_of(lane for lane, source in enumerate(sources) if source is not None)
    return lanes.blend(inside, number(0, value.size), permutations.must_permute(lanes, value, sources))


def _permute_row(lanes: Lanes, value: Data) -> Data:
    low, high = (lanes.uniform(lanes.operand(index)) for index in (1, 2))
    if lanes.machine.has("permlane16"):
        return permutations.permute_rows(lanes, "v_permlane16_b32", lanes.in_vgprs(value), low, high)
    own = lanes.index()
    position = lanes.select("iand", lanes.select("ishl", own, number(2)), number(63))
    selector = lanes.select("ushr", lanes.builder.collect(File.SGPR, [low, high]), position).part(0, 4)
    return permutations.shuffle(
        lanes, lanes.in_vgprs(value), lanes.select_once("bitfield_select", number(15), selector, own)
    )


def _write_invocation(lanes: Lanes, value: Data) -> Data:
    written, lane = lanes.operand(1, lanes.component), lanes.uniform(lanes.operand(2))
    if isinstance(lane, Const):
        return lanes.write_lane(lanes.in_vgprs(value), lane.value % lanes.count, lanes.uniform(written))
    return lanes.blend(votes.only_lane(lanes, lane), value, written)


def _ballot(lanes: Lanes) -> Data:
    boolean = lanes.operand(0)
    mask = boolean if lanes.intrinsic.name == "ballot_relaxed" else votes.ballot(lanes, boolean)
    if lanes.targets[0].size <= mask.size:
        return mask
    return lanes.builder.collect(File.SGPR, [mask, number(0)])


_MOVES: dict[str, Callable[[Lanes, Data], Data]] = {
    "read_invocation": _shuffle,
    "shuffle": _shuffle,
    "rotate": _rotate,
    "quad_broadcast": _quad_broadcast,
    **dict.fromkeys(_QUAD_SWAPS, _quad_swap),
    "quad_swizzle_amd": _swizzle,
    "masked_swizzle_amd": _swizzle,
}
_COMPONENTWISE: dict[str, Callable[[Lanes, Data], Data]] = {
    "reduce": _reduce,
    "inclusive_scan": _scan,
    "exclusive_scan": _scan,
    "read_first_invocation": Lanes.uniform,
    "as_uniform": Lanes.uniform,
    "dpp16_shift_amd": _row_shift,
    "lane_permute_16_amd": _permute_row,
    "write_invocation_amd": _write_invocation,
}
_WHOLE: dict[str, Callable[[Lanes], Data]] = {
    "ballot": _ballot,
    "ballot_relaxed": _ballot,
    "vote_any": lambda lanes: votes.vote(lanes, lanes.operand(0), of_all=False),
    "vote_all": lambda lanes: votes.vote(lanes, lanes.operand(0), of_all=True),
    "quad_vote_any": lambda lanes: votes.quad_vote_any(lanes, lanes.operand(0)),
    "quad_vote_all": lambda lanes: votes.quad_vote_all(lanes, lanes.operand(0)),
    "elect": lambda lanes: votes.only_lane(lanes, votes.first_invocation(lanes)),
    "first_invocation": votes.first_invocation,
    "last_invocation": votes.last_invocation,
    "mbcnt_amd": lambda lanes: lanes.count_below(lanes.operand(0), lanes.operand(1)),
}
