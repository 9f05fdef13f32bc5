"""Puts registers in the place of temporaries. Copies stay parallel, and lose the pieces that are already in place."""

from collections.abc import Iterator, Mapping

from ...machine.instruction import Instruction, Operand
from ...machine.locations import File, Part, Reg, Source
from ...machine.specs import COPY, UNDEFINE
from ..ir.liveness import whole_registers
from ..ir.program import Block, Program
from .editing import Pair, copy_of, rebuilt, with_code
from .first_fit import Assignment
from .moves import joined
from .pruning import prune_copies
from .ranges import Clobbers, Ranges, bit_runs
from .requirements import placed_result


def rewrite(ranges: Ranges, clobbers: Clobbers, assignments: Mapping[File, Assignment]) -> Program:
    rewriter = _Rewriter(ranges, clobbers, assignments)
    program = with_code(ranges.program, lambda block: list(rewriter.block(block)))
    whole_wave = [(start, temp.size) for temp, start in assignments[File.VGPR].starts.items() if temp.whole_wave]
    prune_copies(program, {number for start, size in whole_wave for number in range(start >> 2, start + size + 3 >> 2)})
    return program


def _bytes_of(register: Reg) -> int:
    return (1 << register.size) - 1 << register.start


class _Rewriter:
    def __init__(self, ranges: Ranges, clobbers: Clobbers, assignments: Mapping[File, Assignment]) -> None:
        self._ranges = ranges
        self._clobbers = clobbers
        self._placements = assignments
        vector, scalar = assignments[File.VGPR], assignments[File.SGPR]
        self._starts = vector.starts | scalar.starts
        self._splits = vector.splits | scalar.splits
        self._moves = {at: vector.moves.get(at, []) + scalar.moves.get(at, []) for at in vector.moves | scalar.moves}

    def block(self, block: Block) -> Iterator[Instruction]:
        for point, instruction in enumerate(block.instructions, self._ranges.starts[block.index]):
            if point in self._moves:
                yield copy_of(self._moves[point], instruction.lines)
            if instruction.spec is COPY:
                yield from self._copy(instruction, point)
            elif instruction.spec is not UNDEFINE:
                yield self._instruction(instruction, point)

    def _register(self, part: Part, point: int) -> Reg:
        """For the instruction that reads at `point`. A value never changes register between that read and its write."""
        temp, offset, size = part
        start = self._splits[temp].read_at(point) if temp in self._splits else self._starts[temp]
        return Reg(temp.file, start + offset, size)

    def _instruction(self, instruction: Instruction, point: int) -> Instruction:
        operands = [
            Operand(self._register(each[0], point), *each[1:]) if isinstance(each[0], Part) else each
            for each in instruction.operands
        ]
        results = []
        for result in instruction.results:
            if isinstance(result.target, Part):
                register = self._register(result.target, point)
                narrow = register.size < 4 and register.file is File.VGPR and instruction not in self._clobbers.wide
                result = placed_result(result, register, narrow and bool(self._neighbours([register], point + 1)))
            results.append(result)
        return rebuilt(instruction, results, operands)

    def _copy(self, copy: Instruction, point: int) -> Iterator[Instruction]:
        moves: dict[Reg, Source] = {}
        for target, source in self._ranges.moves[copy]:
            to = self._register(target, point) if isinstance(target, Part) else target
            origin = self._register(source, point) if isinstance(source, Part) else source
            if to != origin:
                moves[to] = origin
        if not moves:
            return
        pairs = _with_halves_joined(list(_disjoint(moves)))
        if narrow := [to for to, _ in pairs if isinstance(to, Reg) and (to.start | to.size) % 4]:
            kept = self._neighbours(narrow, point + 1)
            pairs += [(Reg(File.VGPR, *run), Reg(File.VGPR, *run)) for run in bit_runs(kept)]
        placed = copy_of(pairs, copy.lines)
        placed.fields = {use: self._starts[temp] // 4 for use, temp in self._ranges.spares.get(copy, {}).items()}
        yield placed

    def _neighbours(self, written: list[Reg], point: int) -> int:
        """The other live bytes of the VGPRs that are written."""
        mask = sum(map(_bytes_of, written))
        first = min(each.start for each in written) & ~3
        return whole_registers(mask >> first) << first & ~mask & self._placements[File.VGPR].live[point]


def _with_halves_joined(pairs: list[Pair]) -> list[Pair]:
    """Whole registers can share a move, and the constants in them are tracked."""
    halves = {to: source for to, source in pairs if to.size == 2 and isinstance(to, Reg)}
    words: list[Pair] = []
    for to, low in list(halves.items()):
        if to.byte == 0 and (high := halves.get(to.part(2, 2))) and (both := joined(low, high)):
            words.append((to.part(0, 4), both))
            del halves[to], halves[to.part(2, 2)]
    return [(to, source) for to, source in pairs if to.size != 2 or to in halves] + words if words else pairs


def _disjoint(moves: Mapping[Reg, Source]) -> Iterator[Pair]:
    """Temporaries that hold one value may share a register, and then one move serves them all."""
    written = {File.VGPR: 0, File.SGPR: 0}
    for target, source in moves.items():
        for offset, size in bit_runs((_bytes_of(target) & ~written[target.file]) >> target.start):
            yield target.part(offset, size), source.part(offset, size)
        written[target.file] |= _bytes_of(target)
