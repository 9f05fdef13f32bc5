"""From a subgroup intrinsic to machine instructions."""

from collections.abc import Callable

from ....machine.locations import Const, File, Part
from ....nir.shader import Intrinsic
from ....translate.nodes import Subgroup
from ..emission import Emitter
from . import patterns, permutations, reductions, votes
from .lanes import Lanes, Value, is_vector, number

_QUAD_SWAPS = {"quad_swap_horizontal": 1, "quad_swap_vertical": 2, "quad_swap_diagonal": 3}


def lower_subgroup(emitter: Emitter, node: Subgroup) -> None:
    lanes, intrinsic = Lanes(emitter, node), node.intrinsic
    assert intrinsic.result is not None
    if intrinsic.name in _WHOLE:
        lanes.deliver(node.targets[0], _WHOLE[intrinsic.name](lanes, intrinsic))
        return
    lower = _COMPONENTWISE[intrinsic.name]
    for component in range(intrinsic.result.components):
        value = lanes.operand(0, component)
        if intrinsic.result.size == 1:
            integer = lower(lanes, intrinsic, lanes.as_integer(value), component)
            lanes.deliver(node.targets[component], lanes.as_boolean(integer))
        else:
            lanes.deliver(node.targets[component], lower(lanes, intrinsic, value, component))


def _is_settled(lanes: Lanes, value: Value) -> bool:
    """Whether all active lanes have the same value, so that moving it between them changes nothing."""
    return not is_vector(value) or lanes.is_uniform(0)


def _cluster(lanes: Lanes, intrinsic: Intrinsic) -> int:
    return min(intrinsic.number("cluster_size") or lanes.count, lanes.count)


def _combined(lanes: Lanes, intrinsic: Intrinsic, value: Value) -> Value:
    """A uniform value goes to SGPRs if that spares it the trip through all lanes."""
    is_spared = lanes.is_uniform(0) and intrinsic.reduction in reductions.WITH_SHORTCUT
    return lanes.uniform(value) if is_spared else value


