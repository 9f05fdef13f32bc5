"""Takes apart the vectors of which only some registers stay live, such as a 64-bit product whose low half is kept.

Each register becomes a temporary of its own, and is copied from or to a short-lived vector where an instruction needs
one. Coalescing undoes this wherever there is room.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise

from attrs import evolve

from ...machine.instruction import Instruction, Result
from ...machine.locations import File, Part, Source, Temp
from ...machine.specs import COPY, UNDEFINE, Unit
from ..ir.liveness import parts_read, parts_written, whole_registers, writes_exec
from ..ir.program import Block, Program
from ..ir.timing import MEMORY_UNITS, is_load
from ..lower.scratch import SETUP_RULE
from .bundles import SHORT_RANGE
from .editing import Pair, copy_of, pairs_of, rebuilt, renamed, with_code
from .ranges import Clobbers, build_ranges

_DESCRIPTOR = 16  # bytes. One stays in one piece, or each access would put it together again


def split_vectors(program: Program, files: Collection[File]) -> Program:
    if not files:
        return program
    program = evolve(program)
    cuts = {temp: {*range(0, temp.size, 4)} for temp in _sparse(program) if temp.file in files}
    for instruction in (each for each in program.instructions() if each.spec.unit in MEMORY_UNITS):
        for temp, offset, size in parts_read(instruction):
            if temp in cuts and temp.file is File.SGPR and size == _DESCRIPTOR:
                cuts[temp] -= {*range(offset + 4, offset + size, 4)}
    pieces: dict[Temp, list[Part]] = {}
    for temp, starts in cuts.items():
        sizes = [end - start for start, end in pairwise([*sorted(starts), temp.size + 3 & ~3])]
        wholes = [program.new_temp(temp.file, size).whole for size in sizes]
        pieces[temp] = [whole.part(at, 4) for whole in wholes for at in range(0, whole.size, 4)]
    splitter = _Splitter(program, pieces)
    return with_code(program, lambda block: list(splitter.block(block)))


def _sparse(program: Program) -> Iterator[Temp]:
    """Not the arguments, what sets up scratch, or what whole-wave code touches: no plain copy may come between."""
    untouchable: set[Temp | None] = {program.scratch_base}
    for instruction in program.instructions():
        temps = [part.temp for part in parts_read(instruction) + parts_written(instruction)]
        if instruction.rule == SETUP_RULE or any(temp.whole_wave for temp in temps):
            untouchable.update(temps)
    for temp, segments in build_ranges(program, Clobbers()).segments.items():
        partly_live = sum(to - at for at, to, mask in segments if whole_registers(mask).bit_count() < temp.size)
        if partly_live > SHORT_RANGE and not temp.fixed and temp not in untouchable:
            yield temp


class _Splitter:
    def __init__(self, program: Program, pieces: Mapping[Temp, list[Part]]) -> None:
        """`pieces` has the new place of each register."""
        self._program = program
        self._pieces = pieces

    def block(self, block: Block) -> Iterator[Instruction]:
        """A load's result is taken apart when it is first used, as that has to wait for it."""
        delayed: list[Instruction] = []
        for old in block.instructions:
            code = list(self._split(old))
            touched = {part.temp for each in code for part in parts_read(each) + parts_written(each)}
            ends = old.spec.unit is Unit.CONTROL or writes_exec(old)
            due = [each for each in delayed if ends or any(part.temp in touched for part in parts_written(each))]
            delayed = [each for each in delayed if each not in due]
            if is_load(old) and code[-1].spec is COPY:
                delayed.append(code.pop())
            yield from due + code
        yield from delayed

    def _split(self, instruction: Instruction) -> Iterator[Instruction]:
        if not any(part.temp in self._pieces for part in parts_read(instruction) + parts_written(instruction)):
            yield instruction
        elif instruction.spec is COPY:
            yield self._copy(pairs_of(instruction), instruction)
        elif instruction.spec is UNDEFINE:
            parts = (part.part(*run) for part in parts_written(instruction) for run in self._runs(part))
            yield rebuilt(instruction, [Result(self._piece(part)) for part in parts], [])
        else:
            read, reading = self._through_vectors(parts_read(instruction), instruction)
            written, writing = self._through_vectors(parts_written(instruction), instruction)
            if read:
                yield self._copy([(vector, part) for part, vector in read.items()], instruction)
            yield rebuilt(instruction, writing.results, reading.operands)
            if written:
                yield self._copy(list(written.items()), instruction)

    def _through_vectors(self, parts: list[Part], instruction: Instruction) -> tuple[dict[Part, Part], Instruction]:
        """A new vector for each part that spans several pieces, and the instruction on those and on the pieces."""
        wide = (part for part in dict.fromkeys(parts) if len(self._runs(part)) > 1)
        vectors = {part: self._program.new_temp(part.file, part.size).whole for part in wide}

        def rename(part: Part) -> Part:
            for (temp, offset, size), vector in vectors.items():  # its first register may share the constant bus
                if part.temp is temp and offset <= part.offset <= offset + size - part.size:
                    return vector.part(part.offset - offset, part.size)
            return self._piece(part)

        return vectors, renamed(instruction, rename)

    def _copy(self, pairs: list[Pair], origin: Instruction) -> Instruction:
        cut = ((to.part(*run), source.part(*run)) for to, source in pairs for run in self._runs(to, source))
        return renamed(copy_of(cut, origin.lines), self._piece)

    def _runs(self, *sides: Source) -> list[tuple[int, int]]:
        """The offsets and sizes that cut operands of one size wherever any of them passes to another piece."""
        split = [each for each in sides if isinstance(each, Part) and each.temp in self._pieces]
        cuts = {
            cut
            for each in split
            for cut in range(-each.offset % 4, each.size, 4)
            if self._pieces[each.temp][each.offset + cut >> 2].offset == 0
        }
        return [(start, end - start) for start, end in pairwise(sorted(cuts | {0, sides[0].size}))]

    def _piece(self, part: Part) -> Part:
        temp, offset, size = part
        return self._pieces[temp][offset >> 2].part(offset & 3, size) if temp in self._pieces else part
