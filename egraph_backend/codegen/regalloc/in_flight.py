"""Where a register holds nothing live, but whatever took it would have to wait for a load or an export."""

from collections import defaultdict

from ...machine.locations import File, Part, Temp
from ...machine.specs import COPY, Unit
from ..ir.liveness import byte_mask, parts_read, parts_written
from ..ir.program import Block
from ..ir.timing import MEMORY_UNITS
from .editing import pairs_of
from .ranges import Ranges, Segment

_EXPORT_POINTS = 24  # for which an export is taken to hold its operands


def in_flight(ranges: Ranges, file: File) -> dict[Temp, list[Segment]]:
    extra: dict[Temp, list[Segment]] = defaultdict(list)
    for block in ranges.program.blocks:
        first, end = ranges.starts[block.index : block.index + 2]
        loaded: set[Temp] = set()
        for point, instruction in enumerate(block.instructions, first):
            unit = instruction.spec.unit
            if unit in MEMORY_UNITS:
                for part in (each for each in parts_written(instruction) if each.file is file):
                    loaded.add(part.temp)
                    if part.size > 4 and (segment := _unused_part(part.temp, ranges)):
                        extra[part.temp].append(segment)
            elif unit is Unit.EXPORT and file is File.VGPR:
                for part in parts_read(instruction):
                    extra[part.temp].append((point, min(point + _EXPORT_POINTS, end), byte_mask(part)))
            elif instruction.spec is COPY and loaded and (merge := _merge_after_else(block, ranges)):
                for to, source in pairs_of(instruction):
                    is_loaded = isinstance(source, Part) and source.temp in loaded
                    if is_loaded and isinstance(to, Part) and to.file is File.VGPR and to.temp in ranges.rewritten:
                        extra[to.temp].append((end, merge, byte_mask(to)))
    return extra


def _unused_part(temp: Temp, ranges: Ranges) -> Segment | None:
    """Up to the first use of the rest, which waits anyway."""
    written, *later = sorted(ranges.segments[temp])
    if later and written[1] == written[0] + 1 and temp not in ranges.rewritten:
        return later[0][0], later[0][1], written[2]
    return None


def _merge_after_else(block: Block, ranges: Ranges) -> int | None:
    """If the wave runs other lanes' code after this block: the point at which its own lanes go on."""
    lanes = block.lane_successors
    if len(lanes) == 1 and lanes[0] > block.index + 1 and lanes[0] not in block.successors:
        return ranges.starts[lanes[0]]
    return None
