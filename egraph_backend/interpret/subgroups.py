"""Operations across the lanes of a wave. What is read from an inactive or a missing lane is undefined.

Floats depend on the order of combination, so it is fixed, and is the compiler's. A reduction is a butterfly: lane i
with i^1, then i^2, i^4 and so on. A scan takes steps of 1, 2, 4 and 8 within each row of 16, then lane 15 of each even
row into the next row, then lane 31 into the upper half. Inactive lanes hold the identity.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..launch.errors import Fault
from ..launch.memory import Indices
from ..nir.shader import Intrinsic
from .arithmetic import Arithmetic
from .state import ZERO, Bits, Vector, WaveState, blend, ones, splat

_ONE = {16: 0x3C00, 32: 0x3F800000, 64: 0x3FF0000000000000}
_INFINITY = {16: 0x7C00, 32: 0x7F800000, 64: 0x7FF0000000000000}

Handler = Callable[[WaveState, Intrinsic, Arithmetic], Vector]


def _lane_ids(state: WaveState) -> Indices:
    return np.arange(len(state.active))


def _operand(state: WaveState, intrinsic: Intrinsic, position: int) -> Bits:
    return state.read(intrinsic.sources[position])[0]


def _uniform_operand(state: WaveState, intrinsic: Intrinsic, position: int) -> int:
    return state.uniform(_operand(state, intrinsic, position), f"operand {position + 1} of `{intrinsic.name}`")


def _cluster(state: WaveState, intrinsic: Intrinsic) -> int:
    return min(intrinsic.number("cluster_size") or len(state.active), len(state.active))


# Moving values between lanes


def _permute(state: WaveState, intrinsic: Intrinsic, sources: Indices) -> Vector:
    source, inside = intrinsic.sources[0], sources % len(state.active)
    missing = (sources != inside) | ~state.active[inside]
    return [each.gather(inside).poisoned(missing, ones(source.value.size)) for each in state.read(source)]


def _by_pattern(pattern: Callable[[WaveState, Intrinsic, Indices], Indices]) -> Handler:
    return lambda state, intrinsic, _: _permute(state, intrinsic, pattern(state, intrinsic, _lane_ids(state)))


def _shuffled(state: WaveState, intrinsic: Intrinsic, lane: Indices) -> Indices:
    index = _operand(state, intrinsic, 1)
    return np.where(index.undefined, -1, index.value.astype(np.intp))


def _broadcast(state: WaveState, intrinsic: Intrinsic, lane: Indices) -> Indices:
    return np.full_like(lane, _uniform_operand(state, intrinsic, 1))


def _rotated(state: WaveState, intrinsic: Intrinsic, lane: Indices) -> Indices:
    within = _cluster(state, intrinsic) - 1
    return lane & ~within | lane + _uniform_operand(state, intrinsic, 1) & within


def _quad_broadcast(state: WaveState, intrinsic: Intrinsic, lane: Indices) -> Indices:
    index = _shuffled(state, intrinsic, lane)
    return np.where(index & ~3, -1, lane & ~3 | index)


def _quad_swizzled(state: WaveState, intrinsic: Intrinsic, lane: Indices) -> Indices:
    return lane & ~3 | intrinsic.number("swizzle_mask") >> 2 * (lane & 3) & 3


def _mask_swizzled(state: WaveState, intrinsic: Intrinsic, lane: Indices) -> Indices:
    kept, forced, flipped = (intrinsic.number("swizzle_mask") >> shift & 31 for shift in (0, 5, 10))
    return (lane & (kept | 32) | forced) ^ flipped


def _row_permuted(state: WaveState, intrinsic: Intrinsic, lane: Indices) -> Indices:
    selectors = _uniform_operand(state, intrinsic, 1) | _uniform_operand(state, intrinsic, 2) << 32
    return np.array([each & ~15 | selectors >> 4 * (each & 15) & 15 for each in lane.tolist()])


def _shift_rows(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    lane = _lane_ids(state)
    sources = lane + intrinsic.number("base")
    zero = splat(0, len(lane))
    return [blend(sources >> 4 == lane >> 4, each, zero) for each in _permute(state, intrinsic, sources)]


def _write_invocation(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    lane, old = _uniform_operand(state, intrinsic, 2), state.read(intrinsic.sources[0])
    if lane >= len(state.active):
        raise Fault(f"there is no lane {lane}")
    new = state.read(intrinsic.sources[1])
    for each in new:
        if each.poison is None:
            state.uniform(each, "the written value")
    return [blend(_lane_ids(state) == lane, *pair) for pair in zip(new, old, strict=True)]


# Masks and votes


def _ballot(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    assert intrinsic.result
    boolean, count, kept = _operand(state, intrinsic, 0), len(state.active), ones(intrinsic.result.size)
    weights = np.uint64(1) << state.lanes.astype(np.uint64)
    value, poison = (int((each[state.lanes] * weights).sum()) for each in (boolean.value, boolean.undefined))
    if intrinsic.name == "ballot_relaxed":
        poison |= ones(count) ^ int(weights.sum())
    return [splat(value & kept, count).poisoned(state.active & bool(poison), poison & kept)]


def _inverse_ballot(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    mask, lane = _operand(state, intrinsic, 0), _lane_ids(state).astype(np.uint64)
    state.uniform(Bits(mask.value & ~mask.undefined), "the mask of `inverse_ballot`")
    return [Bits(mask.value >> lane & np.uint64(1)).poisoned(mask.undefined >> lane & 1 != 0, 1)]


def _count_below(state: WaveState, intrinsic: Intrinsic, _: Arithmetic) -> Vector:
    mask, addend = _operand(state, intrinsic, 0), _operand(state, intrinsic, 1)
    below = (np.uint64(1) << _lane_ids(state).astype(np.uint64)) - np.uint64(1)
    count = Bits(np.bitwise_count(mask.value & below) + addend.value & np.uint64(ones(32)))
    return [count.poisoned(mask.undefined & below | addend.undefined != ZERO, ones(32))]


def _vote(opcode: str, cluster: int | None, state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic) -> Vector:
    votes = _padded(state, opcode, 1, _operand(state, intrinsic, 0))
    return [_butterfly(arithmetic.operator(opcode, (1, 1)).apply, votes, cluster or len(state.active))]


# Reductions and scans


def _identity(opcode: str, size: int) -> int:
    sign = 1 << size - 1
    if opcode.startswith("f"):
        return {"fadd": sign, "fmul": _ONE[size], "fmin": _INFINITY[size], "fmax": sign | _INFINITY[size]}[opcode]
    return {"imul": 1, "iand": ones(size), "umin": ones(size), "imin": sign - 1, "imax": sign}.get(opcode, 0)


def _padded(state: WaveState, opcode: str, size: int, bits: Bits) -> Bits:
    return blend(state.active, bits, splat(_identity(opcode, size), len(state.active)))


def _butterfly(combine: Callable[..., Bits], total: Bits, cluster: int) -> Bits:
    lane = np.arange(len(total.value))
    for level in range(cluster.bit_length() - 1):
        total = combine(total.gather(lane ^ 1 << level), total)
    return total


def _prefixes(combine: Callable[..., Bits], total: Bits) -> Bits:
    lane = np.arange(len(total.value))
    steps = [(lane & 15 >= distance, lane - distance) for distance in (1, 2, 4, 8)]
    steps += [(lane & size != 0, (lane & -size) - 1) for size in (16, 32)]
    for receivers, sources in steps:
        total = blend(receivers, combine(total.gather(sources), total), total)
    return total


def _combine_lanes(state: WaveState, intrinsic: Intrinsic, arithmetic: Arithmetic) -> Vector:
    opcode, size, lane = intrinsic.operation, intrinsic.sources[0].value.size, _lane_ids(state)
    combine = arithmetic.operator(opcode, (size, size), frozenset()).apply
    totals = [_padded(state, opcode, size, each) for each in state.read(intrinsic.sources[0])]
    if intrinsic.name == "reduce":
        return [_butterfly(combine, each, _cluster(state, intrinsic)) for each in totals]
    if intrinsic.name == "exclusive_scan":
        totals = [blend(lane > 0, each.gather(lane - 1), splat(_identity(opcode, size), len(lane))) for each in totals]
    return [_prefixes(combine, each) for each in totals]


_read_first = _by_pattern(lambda state, _, lane: np.full_like(lane, state.lanes[0]))

SUBGROUP_HANDLERS: dict[str, Handler] = {
    "shuffle": _by_pattern(_shuffled),
    "read_invocation": _by_pattern(_broadcast),
    "read_first_invocation": _read_first,
    "as_uniform": _read_first,
    "rotate": _by_pattern(_rotated),
    "quad_broadcast": _by_pattern(_quad_broadcast),
    "quad_swap_horizontal": _by_pattern(lambda state, _, lane: lane ^ 1),
    "quad_swap_vertical": _by_pattern(lambda state, _, lane: lane ^ 2),
    "quad_swap_diagonal": _by_pattern(lambda state, _, lane: lane ^ 3),
    "quad_swizzle_amd": _by_pattern(_quad_swizzled),
    "masked_swizzle_amd": _by_pattern(_mask_swizzled),
    "lane_permute_16_amd": _by_pattern(_row_permuted),
    "dpp16_shift_amd": _shift_rows,
    "write_invocation_amd": _write_invocation,
    "ballot": _ballot,
    "ballot_relaxed": _ballot,
    "inverse_ballot": _inverse_ballot,
    "mbcnt_amd": _count_below,
    "elect": lambda state, *_: [Bits((_lane_ids(state) == state.lanes[0]).astype(np.uint64))],
    "first_invocation": lambda state, *_: [splat(state.lanes[0], len(state.active))],
    "last_invocation": lambda state, *_: [splat(state.lanes[-1], len(state.active))],
    "vote_any": partial(_vote, "ior", None),
    "vote_all": partial(_vote, "iand", None),
    "quad_vote_any": partial(_vote, "ior", 4),
    "quad_vote_all": partial(_vote, "iand", 4),
    **dict.fromkeys(("reduce", "inclusive_scan", "exclusive_scan"), _combine_lanes),
}
