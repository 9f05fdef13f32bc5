"""Finds the dimension of each texture instruction in ACO's IR, for the releases whose NIR dump omits it.

Each read of an image in the NIR becomes one image instruction. A dimension counts only if it is the same in every
pairing of the two that fits the opcodes, the numbers of coordinates and what is known of the order.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .aco_ir import ImageInstruction, first_new_temporary, image_reads
from .textures import DIMENSIONS

_VALUE = re.compile(r"\b\d+(?:x(\d+))? +(%\d+) =")
_READ = re.compile(r"(%\d+) = (?:\(\w+\)(\w+)|@bindless_image_(?:sparse_|fragment_mask_)?load\w*) (.*)")
_SOURCE = re.compile(r"(%\d+)[^%]*?\(([a-z]\w*)\)(?:,|$)")
_LEVELS = {"tex": "", "txb": "_b", "txl": "_lz?", "txd": "_d", "tg4": "(_lz|_l|_b)?"}


class _Read(NamedTuple):
    value: str | None  # None for an image intrinsic, which states its dimension
    opcodes: str  # a pattern
    coordinates: range
    is_multisampled: bool | None = None

    def fits(self, instruction: ImageInstruction) -> bool:
        count = DIMENSIONS.get(instruction.dimension, (0, 0, 0))[2]
        has_samples = self.is_multisampled in (None, instruction.dimension.endswith("msaa"))
        return count in self.coordinates and has_samples and bool(re.fullmatch(self.opcodes, instruction.opcode))


def texture_dims(nir: str, aco_ir: str, *, is_scheduled: bool) -> dict[str, str]:
    """By SSA name; one that is in doubt is left out. A log has the IR after scheduling, a capture before."""
    widths = {value: int(width or 1) for width, value in _VALUE.findall(nir)}
    dims, reads = {}, []
    for value, opcode, text in _READ.findall(nir):
        sources = {role: widths.get(source, 0) for source, role in _SOURCE.findall(text)}
        if not opcode:
            reads += [] if "image_dim=Buf" in text else [_Read(None, r"load\w*", range(4))]
        elif sources.get("texture_handle") == 4:
            dims[value] = "buffer"
        else:
            reads.append(_Read(value, _opcodes(opcode, sources), _coordinates(opcode, sources), "ms_index" in sources))
    instructions = image_reads(aco_ir)
    if is_scheduled:
        # The results' numbers still tell the order, but in two series.
        ordered, border = sorted(instructions), first_new_temporary(aco_ir)
        series = [[each for each in ordered if (each.temporary < border) == side] for side in (True, False)]
    else:
        series = [instructions, []]
    for read, candidates in zip(reads, _candidates(reads, *series), strict=False):
        if read.value and len(candidates) == 1:
            (dims[read.value],) = candidates
    return {value: dims[value] for value in widths if value in dims}


def _opcodes(opcode: str, sources: dict[str, int]) -> str:
    if opcode not in _LEVELS:
        return "get_lod" if opcode == "lod" else r"load\w*"
    compare, offset = "_c" * ("comparator" in sources), "(_o)?" if sources.keys() & {"offset", "backend2"} else ""
    return f"{'gather4' if opcode == 'tg4' else 'sample'}{compare}{_LEVELS[opcode]}(_cl)?{offset}(_g16)?"


def _coordinates(opcode: str, sources: dict[str, int]) -> range:
    """A query of the level takes no layer, and coordinates for whole quads may have a clamp behind them."""
    count = sources.get("coord") or sources.get("backend1", 0)
    return range(count - ("backend1" in sources), count + 1 + (opcode == "lod"))


def _candidates(
    reads: Sequence[_Read], first: Sequence[ImageInstruction], second: Sequence[ImageInstruction]
) -> list[set[str]]:
    """For each read, its dimensions over all the ways to interleave the two series."""
    if len(reads) != len(first) + len(second):
        return []

    def steps(index: int, taken: int) -> Iterator[tuple[int, str]]:
        """`taken` of the reads before this one are from the first series."""
        for following, instructions, position in ((taken + 1, first, taken), (taken, second, index - taken)):
            if position < len(instructions) and reads[index].fits(instructions[position]):
                yield following, instructions[position].dimension

    reached = [{0}]
    for index in range(len(reads)):
        reached.append({following for taken in reached[-1] for following, _ in steps(index, taken)})
    candidates, completing = [], reached.pop()
    for index in reversed(range(len(reads))):
        found = [(taken, dim) for taken in reached[index] for to, dim in steps(index, taken) if to in completing]
        candidates.append({dimension for _, dimension in found})
        completing = {taken for taken, _ in found}
    return candidates[::-1]
