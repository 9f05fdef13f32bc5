"""Puts copies around whatever cannot take just any register, so that a temporary's constraints never conflict.

Coalescing removes nearly all of them again.
"""

from itertools import takewhile

from attrs import evolve

from ...machine.instruction import Instruction, Result
from ...machine.locations import File, Part, Source
from ...machine.machine import Machine
from ...machine.specs import COPY, ENTRY, KEEP, UNDEFINE
from ..ir.liveness import byte_mask, parts_written, read_late
from ..ir.program import Block, Program
from ..lower.entry import ENTRY_RULE
from ..lower.scratch import SETUP_RULE
from .editing import Pair, copy_of, rebuilt, with_code
from .requirements import UNCONSTRAINED, Requirements, requirements_of, slots, with_slots

UNENCODED = COPY, ENTRY, KEEP, UNDEFINE  # they take any registers


def legalize(program: Program, machine: Machine) -> Program:
    program = evolve(program)

    def legal(block: Block) -> list[Instruction]:
        code = block.instructions if block.index else _with_free_arguments(block.instructions, program)
        return [new for old in code for new in _legalized(old, program, machine)]

    return with_code(program, legal)


def alignment(part: Part) -> int:
    """In bytes, as an operand or a result of a real instruction."""
    if part.size > 4 and part.temp.file is File.SGPR:
        return 8 if part.size == 8 else 16
    return 4 if part.size > 2 else 1


def _overlap(first: Source | None, second: Source) -> bool:
    if not (isinstance(first, Part) and isinstance(second, Part)):
        return False
    return first.temp is second.temp and bool(byte_mask(first) & byte_mask(second))


def _with_free_arguments(code: list[Instruction], program: Program) -> list[Instruction]:
    """An argument may leave the register that it arrives in; a VGPR not before exec and scratch are set up."""
    entry, *rest = code
    pairs = []
    for part in parts_written(entry):
        arrival = evolve(program.new_temp(part.file, part.temp.size), fixed=part.temp.fixed)
        pairs.append((part, part._replace(temp=arrival)))
    scalars, vectors = (copy_of(pair for pair in pairs if pair[0].file is file) for file in (File.SGPR, File.VGPR))
    set_up = list(takewhile(lambda each: each.rule in (SETUP_RULE, ENTRY_RULE), rest))
    entry = rebuilt(entry, [Result(arrival) for _, arrival in pairs], [])
    return [entry, scalars, *set_up, vectors, *rest[len(set_up) :]]


def _legalized(instruction: Instruction, program: Program, machine: Machine) -> list[Instruction]:
    """The instruction on fresh temporaries where it needs them, between the copies to and from those."""
    if instruction.spec in UNENCODED:
        return [instruction]
    old, first_operand = slots(instruction), len(instruction.results)
    misplaced = [slot for slot, each in enumerate(old) if isinstance(each, Part) and each.offset % alignment(each)]
    for late in read_late(instruction):
        misplaced += [slot for slot in range(first_operand) if _overlap(old[slot], late)]
    needs = requirements_of(instruction, machine)
    fresh = _fresh_parts(instruction, needs, misplaced, program) if misplaced or needs is not UNCONSTRAINED else {}
    if not fresh:
        return [instruction]
    before = {part: source for slot, part in fresh.items() if slot >= first_operand and (source := old[slot])}
    after = [(to, part) for slot, part in fresh.items() if slot < first_operand and isinstance(to := old[slot], Part)]
    new = with_slots(instruction, fresh)
    code = [copy_of(map(_widened, before.items()), new.lines), new, copy_of(map(_widened, after), new.lines)]
    return [each for each in code if each is new or each.results]


def _widened(pair: Pair) -> Pair:
    """SGPRs are copied whole, even for an instruction that uses only the low half."""
    target, source = pair
    return (target.part(0, 4), source.part(0, 4)) if target.file is File.SGPR and target.size < 4 else pair


def _fresh_parts(
    instruction: Instruction, needs: Requirements, misplaced: list[int], program: Program
) -> dict[int, Part]:
    """By slot. An operand that is read twice stays one register, which the constant bus may need."""
    locations = dict(enumerate(slots(instruction)))
    first_operand = len(instruction.results)
    whole_wave = any(isinstance(each, Part) and each.temp.whole_wave for each in locations.values())
    fresh: dict[int, Part] = {}

    def isolate(*sharing: int) -> None:
        sources = [source for slot in sharing if (source := locations[slot])]
        assert isinstance(sources[0], Part)
        file, size = sources[0].file, max(each.size for each in sources)
        is_vector = file is File.VGPR
        temp = program.new_temp(file, size if is_vector else size + 3 & ~3, whole_wave=whole_wave and is_vector)
        for slot, source in zip(sharing, sources, strict=True):
            twins = [each for each in locations if min(slot, each) >= first_operand and locations[each] == source]
            for each in [slot, *twins] if isinstance(source, Part) else [slot]:
                fresh.setdefault(each, Part(temp, 0, source.size))

    if needs.tied is not None:
        isolate(0, needs.tied)
    result = locations[0]
    if needs.wide and isinstance(result, Part) and result.size < result.temp.size:  # it would clobber its neighbours
        misplaced = [*misplaced, 0]
    for slot in (*needs.vcc, *needs.misplaced, *misplaced):
        if slot not in fresh:
            isolate(slot)
    return fresh
