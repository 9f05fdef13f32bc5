"""Puts copies around whatever cannot take just any register, so that no two demands on a temporary conflict.

Coalescing removes nearly all of them again.
"""

from collections.abc import Iterator
from itertools import takewhile

from attrs import evolve

from ...machine.locations import File, Part, Source
from ...machine.machine import Machine
from ...machine.program import Block, Instruction, Program, Result
from ...machine.specs import COPY, ENTRY, KEEP, UNDEFINE
from ..liveness import parts_written
from ..scratch import SETUP_RULE
from .demands import NO_DEMANDS, Demands, demands_of, slots
from .editing import copy_of, rebuilt, with_code

UNENCODED = COPY, ENTRY, KEEP, UNDEFINE  # they take any registers


def legalize(program: Program, machine: Machine) -> Program:
    program = evolve(program)

    def legal(block: Block) -> list[Instruction]:
        code = block.instructions if block.index else _with_free_arguments(block.instructions, program)
        return [new for old in code for new in _legal(old, program, machine)]

    return with_code(program, legal)


def alignment(part: Part) -> int:
    """In bytes, as an operand or a result of a real instruction."""
    if part.size > 4 and part.temp.file is File.SGPR:
        return 8 if part.size == 8 else 16
    return 4 if part.size > 2 else 1


def _legal(instruction: Instruction, program: Program, machine: Machine) -> Iterator[Instruction]:
    spec = instruction.spec
    if spec in UNENCODED:
        yield instruction
        return
    locations = slots(instruction)
    misaligned = [
        slot for slot, each in enumerate(locations) if isinstance(each, Part) and each.offset % alignment(each)
    ]
    demands = demands_of(instruction, machine)
    if misaligned or demands is not NO_DEMANDS:
        yield from _isolated(instruction, demands, misaligned, program)
    else:
        yield instruction


def _with_free_arguments(code: list[Instruction], program: Program) -> list[Instruction]:
    """An argument may leave the register that it arrives in; a VGPR not before it could go to scratch."""
    entry, *rest = code
    pairs = []
    for part in parts_written(entry):
        arrival = evolve(program.new_temp(part.file, part.temp.size), fixed=part.temp.fixed)
        pairs.append((part, part._replace(temp=arrival)))
    scalars, vectors = (copy_of(pair for pair in pairs if pair[0].file is file) for file in (File.SGPR, File.VGPR))
    set_up = list(takewhile(lambda each: each.rule == SETUP_RULE, rest))
    entry = rebuilt(entry, [Result(arrival) for _, arrival in pairs], [])
    return [entry, scalars, *set_up, vectors, *rest[len(set_up) :]]


def _isolated(instruction: Instruction, demands: Demands, misaligned: list[int], program: Program) -> list[Instruction]:
    locations = slots(instruction)
    result_count = len(instruction.results)
    whole_wave = any(isinstance(each, Part) and each.temp.whole_wave for each in locations)
    fresh: dict[int, Part] = {}

    def new(file: File, size: int) -> Part:
        return program.new_temp(
            file, size + 3 & ~3 if file is File.SGPR else size, whole_wave=whole_wave and file is File.VGPR
        ).whole

    def at(slot: int) -> Source:
        location = locations[slot]
        assert location
        return location

    if demands.tied is not None:
        result, operand = at(0), at(demands.tied)
        assert isinstance(result, Part)
        shared = new(result.file, max(result.size, operand.size))
        fresh = {0: shared.part(0, result.size), demands.tied: shared.part(0, operand.size)}
    shares_temp = demands.wide and isinstance(locations[0], Part) and locations[0].size < locations[0].temp.size
    for slot in (*demands.vcc, *demands.misplaced, *misaligned, *[0] * shares_temp):
        if slot not in fresh:
            part = at(slot)
            assert isinstance(part, Part)
            # An SGPR that is read twice must stay one register, for the constant bus.
            twins = [
                each for each in range(result_count, len(locations)) if locations[each] == part and each not in fresh
            ]
            fresh |= dict.fromkeys(
                twins if slot >= result_count else [slot], new(part.file, part.size).part(0, part.size)
            )
    if not fresh:
        return [instruction]
    before: dict[Part, Source] = {part: at(slot) for slot, part in fresh.items() if slot >= result_count}
    after = [(old, part) for slot, part in fresh.items() if slot < result_count and isinstance(old := at(slot), Part)]
    results = [each._replace(target=fresh.get(slot, each.target)) for slot, each in enumerate(instruction.results)]
    operands = [
        each._replace(source=fresh.get(slot, each.source))
        for slot, each in enumerate(instruction.operands, result_count)
    ]
    code = [
        copy_of(before.items(), instruction.lines),
        rebuilt(instruction, results, operands),
        copy_of(after, instruction.lines),
    ]
    return [each for each in code if each.spec is not COPY or each.results]
