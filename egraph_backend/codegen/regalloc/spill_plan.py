"""Chooses what to keep out of registers, and when.

A spilled bundle is in memory between blocks. Within a block, each of its registers is held from one use to the next
wherever there is room, nearest uses first.
"""

import heapq
from collections.abc import Mapping, Set
from functools import cached_property, reduce
from itertools import pairwise
from operator import or_

from attrs import define, field

from ...machine.instruction import Instruction
from ...machine.locations import File, Part, Source, Storage, Temp
from ...machine.specs import COPY, UNDEFINE
from ..ir.liveness import byte_mask, parts_read, parts_written, read_late, writes_exec
from .bundles import Bundle
from .live_matrix import Shape, pressure, shape_of
from .ranges import Ranges, block_weight
from .value_numbering import constant_of

_NEARBY = 24  # uses that are closer than this many points will probably share a reload
_DIGITS = 20  # of a signed count of registers


@define(eq=False)
class UsePoint:
    """One instruction's read or write of one register's worth of a bundle."""

    point: int
    writes: bool
    constant: int | None  # what is read or written, if that is known
    late: bool = False  # a read whose register is not free for the results
    held: bool = False  # it is still in a register from the use before
    stored: bool = False  # a write that must reach memory

    @property
    def reloads(self) -> bool:
        return not self.writes and not self.held


@define(eq=False, slots=False)
class Spillable:
    bundle: Bundle
    shape: Shape  # in whole registers
    uses: dict[int, list[UsePoint]] = field(factory=dict)  # by the offset of the register in the bundle

    @cached_property
    def live(self) -> dict[int, int]:
        """By the offset of each register, the set of the points at which it is live."""
        live: dict[int, int] = {}
        for mask, spans in self.shape.spans.items():
            points = reduce(or_, ((1 << end - start) - 1 << start for start, end in spans))
            for offset in range(0, mask.bit_length(), 4):
                if mask >> offset & 1:
                    live[offset] = live.get(offset, 0) | points
        return live

    @cached_property
    def idle(self) -> list[int]:
        """For each register, those of them at which it is not in use."""
        busy = {
            offset: sum({1 << point for use in uses for point in (use.point, use.point + use.late)})
            for offset, uses in self.uses.items()
        }
        return [points & ~busy.get(offset, 0) for offset, points in self.live.items()]

    def live_at(self, point: int, offset: int) -> bool:
        return bool(self.live.get(offset, 0) >> point & 1)


_Owners = Mapping[Temp, Spillable]  # the bundle of each temporary


class _FreeRegisters:
    """The number of free registers at each point, which may be negative.

    It is kept bit-sliced, as one set of points for each binary digit, so that a long range is as quick as a short one.
    """

    def __init__(self, free: list[int]) -> None:
        self._count = len(free)
        self._digits = [int("".join("01"[each >> at & 1] for each in reversed(free)), 2) for at in range(_DIGITS)]

    @property
    def over_limit(self) -> int:
        return self._digits[-1]

    def change(self, candidate: Spillable, step: int) -> None:
        """Adds 1 or -1 wherever the candidate is idle."""
        for carry in candidate.idle:
            for at, digit in enumerate(self._digits):
                self._digits[at] ^= carry
                carry &= digit if step > 0 else ~digit

    def free(self) -> list[int]:
        """0 where the pressure is over the limit."""
        rows = (f"{digit & ~self.over_limit:0{self._count}b}" for digit in reversed(self._digits))
        return [int("".join(column), 2) for column in zip(*rows, strict=True)][::-1]


