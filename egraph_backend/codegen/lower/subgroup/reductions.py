"""Reductions and scans. Floats depend on the order of combination, which is the reference interpreter's.

A reduction is a butterfly: lane i with i^1, then i^2, i^4 and so on. An inclusive scan takes steps of 1, 2, 4 and 8
within each row of 16, then lane 15 of each even row into the next row, then lane 31 into the upper half. An exclusive
scan shifts by one lane first. Inactive lanes hold the identity.
"""

from ....machine.instruction import QUAD_IDENTITY
from ....machine.locations import Const, File, Part
from ....nir.intrinsics import IDEMPOTENT
from .folding import with_dpp
from .lanes import Data, Lanes, is_vector, number, words
from .patterns import BROADCAST_15, BROADCAST_31, ROW_SHIFT_RIGHT, Pattern, pattern, row_shift
from .permutations import dpp_move, must_permute
from .votes import first_invocation, only_lane

_INVERSES = {"iadd": "isub", "ixor": "ixor"}
WITH_SHORTCUT = (*IDEMPOTENT, *_INVERSES)  # for a uniform value
_ONE = {2: 0x3C00, 4: 0x3F800000, 8: 0x3FF0000000000000}
_INFINITY = {2: 0x7C00, 4: 0x7F800000, 8: 0x7FF0000000000000}
_ODD_ROWS, _UPPER_ROWS = 0xA, 0xC


def identity(operation: str, size: int) -> Const:
    sign = 1 << 8 * size - 1
    if operation.startswith("f"):
        floats = {"fadd": sign, "fmul": _ONE[size], "fmin": _INFINITY[size], "fmax": sign | _INFINITY[size]}
        return Const(floats[operation], size)
    return number({"imul": 1, "iand": -1, "umin": -1, "imin": sign - 1, "imax": sign}.get(operation, 0), size)


def reduce(lanes: Lanes, operation: str, value: Data, cluster: int) -> Data:
    if cluster == 1 or (not is_vector(value) and operation in IDEMPOTENT):
        return value
    if not is_vector(value) and operation in _INVERSES and cluster == lanes.count:
        if isinstance(lanes.active, Const):
            return _repeated(lanes, operation, value, lanes.in_sgprs(number(lanes.count)))
        return _repeated(lanes, operation, value, lanes.select("bit_count", lanes.active, file=File.SGPR))
    ends_on_scalars = cluster == 64 and not lanes.machine.has("dpp_across_rows") and _is_scalar(lanes, operation, value)
    with lanes.whole_wave() as active:
        total = _set_inactive(lanes, operation, value, active)
        for distance in (1, 2, 4, 8, 16, 32)[: cluster.bit_length() - 1 - ends_on_scalars]:
            total = lanes.select(operation, _sibling(lanes, total, distance, cluster), total)
    if ends_on_scalars:
        return lanes.select(operation, *(lanes.read_lane(total, number(last)) for last in (31, 63)), file=File.SGPR)
    return lanes.read_lane(total, number(lanes.count - 1)) if cluster == lanes.count else total


def _is_scalar(lanes: Lanes, operation: str, value: Data) -> bool:
    """Whether the scalar unit has the operation."""
    return value.size == 4 and (not operation.startswith("f") or "s_add_f32" in lanes.machine.specs)


def scan(lanes: Lanes, operation: str, value: Data, *, inclusive: bool) -> Data:
    if not is_vector(value) and operation in _INVERSES:
        return _repeated(lanes, operation, value, lanes.count_below(lanes.active, number(inclusive)))
    if not is_vector(value) and operation in IDEMPOTENT:
        if inclusive:
            return value
        return lanes.blend(only_lane(lanes, first_invocation(lanes)), value, identity(operation, value.size))
    if not inclusive and operation in _INVERSES:
        return lanes.select(_INVERSES[operation], scan(lanes, operation, value, inclusive=True), value)
    with lanes.whole_wave() as active:
        total = _set_inactive(lanes, operation, value, active)
        if not inclusive:
            shifted = must_permute(lanes, total, pattern(lanes.count, lambda lane: lane - 1 if lane else None))
            total = lanes.write_lane(shifted, 0, identity(operation, value.size))
        if not lanes.machine.has("dpp"):
            return _scan_by_swizzles(lanes, operation, total)
        return _scan_by_dpp(lanes, operation, total)


def _repeated(lanes: Lanes, operation: str, value: Data, count: Part) -> Part:
    """The sum or XOR of `count` times a uniform value."""
    if operation == "ixor":
        count = lanes.select("iand", count, number(1), file=count.file)
    if value.size == 8:
        count = lanes.builder.collect(count.file, [count, number(0)])
    count = count.part(0, value.size)
    return count if value == number(1, value.size) else lanes.select("imul", count, value, file=count.file)


