"""Shrinks a word of which only the low bytes go into a vector, so that its instruction can write them right there."""

from attrs import evolve

from ...machine.locations import File, Part, Temp
from ...machine.machine import Machine
from ...machine.program import Instruction, Program
from ...machine.specs import COPY, Unit
from ..liveness import parts_read, parts_written
from .demands import demands_of
from .editing import pairs_of, renamed, with_code

_HIGH_HALF = 1 << 2  # among the offsets of a slot


def narrow_results(program: Program, machine: Machine) -> Program:
    copied = (source for each in program.instructions() if each.spec is COPY for _, source in pairs_of(each))
    sizes = {each.temp: 0 for each in copied if isinstance(each, Part) and each.size <= 2 and _is_word(each.temp)}
    if not sizes:
        return program
    writers: dict[Temp, list[Instruction]] = {temp: [] for temp in sizes}
    for instruction in program.instructions():
        for part in parts_read(instruction):
            if part.temp in sizes:
                sizes[part.temp] = max(sizes[part.temp], part.offset + part.size)
        for part in parts_written(instruction):
            if part.temp in sizes:
                writers[part.temp].append(instruction)
    program = evolve(program)
    narrower = {}
    for temp, size in sizes.items():
        if size <= 2 and len(writers[temp]) == 1:
            narrow = program.new_temp(File.VGPR, size)
            if _can_write(writers[temp][0], temp, narrow, machine):
                narrower[temp] = narrow

    def rename(part: Part) -> Part:
        return (
            Part(narrower[part.temp], part.offset, min(part.size, sizes[part.temp])) if part.temp in narrower else part
        )

    return (
        with_code(program, lambda block: [renamed(each, rename) for each in block.instructions])
        if narrower
        else program
    )


def _is_word(temp: Temp) -> bool:
    return temp.size == 4 and temp.file is File.VGPR and not temp.whole_wave


def _can_write(writer: Instruction, temp: Temp, narrow: Temp, machine: Machine) -> bool:
    """Into a high half, beside a live low one, and with no other demand than before."""
    first = writer.results[0]
    if writer.spec.unit is Unit.PSEUDO or first.target != temp.whole or first.insert:
        return False
    before = demands_of(writer, machine)
    after = demands_of(renamed(writer, lambda part: narrow.whole if part.temp is temp else part), machine)
    is_no_worse = (before.tied, before.vcc, before.misplaced) == (after.tied, after.vcc, after.misplaced)
    return is_no_worse and bool(dict(after.offsets).get(0, 0) & _HIGH_HALF)