def plan_spills(ranges: Ranges, bundles: list[Bundle], staying: Set[Temp], file: File, target: int) -> list[Spillable]:
    """The bundles to spill so that `target` registers are enough at each point, as far as spilling can do that."""
    candidates = [Spillable(bundle, shape_of(bundle, ranges).rounded()) for bundle in bundles]
    room = _FreeRegisters(
        [target - size // 4 for size in pressure((each.shape for each in candidates), ranges.point_count)]
    )
    movable = [each for each in candidates if staying.isdisjoint(each.bundle.members)]
    _find_uses(ranges, {temp: each for each in movable for temp in each.bundle.members})
    chosen = _choose(ranges, movable, room)
    spilled = [each for each in reversed(chosen) if not _unspill(each, room)]
    _hold_between_uses(ranges, spilled, file, room.free())
    for each in spilled:
        _decide_stores(ranges, each)
    return spilled


def is_internal(target: Storage, source: Source, home: _Owners, ranges: Ranges, point: int) -> bool:
    """Whether a copy stays in one place in one bundle. A constant may not be in memory, so it is copied even then."""
    if not (isinstance(target, Part) and isinstance(source, Part)):
        return False
    if target.temp not in home or home[target.temp] is not home.get(source.temp):
        return False
    members = home[target.temp].bundle.members
    if members[target.temp] + target.offset != members[source.temp] + source.offset:
        return False
    return all(_constant(ranges, source.temp, offset, point) is None for offset in _registers(source))


def _touched(instruction: Instruction, home: _Owners, ranges: Ranges, point: int) -> tuple[list[Part], list[Part]]:
    """The parts that an instruction reads and writes, but for the copies that need no code."""
    if instruction.spec is UNDEFINE:
        return [], []
    if instruction.spec is not COPY:
        return parts_read(instruction), parts_written(instruction)
    read, written = [], []
    for target, source in ranges.moves[instruction]:
        if not is_internal(target, source, home, ranges, point):
            read += [source] if isinstance(source, Part) else []
            written += [target] if isinstance(target, Part) else []
    return read, written


def _find_uses(ranges: Ranges, home: _Owners) -> None:
    for block in ranges.program.blocks:
        for point, instruction in enumerate(block.instructions, ranges.starts[block.index]):
            read, written = _touched(instruction, home, ranges, point)
            late = read_late(instruction)
            for part in read:
                for offset in _registers(part) if part.temp in home else ():
                    constant = _constant(ranges, part.temp, offset, point)
                    _add_use(home, part.temp, offset, UsePoint(point, False, constant, part in late))
            written = [part for part in written if part.temp in home]
            for part in written:
                for offset in _registers(part):
                    if part.file is File.VGPR and byte_mask(part) >> offset & 15 != 15:
                        _read_before_partial_write(ranges, home, part.temp, offset, point)
            for part in written:
                for offset in _registers(part):
                    constant = _constant(ranges, part.temp, offset, point + 1)
                    is_ssa = part.temp not in ranges.rewritten
                    _add_use(home, part.temp, offset, UsePoint(point + 1, True, constant if is_ssa else None))


def _read_before_partial_write(ranges: Ranges, home: _Owners, temp: Temp, offset: int, point: int) -> None:
    """Memory is written a register at a time, so a narrower write starts from what is there."""
    if home[temp].live_at(point, home[temp].bundle.members[temp] + offset):
        _add_use(home, temp, offset, UsePoint(point, False, _constant(ranges, temp, offset, point)))


def _registers(part: Part) -> range:
    return range(part.offset & ~3, part.offset + part.size, 4)


def _constant(ranges: Ranges, temp: Temp, offset: int, point: int) -> int | None:
    return constant_of(ranges.values.of(temp, point)[offset : offset + 4])


def _add_use(home: _Owners, temp: Temp, offset: int, use: UsePoint) -> None:
    uses = home[temp].uses.setdefault(home[temp].bundle.members[temp] + offset, [])
    if not uses or (uses[-1].point, uses[-1].writes) != (use.point, use.writes):
        uses.append(use)


def _cost(ranges: Ranges, candidate: Spillable) -> float:
    """The instructions that spilling it would add, by how often they run. A constant is cheaper than a load."""
    cost = 0.01
    for uses in candidate.uses.values():
        last = -_NEARBY
        for use in uses:
            block = ranges.block_at(use.point)
            shared = use.point - last < _NEARBY and last >= ranges.starts[block.index]
            if use.writes:
                cost += block_weight(block) if use.constant is None else 0
            elif not shared:
                cost += block_weight(block) * (1 if use.constant is None else 0.5)
            last = use.point
    return cost


def _choose(ranges: Ranges, candidates: list[Spillable], room: _FreeRegisters) -> list[Spillable]:
    """Takes the one that frees the most points of excess pressure for its cost, again and again."""

    def relief(candidate: Spillable) -> int:
        return sum((points & room.over_limit).bit_count() for points in candidate.idle)

    useful = [(each, gain, _cost(ranges, each)) for each in candidates if (gain := relief(each))]
    heap = [(-gain / cost, index) for index, (_, gain, cost) in enumerate(useful)]
    heapq.heapify(heap)
    chosen = []
    while heap and room.over_limit:
        index = heapq.heappop(heap)[1]
        candidate, _, cost = useful[index]
        score = -relief(candidate) / cost
        if score and heap and score > heap[0][0]:  # it only ever gets worse, so the others need no update
            heapq.heappush(heap, (score, index))
        elif score:
            chosen.append(candidate)
            room.change(candidate, 1)
    return chosen


def _unspill(candidate: Spillable, room: _FreeRegisters) -> bool:
    """Later choices may have made an earlier one needless."""
    room.change(candidate, -1)
    if not any(points & room.over_limit for points in candidate.live.values()):
        return True
    room.change(candidate, 1)
    return False


def _hold_between_uses(ranges: Ranges, spilled: list[Spillable], file: File, free: list[int]) -> None:
    # A VGPR is reloaded in the active lanes only, so what is held must not outlast them.
    stretch: list[int] = []
    for block in ranges.program.blocks:
        stretch.append(len(stretch))
        for instruction in block.instructions:
            stretch.append(len(stretch) if file is File.VGPR and writes_exec(instruction) else stretch[-1])
    gaps = [
        (before.point, after)
        for candidate in spilled
        for uses in candidate.uses.values()
        for before, after in pairwise(uses)
        if not after.writes and stretch[before.point] == stretch[after.point]
    ]
    gaps.sort(key=lambda gap: (gap[1].point - gap[0]) * (1 if gap[1].constant is None else 2))
    for start, use in gaps:
        between = free[start + 1 : use.point]
        if all(between):
            free[start + 1 : use.point] = [each - 1 for each in between]
            use.held = True


def _decide_stores(ranges: Ranges, candidate: Spillable) -> None:
    for offset, uses in candidate.uses.items():
        needed = False  # whether what the register holds is loaded later
        block_end = None
        for use in reversed(uses):
            end = ranges.starts[ranges.block_at(use.point).index + 1]
            if end != block_end:
                block_end, needed = end, candidate.live_at(end - 1, offset)
            if use.constant is not None:
                continue
            if use.writes:
                use.stored, needed = needed, False
            elif not use.held:
                needed = True
