"""Which fixed lane patterns the hardware has. A pattern gives each lane's source lane, or None if any will do."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from ....machine.machine import Machine

Pattern = tuple[int | None, ...]

ROW_SHIFT_LEFT, ROW_SHIFT_RIGHT, ROW_ROTATE_RIGHT = 0x100, 0x110, 0x120  # plus the distance
_WAVE_ROTATE_LEFT, _WAVE_ROTATE_RIGHT = 0x134, 0x13C
_ROW_MIRROR, _HALF_ROW_MIRROR = 0x140, 0x141
BROADCAST_15, BROADCAST_31 = 0x142, 0x143
_ROW_SHARE, _ROW_XOR = 0x150, 0x160  # plus the lane, or the mask

_SWIZZLE_QUADS, _SWIZZLE_ROTATE = 0x8000, 0xC000


def pattern(count: int, source: Callable[[int], int | None]) -> Pattern:
    return tuple(map(source, range(count)))


def rotation(count: int, cluster: int, distance: int) -> Pattern:
    return pattern(count, lambda lane: lane & -cluster | (lane + distance) % cluster)


def row_shift(count: int, distance: int) -> Pattern:
    """From the lane that is `distance` higher in the same row of 16."""
    return pattern(count, lambda lane: lane + distance if 0 <= lane % 16 + distance < 16 else None)


def quads(count: int, selectors: int) -> Pattern:
    return pattern(count, lambda lane: lane & ~3 | selectors >> 2 * (lane & 3) & 3)


def bitwise(count: int, mask: int) -> Pattern:
    """ds_swizzle's mask has five bits each to AND, OR and XOR the lane with, in each half of the wave."""
    return pattern(count, lambda lane: (lane & (mask & 31 | 32) | mask >> 5 & 31) ^ mask >> 10 & 31)


def satisfies(offered: Pattern, wanted: Pattern) -> bool:
    return all(source is None or source == found for source, found in zip(wanted, offered, strict=True))


@cache
def dpp_control(wanted: Pattern, machine: Machine) -> int | None:
    candidates = _dpp_candidates(wanted, machine) if machine.has("dpp") else ()
    return next((control for control, offered in candidates if satisfies(offered, wanted)), None)


@cache
def swizzle_offset(wanted: Pattern, machine: Machine) -> int | None:
    return next(
        (offset for offset, offered in _swizzle_candidates(wanted, machine) if satisfies(offered, wanted)), None
    )


def permlane_selectors(wanted: Pattern, *, across: bool) -> int | None:
    """Four bits for each lane of a row, which pick from the row itself or from its neighbour."""
    selectors = _selectors(wanted, 16)
    flip = 16 * across
    offered = pattern(len(wanted), lambda lane: (lane & ~15 ^ flip) | selectors[lane % 16])
    return sum(each << 4 * lane for lane, each in enumerate(selectors)) if satisfies(offered, wanted) else None


def _selectors(wanted: Pattern, group: int) -> Sequence[int]:
    """Where each lane of a group would read, if all groups were alike. The free ones copy another."""
    found = {lane % group: source % group for lane, source in enumerate(wanted) if source is not None}
    return [found.get(lane, next(iter(found.values()))) for lane in range(group)]


def _quad_selectors(wanted: Pattern) -> int:
    return sum(each << 2 * lane for lane, each in enumerate(_selectors(wanted, 4)))


def _example(wanted: Pattern) -> tuple[int, int]:
    return next((lane, source) for lane, source in enumerate(wanted) if source is not None)


def _dpp_candidates(wanted: Pattern, machine: Machine) -> Iterator[tuple[int, Pattern]]:
    count = len(wanted)
    lane, source = _example(wanted)
    yield _quad_selectors(wanted), quads(count, _quad_selectors(wanted))
    yield _ROW_MIRROR, pattern(count, (15).__xor__)
    yield _HALF_ROW_MIRROR, pattern(count, (7).__xor__)
    if distance := (lane - source) % 16:
        yield ROW_ROTATE_RIGHT + distance, rotation(count, 16, -distance)
    if machine.has("dpp_row_share"):
        yield _ROW_SHARE + source % 16, pattern(count, lambda each: each & ~15 | source % 16)
        yield _ROW_XOR + (lane ^ source) % 16, pattern(count, ((lane ^ source) % 16).__xor__)
    else:
        yield _WAVE_ROTATE_LEFT, rotation(count, count, 1)
        yield _WAVE_ROTATE_RIGHT, rotation(count, count, -1)
        yield BROADCAST_15, pattern(count, lambda each: (each & ~15) - 1 if each >= 16 else None)
        yield BROADCAST_31, pattern(count, lambda each: 31 if each >= 32 else None)


def _swizzle_candidates(wanted: Pattern, machine: Machine) -> Iterator[tuple[int, Pattern]]:
    count = len(wanted)
    lane, source = _example(wanted)
    yield _SWIZZLE_QUADS | _quad_selectors(wanted), quads(count, _quad_selectors(wanted))
    # A bit of the source either follows that bit of the lane, perhaps inverted, or is constant.
    following = 31
    for each, other in enumerate(wanted):
        following &= ~(each ^ other ^ lane ^ source) if other is not None else 31
    mask = following | (source ^ lane & following) % 32 << 10
    yield mask, bitwise(count, mask)
    for cluster in (32, 16, 8) if machine.has("swizzle_rotate") else ():
        distance = (source - lane) % cluster
        yield _SWIZZLE_ROTATE | distance << 5 | 32 - cluster, rotation(count, cluster, distance)
