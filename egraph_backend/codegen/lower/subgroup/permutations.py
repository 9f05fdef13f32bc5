"""Moving values between lanes, by a fixed pattern or by an index in each lane."""

from ....machine.locations import Const, File, Part
from ....machine.machine import Machine
from ...ir.half_swaps import swap_halves_spec
from .lanes import Data, Lanes, number
from .patterns import Pattern, dpp_control, pattern, permlane_selectors, satisfies, swizzle_offset

_MOST_WRITELANES = 2  # lanes that are worth crossing the halves one by one


def dpp_move(lanes: Lanes, value: Data, control: int) -> Part:
    """A lane whose source is missing or inactive gets zero."""
    fields = {"dpp_ctrl": control, "row_mask": 0xF, "bank_mask": 0xF, "bound_ctrl": 1}
    return lanes.each_word(lanes.in_vgprs(value), lambda word: lanes.vector("v_mov_b32", [word], **fields))


def permute(lanes: Lanes, value: Data, sources: Pattern) -> Part | None:
    """None if it takes an index. Within halves, a lane whose source is inactive gets zero."""
    machine = lanes.machine
    value = lanes.in_vgprs(value)
    if satisfies(tuple(range(lanes.count)), sources):
        return value
    if (control := dpp_control(sources, machine)) is not None:
        return dpp_move(lanes, value, control)
    if _crossing(sources):
        is_swap = machine.has("permlane64") and satisfies(pattern(lanes.count, (32).__xor__), sources)
        return None if _permutes_whole_wave(machine) and not is_swap else _permute_across_halves(lanes, value, sources)
    for name in ("v_permlane16_b32", "v_permlanex16_b32") if machine.has("permlane16") else ():
        if (selectors := permlane_selectors(sources, across="x16" in name)) is not None:
            return permute_rows(lanes, name, value, number(selectors), number(selectors >> 32))
    if (offset := swizzle_offset(sources, machine)) is not None:
        return lanes.each_word(value, lambda word: lanes.vector("ds_swizzle_b32", [word], offset=offset))
    return None if machine.has("bpermute") else _permute_by_xors(lanes, value, sources)


def must_permute(lanes: Lanes, value: Data, sources: Pattern) -> Part:
    """For a pattern that every generation has a way for."""
    result = permute(lanes, value, sources)
    if result is None and _crossing(sources):  # GFX12, whose DPP stays within rows
        return _permute_across_halves(lanes, lanes.in_vgprs(value), sources)
    assert result is not None
    return result


def _crossing(sources: Pattern) -> dict[int, int]:
    return {lane: source for lane, source in enumerate(sources) if source is not None and (lane ^ source) & 32}


def permute_rows(lanes: Lanes, name: str, value: Part, low: Data, high: Data) -> Part:
    return lanes.each_word(value, lambda word: lanes.vector(name, [word, low, high], bound_ctrl=1))


def shuffle(lanes: Lanes, value: Part, index: Part, *, within_halves: bool = False) -> Part:
    """Each lane reads the lane that its `index` names, modulo the wave size."""
    if not lanes.machine.has("bpermute"):
        return lanes.each_word(value, lambda word: _pick_lane(lanes, word, index, 0, lanes.count))
    if _permutes_whole_wave(lanes.machine) or lanes.count == 32 or within_halves:
        return _backward_permute(lanes, value, index)
    # Here ds_bpermute stays within each half. What a lane needs of the other half must be in a lane of its own half,
    # which may be inactive.
    same_half = lanes.compare("v_cmp_gt_u32", [number(32), index])
    upper = lanes.select_once("inot", same_half.part(4, 4), file=File.SGPR)
    same_half = lanes.join([same_half.part(0, 4), upper], 8)
    near = _backward_permute(lanes, value, index)
    address = _address(lanes, index)
    with lanes.whole_wave():
        far = lanes.each_word(value, lambda word: lanes.vector("ds_bpermute_b32", [address, _swap_halves(lanes, word)]))
    return lanes.blend(same_half, far, near)


def _address(lanes: Lanes, index: Part) -> Part:
    return lanes.select_once("ishl", index, number(2))


def _backward_permute(lanes: Lanes, value: Part, index: Part, distance: int = 0) -> Part:
    address = _address(lanes, index)
    return lanes.each_word(value, lambda word: lanes.vector("ds_bpermute_b32", [address, word], offset=4 * distance))


def _permutes_whole_wave(machine: Machine) -> bool:
    return machine.has("bpermute") and not machine.has("bpermute_within_halves")


def rotate_by_index(lanes: Lanes, value: Part, distance: Data, cluster: int) -> Part:
    machine, own = lanes.machine, lanes.index()
    wraps_by_itself = machine.has("bpermute") and cluster == (64 if _permutes_whole_wave(machine) else 32)
    if wraps_by_itself and isinstance(distance, Const):
        return _backward_permute(lanes, value, own, distance.value % cluster)
    index = lanes.select("iadd", own, distance)
    if not wraps_by_itself:
        index = lanes.select_once("bitfield_select", number(cluster - 1), index, own)
    return shuffle(lanes, value, index, within_halves=cluster <= 32)


def _swap_halves(lanes: Lanes, value: Data) -> Part:
    return lanes.each_word(value, lambda word: lanes.vector(swap_halves_spec(lanes.machine), [word]))


def _permute_across_halves(lanes: Lanes, value: Part, sources: Pattern) -> Part:
    """For shifts and rotations, where a half never needs both of two lanes that are 32 apart."""
    crossing = _crossing(sources)
    folded = tuple(None if source is None else lane & 32 | source % 32 for lane, source in enumerate(sources))
    if not lanes.machine.has("bpermute") or len(crossing) <= _MOST_WRITELANES:
        staying = tuple(None if lane in crossing else source for lane, source in enumerate(sources))
        result = must_permute(lanes, value, staying)
        for lane, source in crossing.items():
            result = lanes.write_lane(result, lane, lanes.read_lane(value, number(source)))
        return result
    with lanes.whole_wave():
        gathered = _swap_halves(lanes, value)
        if len(crossing) < lanes.count:
            gathered = lanes.blend(lanes.mask_of(source ^ 32 for source in crossing.values()), value, gathered)
        return must_permute(lanes, gathered, folded)


def _permute_by_xors(lanes: Lanes, value: Part, sources: Pattern) -> Part:
    """GFX7: a swizzle for each value that lane XOR source has."""
    groups: dict[int, list[int]] = {}
    for lane, source in enumerate(sources):
        if source is not None:
            groups.setdefault(lane ^ source, []).append(lane)
    result = None
    for flip, members in groups.items():
        moved = must_permute(lanes, value, pattern(lanes.count, flip.__xor__))
        result = moved if result is None else lanes.blend(lanes.mask_of(members), result, moved)
    assert result is not None
    return result


def _pick_lane(lanes: Lanes, word: Data, index: Part, first: int, count: int) -> Part:
    """GFX7 has no ds_bpermute: it reads every lane, and picks by one bit of the index at a time."""
    if count == 1:
        return lanes.scalar("v_readlane_b32", [word, number(first)])
    half = count // 2
    low, high = (_pick_lane(lanes, word, index, start, half) for start in (first, first + half))
    bit = lanes.select_once("ibfe", index, number(half.bit_length() - 1), number(1))
    return lanes.vector("v_bfi_b32", [bit, high, low])  # not `select`, which would not reuse the moves from SGPRs


def broadcast(lanes: Lanes, value: Part, lane: Data) -> Part:
    lane = number(lane.value % lanes.count) if isinstance(lane, Const) else lanes.in_sgprs(lane)
    return lanes.read_lane(value, lane)
