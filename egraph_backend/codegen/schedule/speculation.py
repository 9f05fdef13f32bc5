"""Lifts scalar loads of constants out of branches and loops, to join an earlier load from the same buffer.

That is safe because the descriptor has been used, and the hardware checks the bounds. Mesa 26 calls such loads
speculatable for the same reason (ac_nir_lower_mem_access_bit_sizes.c).
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from ...machine.instruction import Instruction
from ...machine.locations import Const, File, Part, Temp
from ...machine.specs import Unit
from ..ir.liveness import Live, analyze_liveness, byte_mask, parts_read, parts_written, predecessors
from ..ir.program import Block, Program

_MOST_LIFTED = 160  # bytes into one block: some of it may be loaded in vain


def speculate_loads(program: Program, sgprs: int) -> None:
    """In place, as far as `sgprs` registers allow."""
    loads = [(block, each) for block in program.blocks[1:] for each in block.instructions if _can_rise(each)]
    if not loads:
        return
    lifter = _Lifter(program, 4 * sgprs)
    for block, load in loads:
        lifter.lift(load, block)


def _descriptor(instruction: Instruction) -> Part | None:
    """Of a plain load from a buffer."""
    if instruction.access and instruction.spec.name.startswith(("s_buffer_load", "buffer_load_dword")):
        source = instruction.operands[0].source
        return source if isinstance(source, Part) else None
    return None


def _can_rise(instruction: Instruction) -> bool:
    if not (instruction.spec.unit is Unit.SMEM and instruction.reorderable and _descriptor(instruction)):
        return False
    return all(each.source is None or isinstance(each.source, Const) for each in instruction.operands[1:])


class _Lifter:
    def __init__(self, program: Program, limit: int) -> None:
        self._program = program
        self._limit = limit
        self._dominators = _immediate_dominators(program)
        self._anchors: dict[tuple[int, Part], Instruction] = {}  # by block and descriptor: the first load
        self._writes: Counter[tuple[Temp, int]] = Counter()
        for block in program.blocks:
            for each in block.instructions:
                if descriptor := _descriptor(each):
                    self._anchors.setdefault((block.index, descriptor), each)
                self._writes.update(_sgprs(parts_written(each)))
        self._peaks: dict[int, int] = {}
        self._lifted: Counter[int] = Counter()

    def lift(self, load: Instruction, block: Block) -> None:
        descriptor, written = _descriptor(load), parts_written(load)
        assert descriptor
        if any(self._writes[each] != 1 for each in _sgprs([descriptor, *written])):
            return
        size = sum(part.size for part in written)
        for home in reversed(list(self._homes(block, descriptor))):
            span = self._span(home, block)
            if self._lifted[home.index] + size <= _MOST_LIFTED and max(map(self._peak, span)) + size <= self._limit:
                self._lifted[home.index] += size
                for index in span:
                    self._peaks[index] += size
                block.instructions.remove(load)
                if self._anchors.get((block.index, descriptor)) is load:
                    del self._anchors[block.index, descriptor]
                home.instructions.insert(home.instructions.index(self._anchors[home.index, descriptor]) + 1, load)
                return

    def _homes(self, block: Block, descriptor: Part) -> Iterator[Block]:
        """The dominators that load from the buffer and run no more often, nearest first."""
        depth = block.loop_depth
        while block.index in self._dominators:
            block = self._program.blocks[self._dominators[block.index]]
            if block.loop_depth <= depth:
                depth = block.loop_depth
                if (block.index, descriptor) in self._anchors:
                    yield block

    def _span(self, home: Block, block: Block) -> range:
        """The blocks in which the result would be live for longer: up to the end of the loops that it leaves."""
        blocks, end = self._program.blocks, block.index
        while blocks[end].loop_depth > home.loop_depth and end + 1 < len(blocks):
            end += 1
        return range(home.index, end + 1)

    @cached_property
    def _live_out(self) -> list[Live]:
        return analyze_liveness(self._program).live_out

    def _peak(self, index: int) -> int:
        """The most bytes of SGPRs that are live in a block."""
        if index not in self._peaks:
            live = {temp: mask for temp, mask in self._live_out[index].items() if temp.file is File.SGPR}
            peak = size = sum(mask.bit_count() for mask in live.values())
            for instruction in reversed(self._program.blocks[index].instructions):
                for parts, is_read in ((parts_written(instruction), False), (parts_read(instruction), True)):
                    for part in (each for each in parts if each.file is File.SGPR):
                        old = live.get(part.temp, 0)
                        new = live[part.temp] = old | byte_mask(part) if is_read else old & ~byte_mask(part)
                        size += new.bit_count() - old.bit_count()
                peak = max(peak, size)
            self._peaks[index] = peak
        return self._peaks[index]


def _sgprs(parts: list[Part]) -> list[tuple[Temp, int]]:
    scalars = (part for part in parts if part.file is File.SGPR)
    return [(temp, at >> 2) for temp, offset, size in scalars for at in range(offset, offset + size, 4)]


def _immediate_dominators(program: Program) -> dict[int, int]:
    """Along the wave's edges. A loop is entered at its top, so the edges back can be left out."""
    dominators: dict[int, int] = {}
    for index, before in enumerate(predecessors(program)[0]):
        earlier = {each for each in before if each < index and (each == 0 or each in dominators)}
        while len(earlier) > 1:
            earlier.remove(last := max(earlier))
            earlier.add(dominators[last])
        if earlier:
            dominators[index] = earlier.pop()
    return dominators