def _reduce(lanes: Lanes, intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    value = _combined(lanes, intrinsic, value)
    return reductions.reduce(lanes, intrinsic.reduction, value, _cluster(lanes, intrinsic))


def _scan(lanes: Lanes, intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    value = _combined(lanes, intrinsic, value)
    return reductions.scan(lanes, intrinsic.reduction, value, inclusive=intrinsic.name == "inclusive_scan")


def _read_first(lanes: Lanes, _intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    return lanes.uniform(value)


def _shuffle(lanes: Lanes, intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    if _is_settled(lanes, value):
        return value
    index = lanes.operand(1)
    if intrinsic.name == "read_invocation" or not is_vector(index) or lanes.is_uniform(1):
        return permutations.broadcast(lanes, lanes.in_vgprs(value), index)
    return permutations.shuffle(lanes, lanes.in_vgprs(value), lanes.in_vgprs(index))


def _rotate(lanes: Lanes, intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    distance, cluster = lanes.operand(1), _cluster(lanes, intrinsic)
    if _is_settled(lanes, value) or cluster == 1:
        return value
    if isinstance(distance, Const):
        sources = patterns.rotation(lanes.count, cluster, distance.value)
        if (result := permutations.permute(lanes, value, sources)) is not None:
            return result
    return permutations.rotate_by_index(lanes, lanes.in_vgprs(value), distance, cluster)


def _quad_broadcast(lanes: Lanes, _intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    lane = lanes.operand(1)
    if _is_settled(lanes, value):
        return value
    if isinstance(lane, Const):
        return permutations.must_permute(lanes, value, patterns.quads(lanes.count, lane.value % 4 * 0x55))
    index = lanes.vector("v_bfi_b32", [number(3), lane, lanes.index()])
    return permutations.shuffle(lanes, lanes.in_vgprs(value), index, within_halves=True)


def _quad_swap(lanes: Lanes, intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    sources = patterns.pattern(lanes.count, _QUAD_SWAPS[intrinsic.name].__xor__)
    return value if _is_settled(lanes, value) else permutations.must_permute(lanes, value, sources)


def _swizzle(lanes: Lanes, intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    if _is_settled(lanes, value):
        return value
    sources = patterns.quads if intrinsic.name == "quad_swizzle_amd" else patterns.bitwise
    return permutations.must_permute(lanes, value, sources(lanes.count, intrinsic.number("swizzle_mask")))


def _row_shift(lanes: Lanes, intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    distance = intrinsic.number("base")
    if lanes.machine.has("dpp"):
        control = patterns.ROW_SHIFT_LEFT if distance > 0 else patterns.ROW_SHIFT_RIGHT
        return permutations.dpp_move(lanes, value, control + abs(distance))
    sources = patterns.row_shift(lanes.count, distance)
    inside = lanes.mask_of(lane for lane, source in enumerate(sources) if source is not None)
    return lanes.blend(inside, number(0, value.size), permutations.must_permute(lanes, value, sources))


def _permute_row(lanes: Lanes, _intrinsic: Intrinsic, value: Value, _component: int) -> Value:
    low, high = (lanes.uniform(lanes.operand(index)) for index in (1, 2))
    if lanes.machine.has("permlane16"):
        return permutations.permute_rows(lanes, "v_permlane16_b32", lanes.in_vgprs(value), low, high)
    own = lanes.index()
    position = lanes.select("iand", lanes.select("ishl", own, number(2)), number(63))
    selector = lanes.select("ushr", lanes.builder.collect(File.SGPR, [low, high]), position).part(0, 4)
    return permutations.shuffle(lanes, lanes.in_vgprs(value), lanes.vector("v_bfi_b32", [number(15), selector, own]))


def _write_invocation(lanes: Lanes, _intrinsic: Intrinsic, value: Value, component: int) -> Value:
    written, lane = lanes.operand(1, component), lanes.uniform(lanes.operand(2))
    if isinstance(lane, Const):
        return lanes.write_lane(lanes.in_vgprs(value), lane.value % lanes.count, lanes.uniform(written))
    return lanes.blend(votes.only_lane(lanes, lane), value, written)


def _ballot(lanes: Lanes, intrinsic: Intrinsic) -> Value:
    boolean = lanes.operand(0)
    mask = boolean if intrinsic.name == "ballot_relaxed" else votes.ballot(lanes, boolean)
    if lanes.targets[0].size <= mask.size:
        return mask
    return lanes.builder.collect(File.SGPR, [mask, number(0)])


def _of_boolean(vote: Callable[[Lanes, Value], Part]) -> Callable[[Lanes, Intrinsic], Value]:
    return lambda lanes, _: vote(lanes, lanes.operand(0))


_COMPONENTWISE: dict[str, Callable[[Lanes, Intrinsic, Value, int], Value]] = {
    "reduce": _reduce,
    "inclusive_scan": _scan,
    "exclusive_scan": _scan,
    "read_first_invocation": _read_first,
    "as_uniform": _read_first,
    "read_invocation": _shuffle,
    "shuffle": _shuffle,
    "rotate": _rotate,
    "quad_broadcast": _quad_broadcast,
    **dict.fromkeys(_QUAD_SWAPS, _quad_swap),
    "quad_swizzle_amd": _swizzle,
    "masked_swizzle_amd": _swizzle,
    "dpp16_shift_amd": _row_shift,
    "lane_permute_16_amd": _permute_row,
    "write_invocation_amd": _write_invocation,
}
_WHOLE: dict[str, Callable[[Lanes, Intrinsic], Value]] = {
    "ballot": _ballot,
    "ballot_relaxed": _ballot,
    "vote_any": _of_boolean(votes.vote_any),
    "vote_all": _of_boolean(votes.vote_all),
    "quad_vote_any": _of_boolean(votes.quad_vote_any),
    "quad_vote_all": _of_boolean(votes.quad_vote_all),
    "elect": lambda lanes, _: votes.only_lane(lanes, votes.first_invocation(lanes)),
    "first_invocation": lambda lanes, _: votes.first_invocation(lanes),
    "last_invocation": lambda lanes, _: votes.last_invocation(lanes),
    "mbcnt_amd": lambda lanes, _: lanes.count_below(lanes.operand(0), lanes.operand(1)),
}