def _set_inactive(lanes: Lanes, operation: str, value: Data, active: Part | None) -> Part:
    return lanes.in_vgprs(value) if active is None else lanes.blend(active, identity(operation, value.size), value)


def _sibling(lanes: Lanes, total: Part, distance: int, cluster: int) -> Part:
    """The total of the neighbouring group of `distance` lanes, from whichever of them is the cheapest to reach.

    When the whole wave is reduced, only the last lane's result counts.
    """
    if distance < 16:
        return must_permute(lanes, total, pattern(lanes.count, (2 * distance - 1).__xor__))
    if lanes.machine.has("dpp_across_rows") and cluster == lanes.count:
        return dpp_move(lanes, total, BROADCAST_15 if distance == 16 else BROADCAST_31)
    if distance == 16:
        return must_permute(lanes, total, pattern(lanes.count, lambda lane: lane & ~15 ^ 16))
    return lanes.read_lane(total, number(31))


def _last_of_block_before(count: int, size: int) -> Pattern:
    """For the lanes of every second block of `size` lanes."""
    return pattern(count, lambda lane: (lane & -size) - 1 if lane & size else None)


def _scan_by_dpp(lanes: Lanes, operation: str, total: Part) -> Part:
    for distance in (1, 2, 4, 8):
        total = _dpp_step(lanes, operation, total, total, ROW_SHIFT_RIGHT + distance, row_shift(lanes.count, -distance))
    odd_rows, upper_half = _last_of_block_before(lanes.count, 16), _last_of_block_before(lanes.count, 32)
    if lanes.machine.has("dpp_across_rows"):
        total = _dpp_step(lanes, operation, total, total, BROADCAST_15, odd_rows, _ODD_ROWS)
        return _dpp_step(lanes, operation, total, total, BROADCAST_31, upper_half, _UPPER_ROWS)
    total = _dpp_step(lanes, operation, must_permute(lanes, total, odd_rows), total, QUAD_IDENTITY, odd_rows, _ODD_ROWS)
    if lanes.count == 32:
        return total
    lower_total = lanes.in_vgprs(lanes.read_lane(total, number(31)))
    return _dpp_step(lanes, operation, lower_total, total, QUAD_IDENTITY, upper_half, _UPPER_ROWS)


def _dpp_step(
    lanes: Lanes, operation: str, source: Part, total: Part, control: int, receivers: Pattern, rows: int = 0xF
) -> Part:
    """Combines `source`, moved by DPP, into `total`. The lanes for which `receivers` has None keep their bits."""
    code = lanes.builder.block.instructions
    start = len(code)
    fields = {"dpp_ctrl": control, "row_mask": rows, "bank_mask": 0xF}
    placeholder = lanes.temp(total.size)
    result = lanes.select(operation, placeholder, total)
    folded = with_dpp(code[start], placeholder, source, fields, lanes.machine, old=total)
    is_single = len(code) == start + 1
    del code[start:]
    if folded and is_single and folded.results[0].target == result:
        return lanes.reuse_or_emit(folded, result)
    if operation.startswith("f"):  # the identity would not do: it may flush a denormal or replace a NaN
        moved = source if control == QUAD_IDENTITY else dpp_move(lanes, source, control)
        return _combine_where(lanes, operation, moved, total, receivers)
    neutral = identity(operation, total.size)
    if not neutral.value and rows == 0xF:
        return lanes.select(operation, dpp_move(lanes, source, control), total)
    pairs = zip(words(source), words(Const(neutral.value, max(4, neutral.size))), strict=True)
    pieces = [lanes.vector("v_mov_b32", [word, lanes.in_vgprs(old)], **fields) for word, old in pairs]
    return lanes.select(operation, lanes.join(pieces, total.size), total)


def _combine_where(lanes: Lanes, operation: str, moved: Part, total: Part, receivers: Pattern) -> Part:
    mask = lanes.mask_of(lane for lane, source in enumerate(receivers) if source is not None)
    return lanes.blend(mask, total, lanes.select(operation, moved, total))


def _scan_by_swizzles(lanes: Lanes, operation: str, total: Part) -> Part:
    """GFX7. Integers may be combined in any order, so they take the one that needs a single swizzle a step."""
    if operation.startswith("f"):
        steps = [row_shift(lanes.count, -distance) for distance in (1, 2, 4, 8)]
    else:
        steps = [_last_of_block_before(lanes.count, size) for size in (1, 2, 4, 8)]
    for sources in (*steps, _last_of_block_before(lanes.count, 16)):
        total = _combine_where(lanes, operation, must_permute(lanes, total, sources), total, sources)
    lower_total = lanes.read_lane(total, number(31))
    return _combine_where(lanes, operation, lower_total, total, _last_of_block_before(lanes.count, 32))
