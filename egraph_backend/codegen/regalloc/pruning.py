"""Drops the moves of constants into registers that have them already, and joins the copies that follow each other."""

from collections.abc import Set

from ...machine.instruction import Instruction
from ...machine.locations import M0, Const, File, Reg
from ...machine.specs import COPY
from ..ir.program import Block, Program
from ..lower.helper_lanes import WIDENING_RULE
from .editing import copy_of, pairs_of

_Word = tuple[bool, int]  # whether it is a VGPR, and its number
_Known = dict[_Word, int]


def prune_copies(program: Program, whole_wave: Set[int]) -> None:
    """In place. `whole_wave` are the VGPRs that are written in inactive lanes somewhere; nothing is known of those."""
    arriving: dict[bool, list[list[_Known]]] = {vector: [[] for _ in program.blocks] for vector in (False, True)}
    overwritten = _overwritten_in_loops(program)
    for block in program.blocks:
        known = {word: value for each in arriving.values() for word, value in _common(each[block.index]).items()}
        for word in overwritten.get(block.index, ()):
            known.pop(word, None)
        block.instructions = _pruned(block, known, whole_wave)
        for vector, successors in ((False, block.successors), (True, block.lane_successors)):
            leaving = {word: value for word, value in known.items() if word[0] is vector}
            for successor in successors:
                arriving[vector][successor].append(leaving)


def _common(facts: list[_Known]) -> _Known:
    first, *others = facts or [{}]
    return {word: value for word, value in first.items() if all(each.get(word) == value for each in others)}


def _overwritten_in_loops(program: Program) -> dict[int, set[_Word]]:
    """By the index of each block that a later one goes back to: what the blocks from there on to the end of any
    loop among them write."""
    ends = {
        successor: block.index
        for block in program.blocks
        for successor in (*block.successors, *block.lane_successors)
        if successor <= block.index
    }
    in_block: dict[int, set[_Word]] = {}
    overwritten: dict[int, set[_Word]] = {}
    for header, end in ends.items():
        words = overwritten[header] = set()
        index = header
        while index <= end:
            if index not in in_block:
                in_block[index] = {word for each in program.blocks[index].instructions for word in _written(each)}
            words |= in_block[index]
            end = max(end, ends.get(index, end))
            index += 1
    return overwritten


def _words(register: Reg) -> list[_Word]:
    file, start, size = register
    return [(file is File.VGPR, number) for number in range(start >> 2, start + size + 3 >> 2) if file is not File.SCC]


def _written(instruction: Instruction) -> list[_Word]:
    words = [word for each in instruction.results if isinstance(each.target, Reg) for word in _words(each.target)]
    if instruction.spec is COPY:
        words += [(use.startswith("v"), number) for use, number in instruction.fields.items()]
    return words


def _pruned(block: Block, known: _Known, whole_wave: Set[int]) -> list[Instruction]:
    code: list[Instruction] = []
    for instruction in block.instructions:
        constants: _Known = {}
        if instruction.spec is COPY and _moves_whole_registers(instruction):
            whole = pairs_of(instruction)
            pairs = [(to.part(at, 4), source.part(at, 4)) for to, source in whole for at in range(0, to.size, 4)]
            needed = []
            for to, source in pairs:
                assert isinstance(to, Reg)
                word = _words(to)[0]
                if isinstance(source, Const) and (to.number not in whole_wave if word[0] else to.number < M0):
                    if known.get(word) == source.value:
                        continue
                    constants[word] = source.value
                needed.append((to, source))
            instruction = copy_of(needed, instruction.lines)
            if code and _can_join(code[-1], instruction):
                code[-1] = copy_of(pairs_of(code[-1]) + needed, code[-1].lines)
            elif needed:
                code.append(instruction)
        else:
            code.append(instruction)
        for word in _written(instruction) if known else ():
            known.pop(word, None)
        if instruction.rule == WIDENING_RULE:
            for word in [word for word in known if word[0]]:
                del known[word]
        known |= constants
    return code


def _moves_whole_registers(copy: Instruction) -> bool:
    """And has no spare register, which is free only for this copy."""
    registers = (each for pair in pairs_of(copy) for each in pair if isinstance(each, Reg))
    return not copy.fields and all((each.start | each.size) % 4 == 0 for each in registers)


def _can_join(first: Instruction, second: Instruction) -> bool:
    """Then they may share a 64-bit move. No new cycle can come of it."""
    if first.spec is not COPY or not _moves_whole_registers(first):
        return False
    written = set(_written(first))
    touched = (word for pair in pairs_of(second) for each in pair if isinstance(each, Reg) for word in _words(each))
    return written.isdisjoint(touched) and not any(number >= M0 for vector, number in written if not vector)
