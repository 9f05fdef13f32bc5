"""Live ranges over numbered program points.

A block of n instructions has n + 1 points. An instruction reads at the point before it and writes at the one after.
An operand that a result must not overlap is live at both.
"""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from attrs import define, field

from ...machine.instruction import Instruction
from ...machine.locations import File, Part, Temp
from ...machine.specs import COPY, UNDEFINE
from ..ir.liveness import Live, analyze_liveness, byte_mask, parts_read, parts_written, read_late, whole_registers
from ..ir.program import Block, Program
from .editing import Pair, pairs_of
from .value_numbering import ValueNumbers

Segment = tuple[int, int, int]  # the first point, the one after the last, and the bytes that are live


class Affinity(NamedTuple):
    """It is worth `weight` that two parts have the same register."""

    first: Part
    second: Part
    weight: int


def block_weight(block: Block) -> int:
    """How often a block is taken to run."""
    return 1 << 3 * min(block.loop_depth, 5)


def bit_runs(mask: int) -> tuple[tuple[int, int], ...]:
    """The offset and length of each run of set bits."""
    found = []
    while mask:
        lowest = mask & -mask
        above = mask + lowest & ~mask
        found.append((lowest.bit_length() - 1, above.bit_length() - lowest.bit_length()))
        mask &= -above
    return tuple(found)


byte_runs = lru_cache(maxsize=4096)(bit_runs)  # the same few masks of bytes come up again and again


@define
class Ranges:
    program: Program
    starts: list[int]  # the first point of each block, then the number of points
    segments: dict[Temp, list[Segment]] = field(factory=dict)
    # Of each copy, the pieces that move something defined to where it is needed.
    moves: dict[Instruction, list[Pair]] = field(factory=dict)
    spares: dict[Instruction, dict[str, Temp]] = field(factory=dict)
    affinities: list[Affinity] = field(factory=list)
    # The divergent regions that write VGPRs in all lanes are numbered. These are, for each temporary, the regions that
    # write it so, and those in which it may hold a waiting lane's value, with the bytes.
    region_count: int = 0
    whole_wave_writes: dict[Temp, dict[int, int]] = field(factory=dict)
    inactive_live: dict[Temp, dict[int, int]] = field(factory=dict)
    rewritten: set[Temp] = field(factory=set)  # those with a byte that is not written exactly once
    values: ValueNumbers = field(init=False)

    @property
    def point_count(self) -> int:
        return self.starts[-1]

    def block_at(self, point: int) -> Block:
        return self.program.blocks[bisect_right(self.starts, point) - 1]


@define
class Clobbers:
    """The registers that instructions need beyond their operands and results."""

    wide: set[Instruction] = field(factory=set)  # they clobber the whole register of a narrow result
    # Given a copy and the pieces of it that are needed: the registers for its moves to work in, by purpose.
    spares: Callable[[Instruction, list[Pair]], dict[str, File]] = lambda copy, moves: {}


def build_ranges(program: Program, clobbers: Clobbers, everywhere: Collection[Temp] = ()) -> Ranges:
    """`everywhere` are temporaries that keep their register from the first point to the last."""
    starts = [0]
    for block in program.blocks:
        starts.append(starts[-1] + len(block.instructions) + 1)
    ranges = Ranges(program, starts)
    live_in, live_out = analyze_liveness(program)
    undefined = _analyze_writes(ranges, live_in[0])
    walk = _BackwardWalk(ranges, clobbers, undefined)
    for block in reversed(program.blocks):
        walk.through(block, live_out[block.index])
    walk.cross_boundary(0, {})
    for temp in everywhere:
        ranges.segments[temp] = [(0, ranges.point_count, byte_mask(temp.whole))]
    ranges.values = ValueNumbers(program, starts, live_in, ranges.rewritten, ranges.moves)
    _note_regions(ranges, live_in, live_out)
    return ranges


def _analyze_writes(ranges: Ranges, never_written: Live) -> Live:
    """Notes the temporaries that are written more than once, and returns the bytes that are only ever undefined."""
    written: Live = dict(never_written)
    again: Live = {}
    undefined: Live = {}
    for instruction in ranges.program.instructions():
        for part in parts_written(instruction):
            temp, mask = part.temp, byte_mask(part)
            seen = written.get(temp, 0)
            written[temp] = seen | mask
            if seen & mask or temp.whole_wave:
                again[temp] = again.get(temp, 0) | seen & mask
            if instruction.spec is UNDEFINE:
                undefined[temp] = undefined.get(temp, 0) | mask
    ranges.rewritten.update(again)
    return {temp: mask & ~again.get(temp, 0) for temp, mask in undefined.items()}


