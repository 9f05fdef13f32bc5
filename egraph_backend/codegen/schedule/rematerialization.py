"""Computes a value again in the blocks that use it, so that it holds no VGPR in between.

Sets of blocks are the bits of an integer. A value's operands take over its live range, so it pays only where they are
live anyway, or are shared by several such values.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...machine.instruction import Instruction
from ...machine.locations import Const, File, Part, Temp
from ...machine.machine import Machine
from ...machine.specs import COPY, Unit
from ..ir.liveness import Liveness, parts_read, parts_written, writes_exec
from ..ir.program import Block, Program
from ..ir.timing import issue_cycles, loop_trips
from ..regalloc.editing import renamed
from .graph import Slot, slots

_SEES_OTHER_LANES = frozenset(("cross_lane", "whole_quads", "interpolates", "matrix", "reads_exec"))
_DEEPEST = 3  # instructions below each other


class Step(NamedTuple):
    """The figures are those after this step and all before it."""

    recipes: dict[Temp, list[Instruction]]  # operands first
    pressure: int  # in VGPRs
    cycles: int  # that are added


class _Option(NamedTuple):
    recipe: list[Instruction]
    leaves: frozenset[Slot]
    cycles: int


class Rematerializer:
    def __init__(self, program: Program, machine: Machine, liveness: Liveness) -> None:
        self._program = program
        self._machine = machine
        self._through: dict[Slot, int] = defaultdict(int)  # the blocks in which it is live from start to end
        self._range: dict[Slot, int] = defaultdict(int)  # and at either
        for index, (live_in, live_out) in enumerate(zip(*liveness, strict=True)):
            for temp in live_in.keys() | live_out.keys():
                first, last = live_in.get(temp, 0), live_out.get(temp, 0)
                for word in range(temp.size + 3 >> 2):
                    self._through[temp, word] |= bool(first >> 4 * word & 15 and last >> 4 * word & 15) << index
                    self._range[temp, word] |= bool((first | last) >> 4 * word & 15) << index
        self._writes: dict[Temp, list[tuple[int, Block, Instruction]]] = defaultdict(list)
        self._users: dict[Temp, set[Block]] = defaultdict(set)
        self._pinned: set[Temp] = set()  # other lanes read them, which may be off by then
        code = ((block, each) for block in program.blocks for each in block.instructions)
        for position, (block, instruction) in enumerate(code):
            for part in parts_written(instruction):
                self._writes[part.temp].append((position, block, instruction))
            for part in parts_read(instruction):
                self._users[part.temp].add(block)
            if _sees_other_lanes(instruction):
                self._pinned.update(part.temp for part in parts_read(instruction))

    def steps(self, peaks: Sequence[int], spare_sgprs: int) -> Iterator[Step]:
        """Each lowers the pressure in the worst block as cheaply as it can. `peaks` are in VGPRs, by block."""
        if any("writes_mode" in each.spec.traits for each in self._program.instructions()):
            return
        peaks, cycles = list(peaks), 0
        values = [temp for temp in self._writes if self._through[temp, 0] and self._is_candidate(temp)]
        while group := self._cheapest(values, peaks.index(max(peaks)), spare_sgprs):
            before = max(peaks)
            for temp, option in group.items():
                values.remove(temp)
                cycles += option.cycles
                blocks = self._range[temp, 0]
                for leaf in option.leaves:
                    assert leaf[0]
                    if longer := blocks & ~self._through[leaf]:
                        if leaf[0].file is File.VGPR:
                            _add(peaks, longer & (~self._range[leaf] | self._through[temp, 0]), 1)
                        else:
                            spare_sgprs -= 1
                    self._through[leaf] |= self._through[temp, 0]
                    self._range[leaf] |= blocks
                    self._users[leaf[0]] |= self._users[temp]
                _add(peaks, self._through.pop((temp, 0)), -1)
            if max(peaks) > before + 1:
                return
            yield Step({temp: option.recipe for temp, option in group.items()}, max(peaks), cycles)

    def apply(self, steps: Sequence[Step]) -> None:
        """In place. The copies of one step may read a value of a later one, so each step has its own pass."""
        first_new = self._program.temp_count + 1
        repeated = {_result(each) for step in steps for recipe in step.recipes.values() for each in recipe}
        for step in steps:
            wanted: dict[Block, dict[Temp, list[Instruction]]] = defaultdict(dict)
            for temp, recipe in step.recipes.items():
                for block in self._users[temp] - {self._writes[temp][0][1]}:
                    wanted[block][temp] = recipe
            for block in sorted(wanted, key=lambda block: block.index):
                block.instructions = list(self._with_copies(block, wanted[block]))
        readers = Counter(part.temp for each in self._program.instructions() for part in parts_read(each))
        for block in reversed(self._program.blocks):
            for instruction in block.instructions[::-1]:
                temps = [part.temp for part in parts_written(instruction)]
                if temps and not readers[temps[0]] and (temps[0] in repeated or temps[0].number >= first_new):
                    readers.subtract(part.temp for part in parts_read(instruction))
                    block.instructions.remove(instruction)

    def _with_copies(self, block: Block, recipes: dict[Temp, list[Instruction]]) -> Iterator[Instruction]:
        """What several recipes have in common, such as the length of a normalized vector, is computed once."""
        fresh: dict[Temp, Temp] = {}

        def rename(part: Part) -> Part:
            return part._replace(temp=fresh.get(part.temp, part.temp))

        def operands_of(instruction: Instruction) -> Iterator[Instruction]:
            for part in parts_read(instruction):
                for each in recipes.get(part.temp, ()) if part.temp not in fresh else ():
                    if (old := _result(each)) not in fresh:
                        yield from operands_of(each)
                        fresh[old] = self._program.new_temp(old.file, old.size)
                        yield renamed(each, rename)

        for instruction in block.instructions:
            if any(part.temp in recipes for part in parts_read(instruction)):
                yield from operands_of(instruction)
                instruction = renamed(instruction, lambda part: rename(part) if part.temp in recipes else part)
            yield instruction
            if writes_exec(instruction):
                fresh.clear()

    def _cheapest(self, values: list[Temp], worst: int, spare_sgprs: int) -> dict[Temp, _Option] | None:
        """Of the groups of values that need the same VGPRs kept for them."""
        groups: dict[frozenset[Slot], dict[Temp, _Option]] = defaultdict(dict)
        for temp in values:
            for option in self._options(temp, worst) if self._through[temp, 0] >> worst & 1 else ():
                dead = [leaf for leaf in option.leaves if not self._through[leaf] >> worst & 1]
                vgprs = frozenset(leaf for leaf in dead if leaf[0] and leaf[0].file is File.VGPR)
                if len(dead) - len(vgprs) <= spare_sgprs:
                    groups[vgprs].setdefault(temp, option)
        priced = [(each.cycles, {temp: each}) for temp, each in groups.pop(frozenset(), {}).items()]
        for kept, group in groups.items():
            if len(group) > len(kept):
                priced.append((sum(each.cycles for each in group.values()) // (len(group) - len(kept)), group))
        return min(priced, key=lambda each: each[0])[1] if priced else None

    def _options(self, temp: Temp, worst: int) -> Iterator[_Option]:
        """Its own instruction, and then also those of the operands that are dead in the worst block."""
        _, home, instruction = self._writes[temp][0]
        if self._program.blocks[worst] in self._users[temp] or not self._stays_in_loop(home, self._users[temp]):
            return
        trips = sum(loop_trips(block.loop_depth) for block in self._users[temp] if block is not home)
        recipe = [instruction]
        for _ in range(_DEEPEST):
            own = {_result(each) for each in recipe}
            read = [part for each in recipe for part in parts_read(each) if part.temp not in own]
            cycles = sum(issue_cycles(each, self._machine) for each in recipe)
            yield _Option(recipe, frozenset(slot for part in read for slot in slots(part)), trips * cycles)
            dead = {part.temp: None for part in read if not self._through[part.temp, 0] >> worst & 1}
            more = [self._writes[each][0][2] for each in dead if self._can_repeat(each, self._users[temp])]
            if not more:
                return
            recipe = sorted(more + recipe, key=lambda each: self._writes[_result(each)][0][0])

    def _is_candidate(self, temp: Temp) -> bool:
        return temp not in self._pinned and self._can_repeat(temp, self._users[temp])

    def _can_repeat(self, temp: Temp, users: set[Block]) -> bool:
        """Whether its instruction gives the same in those blocks: no operand is written later, or in a loop left."""
        if temp.file is not File.VGPR or temp.size > 4 or len(self._writes[temp]) != 1:
            return False
        position, home, instruction = self._writes[temp][0]
        if len(instruction.results) != 1 or not (instruction.spec.unit is Unit.VALU or instruction.spec is COPY):
            return False
        if _sees_other_lanes(instruction) or not all(
            isinstance(each[0], Part | Const) for each in instruction.operands
        ):
            return False
        if not all(
            (writes := self._writes.get(part.temp)) and writes[-1][0] < position for part in parts_read(instruction)
        ):
            return False
        return self._stays_in_loop(home, users)

    def _stays_in_loop(self, home: Block, users: set[Block]) -> bool:
        end = max((block.index for block in users), default=0) if home.loop_depth else 0
        return all(block.loop_depth >= home.loop_depth for block in self._program.blocks[home.index : end + 1])


def _result(instruction: Instruction) -> Temp:
    return parts_written(instruction)[0].temp


def _sees_other_lanes(instruction: Instruction) -> bool:
    if not _SEES_OTHER_LANES.isdisjoint(instruction.spec.traits) or any("dpp" in name for name in instruction.fields):
        return True
    return any(part.temp.whole_wave for part in parts_read(instruction) + parts_written(instruction))


def _add(peaks: list[int], blocks: int, change: int) -> None:
    for index in range(blocks.bit_length()):
        peaks[index] += change * (blocks >> index & 1)
