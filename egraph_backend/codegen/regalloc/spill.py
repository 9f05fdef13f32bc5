"""Rewrites a program so that it needs fewer registers of one file.

Constants are rematerialized. Other SGPRs go to the lanes of VGPRs, and VGPRs to scratch memory.
The result is a program on temporaries like any other, so the rest of the allocator knows nothing of spilling.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from itertools import count
from typing import NamedTuple

from attrs import define, evolve, field

from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import Const, File, Part, Source, Temp
from ...machine.machine import Machine
from ...machine.specs import COPY, UNDEFINE
from ..ir.liveness import byte_mask, parts_read, parts_written, whole_registers
from ..ir.program import Block, Program
from ..lower import scratch
from .bundles import Bundle, by_benefit, coalesce
from .editing import Pair, copy_of, pairs_of, rebuilt, renamed, with_code
from .live_matrix import multiples
from .ranges import Clobbers, Ranges, bit_runs, build_ranges
from .requirements import slots
from .spill_plan import Spillable, UsePoint, is_internal, plan_spills

SPILL_RULE = "spill"
_WIDEST_COPY = 16


class Spilled(NamedTuple):
    program: Program
    registers: int = 0  # how many registers' worth went to memory or to lanes
    lane_holders: tuple[Temp, ...] = ()


def spill(program: Program, machine: Machine, file: File, target: int, pins: Set[Temp], *, compact: bool) -> Spilled:
    """Scratch must have been set up if VGPRs may go there."""
    program = evolve(program)
    program = with_code(program, lambda block: list(_one_copy_at_a_time(program, block, file)))
    ranges = build_ranges(program, Clobbers())
    temps = [temp for temp in ranges.segments if temp.file is file]
    staying = {temp for temp in temps if temp.whole_wave or temp in pins}
    spilled = plan_spills(ranges, _bundles(ranges, temps, staying, file, compact), staying, file, target)
    homes, size = _assign_slots(spilled)
    memory = _Lanes(program, machine, size) if file is File.SGPR else _Scratch(program, machine, size)
    rewriter = _Rewriter(ranges, spilled, homes, memory)
    holders = tuple(memory.holders) if isinstance(memory, _Lanes) else ()
    return Spilled(with_code(program, rewriter.block), size // 4, holders)


def _one_copy_at_a_time(program: Program, block: Block, file: File) -> Iterator[Instruction]:
    """A parallel copy needs all its operands in registers at once, and it may have any number of them."""
    for instruction in block.instructions:
        parts = parts_written(instruction) + parts_read(instruction) if instruction.spec is COPY else []
        if not any(part.file is file for part in parts):
            yield instruction
            continue
        overwritten = {part.temp for part in parts_written(instruction)}
        first: list[Pair] = []
        then: list[Pair] = []
        for target, source in pairs_of(instruction):
            if not isinstance(source, Const) and (not isinstance(source, Part) or source.temp in overwritten):
                whole_wave = isinstance(target, Part) and target.temp.whole_wave
                saved = program.new_temp(target.file, source.size, whole_wave=whole_wave).whole
                first.append((saved, source))
                source = saved
            then.append((target, source))
        then.sort(key=lambda pair: not isinstance(pair[0], Part))  # a write of exec must not reach the other copies
        for target, source in first + then:
            for offset in range(0, target.size, _WIDEST_COPY):
                size = min(_WIDEST_COPY, target.size - offset)
                yield copy_of([(target.part(offset, size), source.part(offset, size))], instruction.lines)


def _bundles(ranges: Ranges, temps: list[Temp], staying: Set[Temp], file: File, compact: bool) -> list[Bundle]:
    """A phi and its sources share a slot, which makes their copies free. Narrow values have slots of their own."""
    whole = {temp for temp in temps if all(whole_registers(mask) == mask for _, _, mask in ranges.segments[temp])}
    joinable = whole - staying
    affinities = [each for each in ranges.affinities if each.first.temp in joinable and each.second.temp in joinable]
    alignments = {temp: min(16, 1 << temp.size.bit_length() - 1) if file is File.SGPR else 4 for temp in temps}
    allowed = {temp: multiples(alignment, 256) for temp, alignment in alignments.items()}
    return coalesce(ranges, allowed, {}, by_benefit(affinities), compact=compact)


def _assign_slots(spilled: list[Spillable]) -> tuple[dict[Spillable, int], int]:
    """The first byte of each, and the size of them all."""
    taken: dict[int, int] = defaultdict(int)  # the points, by slot
    homes: dict[Spillable, int] = {}
    size = 0
    for each in sorted(spilled, key=lambda each: each.shape.start):
        uses = [(offset, use) for offset, uses in each.uses.items() for use in uses]
        if used := [offset for offset, use in uses if use.stored or (use.reloads and use.constant is None)]:
            live = each.live.items()
            homes[each] = next(
                at for at in count(0, 4) if not any(taken[at + offset] & points for offset, points in live)
            )
            for offset, points in live:
                taken[homes[each] + offset] |= points
            size = max(size, homes[each] + max(used) + 4)
    return homes, size


class _Lanes:
    def __init__(self, program: Program, machine: Machine, size: int) -> None:
        self._machine = machine
        self.holders = [program.new_temp(File.VGPR, 4) for _ in range(0, size // 4, machine.wave_size)]

    def transfer(self, data: Part, slot: int, store: bool) -> Iterator[Instruction]:
        specs = self._machine.specs
        for offset in range(0, data.size, 4):
            index, lane = divmod((slot + offset) // 4, self._machine.wave_size)
            word, holder, where = data.part(offset, 4), self.holders[index].whole, Operand(Const(lane, 4))
            if store:
                operands = [Operand(word), where, Operand(holder)]
                yield Instruction(specs["v_writelane_b32"], [Result(holder)], operands, rule=SPILL_RULE)
            else:
                yield Instruction(specs["v_readlane_b32"], [Result(word)], [Operand(holder), where], rule=SPILL_RULE)


class _Scratch:
    def __init__(self, program: Program, machine: Machine, size: int) -> None:
        self._program = program
        self._machine = machine
        self._first = program.scratch_size + 3 & ~3
        if size:
            program.scratch_size = self._first + size

    def transfer(self, data: Part, slot: int, store: bool) -> Iterator[Instruction]:
        widest = self._machine.chip.widest_scratch_access
        for offset in range(0, data.size, widest):
            constant, field = scratch.split_address(self._first + slot + offset, self._machine)
            base = None
            if constant is not None:  # the lowering of copies drops this move if the register has the value already
                base = self._program.new_temp(File.SGPR, 4).whole
                yield copy_of([(base, Const(constant, 4))])
            piece = data.part(offset, min(widest, data.size - offset))
            access = scratch.access(self._program, self._machine, piece, base, field, store)
            access.rule = SPILL_RULE
            yield access


@define(eq=False)
class _Resident:
    """A stretch over which a spilled bundle is in registers: instructions that share what was reloaded or written."""

    last: int  # the point at which its last instruction reads
    uses: list[tuple[int, int, UsePoint]] = field(factory=list)  # that point for each, and the register's offset


@define
class _SpillCode:
    """What one instruction needs of one spilled bundle."""

    temp: Temp
    first: int  # the offset in the bundle at which `temp` starts
    constants: list[Pair] = field(factory=list)
    loads: int = 0  # bytes of the bundle
    stores: int = 0


class _Rewriter:
    def __init__(
        self, ranges: Ranges, spilled: list[Spillable], homes: dict[Spillable, int], memory: _Lanes | _Scratch
    ) -> None:
        self._ranges = ranges
        self._slots = homes
        self._transfer = memory.transfer
        self._home = {temp: each for each in spilled for temp in each.bundle.members}
        self._fixups: dict[int, dict[Spillable, _SpillCode]] = {}
        self._reloaded: set[Temp] = set()  # each holds a spilled bundle while it is resident
        for candidate in spilled:
            for resident in _residencies(candidate):
                self._plan(candidate, resident)

    def block(self, block: Block) -> list[Instruction]:
        code: list[Instruction] = []
        for point, instruction in enumerate(block.instructions, self._ranges.starts[block.index]):
            fixups = self._fixups.get(point, {})
            for candidate, each in fixups.items():
                code += [copy_of(each.constants, instruction.lines)] if each.constants else []
                code += self._transfers(candidate, each, each.loads, store=False)
            code.append(self._renamed(instruction, point, fixups))
            for candidate, each in fixups.items():
                code += self._transfers(candidate, each, each.stores, store=True)
        return list(_with_gaps_undefined(code, self._reloaded))

    def _plan(self, candidate: Spillable, resident: _Resident) -> None:
        offsets = [offset for _, offset, _ in resident.uses]
        first = min(offsets)
        file = next(iter(candidate.bundle.members)).file
        whole_wave = file is File.VGPR and any(self._in_all_lanes(point) for point, _, _ in resident.uses)
        temp = self._ranges.program.new_temp(file, max(offsets) + 4 - first, whole_wave=whole_wave)
        self._reloaded.add(temp)
        for point, offset, use in resident.uses:
            fixups = self._fixups.setdefault(point, {}).setdefault(candidate, _SpillCode(temp, first))
            if use.stored:
                fixups.stores |= 15 << offset
            elif use.reloads and use.constant is None:
                fixups.loads |= 15 << offset
            elif use.reloads and use.constant is not None:
                fixups.constants.append((Part(temp, offset - first, 4), Const(use.constant, 4)))

    def _in_all_lanes(self, point: int) -> bool:
        block = self._ranges.block_at(point)
        instruction = block.instructions[point - self._ranges.starts[block.index]]
        return any(part.temp.whole_wave for part in parts_read(instruction) + parts_written(instruction))

    def _transfers(self, candidate: Spillable, fixups: _SpillCode, mask: int, *, store: bool) -> Iterator[Instruction]:
        for offset, size in bit_runs(mask):
            data = Part(fixups.temp, offset - fixups.first, size)
            yield from self._transfer(data, self._slots[candidate] + offset, store)

    def _renamed(self, instruction: Instruction, point: int, fixups: dict[Spillable, _SpillCode]) -> Instruction:
        home = self._home

        def is_spilled(location: Source | None) -> bool:
            return isinstance(location, Part) and location.temp in home

        def rename(part: Part) -> Part:
            if part.temp not in home:
                return part
            each = fixups[home[part.temp]]
            return Part(each.temp, home[part.temp].bundle.members[part.temp] + part.offset - each.first, part.size)

        if instruction.spec is UNDEFINE:
            return rebuilt(instruction, [each for each in instruction.results if not is_spilled(each.target)], [])
        if instruction.spec is COPY and any(map(is_spilled, slots(instruction))):
            moves = self._ranges.moves[instruction]
            needed = [each for each in moves if not is_internal(*each, home, self._ranges, point)]
            instruction = copy_of(needed, instruction.lines)
        return renamed(instruction, rename) if fixups else instruction


def _with_gaps_undefined(code: list[Instruction], reloaded: Set[Temp]) -> Iterator[Instruction]:
    """A store reads a whole register. The bytes of it that nothing wrote would seem to be live from the entry on."""
    written: dict[Temp, int] = defaultdict(int)
    for instruction in code:
        for part in parts_read(instruction) if instruction.rule == SPILL_RULE else ():
            if part.temp in reloaded and (gaps := byte_mask(part) & ~written[part.temp]):
                yield Instruction(UNDEFINE, [Result(Part(part.temp, *run)) for run in bit_runs(gaps)], [])
                written[part.temp] |= gaps
        for part in parts_written(instruction):
            written[part.temp] |= byte_mask(part)
        yield instruction


def _residencies(candidate: Spillable) -> list[_Resident]:
    stays = []  # each use, from the instruction since which its register has been held
    for offset, uses in candidate.uses.items():
        since = 0
        for use in uses:
            point = use.point - use.writes
            stays.append((since if use.held else point, point, offset, use))
            since = point
    residents: list[_Resident] = []
    for since, point, offset, use in sorted(stays, key=lambda stay: stay[:3]):
        if not residents or since > residents[-1].last:
            residents.append(_Resident(point))
        residents[-1].last = max(residents[-1].last, point)
        residents[-1].uses.append((point, offset, use))
    return residents