class _BackwardWalk:
    """Each live temporary has an open segment, which closes when its live bytes or its value change."""

    def __init__(self, ranges: Ranges, clobbers: Clobbers, undefined: Live) -> None:
        self._ranges = ranges
        self._clobbers = clobbers
        self._undefined = undefined
        self._open: dict[Temp, tuple[int, int]] = {}  # the mask and the end

    def through(self, block: Block, live_out: Live) -> None:
        first, end = self._ranges.starts[block.index : block.index + 2]
        self.cross_boundary(end, live_out)
        continued = _continued_writes(block)
        clobbers = self._clobbers
        for point, instruction in zip(range(end - 2, first - 1, -1), reversed(block.instructions), strict=True):
            if instruction.spec is COPY:
                read = self._copy(instruction, point, block_weight(block))
            else:
                for late in read_late(instruction):
                    if isinstance(late, Part):  # with its undefined bytes: the hardware does not know of those
                        self._read(late.temp, byte_mask(late), point + 1)
                self._write(parts_written(instruction), point + 1, instruction in clobbers.wide)
                read = parts_read(instruction)
            for part in read + continued[instruction] if instruction in continued else read:
                self._read(part.temp, self._occupied(part.temp, byte_mask(part)), point)

    def _copy(self, copy: Instruction, point: int, weight: int) -> list[Part]:
        """Returns what it reads."""
        moves = self._ranges.moves[copy] = list(self._needed(copy))
        self._kill(parts_written(copy), point + 1, False)
        for use, file in self._clobbers.spares(copy, moves).items():
            whole_wave = file is File.VGPR and any(part.temp.whole_wave for part in parts_written(copy))
            spare = self._ranges.program.new_temp(file, 4, whole_wave=whole_wave)
            self._ranges.spares.setdefault(copy, {})[use] = spare
            self._ranges.segments[spare] = [(point, point + 2, 15)]
        for target, source in moves:
            if isinstance(target, Part) and isinstance(source, Part) and target.file is source.file:
                self._ranges.affinities.append(Affinity(target, source, weight * (target.size + 3 >> 2)))
        return [source for _, source in moves if isinstance(source, Part)]

    def cross_boundary(self, point: int, live_out: Live) -> None:
        """Steps back from the first point of a block to the last of the one that is laid out before it."""
        rewritten = self._ranges.rewritten
        for temp, (mask, _) in list(self._open.items()):
            if live_out.get(temp) != mask or temp in rewritten:
                self._close(temp, point)
        for temp, mask in live_out.items():
            if temp not in self._open:
                self._open[temp] = self._occupied(temp, mask), point

    def _occupied(self, temp: Temp, mask: int) -> int:
        return mask & ~self._undefined.get(temp, 0)

    def _close(self, temp: Temp, start: int) -> int:
        mask, end = self._open.pop(temp, (0, start))
        segments = self._ranges.segments.setdefault(temp, [])
        if mask and start < end:
            segments.append((start, end, mask))
        return mask

    def _read(self, temp: Temp, mask: int, point: int) -> None:
        live = self._open.get(temp)
        if live is None:
            self._open[temp] = mask, point + 1
        elif mask & ~live[0]:
            self._open[temp] = self._close(temp, point + 1) | mask, point + 1

    def _write(self, parts: list[Part], point: int, wide: bool) -> None:
        for part in parts:
            temp = part.temp
            mask = whole_registers(byte_mask(part)) if wide else self._occupied(temp, byte_mask(part))
            if mask & ~self._open.get(temp, (0, 0))[0]:  # what nobody reads is written all the same
                self._open[temp] = self._close(temp, point + 1) | mask, point + 1
        self._kill(parts, point, wide)

    def _kill(self, parts: list[Part], point: int, wide: bool) -> None:
        for part in parts:
            mask = whole_registers(byte_mask(part)) if wide else byte_mask(part)
            if rest := self._close(part.temp, point) & ~mask:
                self._open[part.temp] = rest, point

    def _needed(self, copy: Instruction) -> Iterator[Pair]:
        for target, source in pairs_of(copy):
            mask = (1 << target.size) - 1
            if isinstance(target, Part):
                mask &= self._open.get(target.temp, (0, 0))[0] >> target.offset
            if isinstance(source, Part):
                mask &= ~self._undefined.get(source.temp, 0) >> source.offset
            for offset, size in byte_runs(mask):
                yield target.part(offset, size), source.part(offset, size)


def _continued_writes(block: Block) -> dict[Instruction, list[Part]]:
    """A block may write a whole-wave temporary some lanes at a time, so only its first write ends what was there."""
    continued: dict[Instruction, list[Part]] = {}
    begun: Live = {}
    for instruction in block.instructions:
        for result in instruction.results:
            part = result.target
            if isinstance(part, Part) and part.temp.whole_wave:
                if begun.get(part.temp, 0) & byte_mask(part):
                    continued.setdefault(instruction, []).append(part)
                begun[part.temp] = begun.get(part.temp, 0) | byte_mask(part)
    return continued


def _note_regions(ranges: Ranges, live_in: list[Live], live_out: list[Live]) -> None:
    if not any(temp.whole_wave for temp in ranges.segments):
        return
    inside = [(block, region) for block in ranges.program.blocks if (region := block.divergent_region) is not None]
    numbers: dict[int, int] = {}
    for block, region in inside:
        for instruction in block.instructions:
            spares = ranges.spares.get(instruction, {}).values()
            for temp in [*(part.temp for part in parts_written(instruction)), *spares]:
                if temp.whole_wave:
                    number = numbers.setdefault(region, len(numbers))
                    ranges.whole_wave_writes.setdefault(temp, {})[number] = whole_registers(byte_mask(temp.whole))
    ranges.region_count = len(numbers)
    for block, region in inside:
        for live in (live_in[block.index], live_out[block.index]) if region in numbers else ():
            for temp, mask in live.items():
                if temp.file is File.VGPR:
                    waiting = ranges.inactive_live.setdefault(temp, {})
                    waiting[numbers[region]] = waiting.get(numbers[region], 0) | mask
