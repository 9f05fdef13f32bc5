"""Narrows the results whose low byte or half is packed into a word, and whose other bytes nothing reads.

Register allocation can then have the instruction write its part of the word in place: through an SDWA destination
select, or as a d16 load.
"""

from ...machine.fitting import shortest
from ...machine.instruction import Instruction
from ...machine.locations import File, Part, Temp
from ...machine.machine import Machine
from ...machine.specs import COPY, Unit
from ..ir.program import Program


def narrow_results(program: Program, machine: Machine) -> None:
    packed = {
        source.temp
        for copy in program.instructions()
        if copy.spec is COPY
        for result, (source, *_) in zip(copy.results, copy.operands, strict=True)
        if isinstance(source, Part) and source.file is File.VGPR and source.size < 4 and source.temp.size == 4
        if isinstance(result.target, Part) and result.target.temp.size > source.size
    }
    if not packed:
        return
    writers: dict[Temp, list[Instruction]] = {}
    readers: dict[Temp, list[tuple[Instruction, int, Part]]] = {temp: [] for temp in packed}
    for instruction in program.instructions():
        for result in instruction.results:
            if isinstance(result.target, Part) and result.target.temp in packed:
                writers.setdefault(result.target.temp, []).append(instruction)
        for index, (source, *_) in enumerate(instruction.operands):
            if isinstance(source, Part) and source.temp in packed:
                readers[source.temp].append((instruction, index, source))
    for temp, (writer, *others) in writers.items():
        size = max(part.offset + part.size for _, _, part in readers[temp])
        if others or size > 2 or temp.whole_wave or not _can_narrow(writer, size, machine):
            continue
        whole, narrow = writer.results[0], program.new_temp(File.VGPR, size)
        writer.results[0] = whole._replace(target=narrow.whole)
        if not shortest(writer, machine):
            writer.results[0] = whole
            continue
        for reader, index, part in readers[temp]:
            reader.operands[index] = reader.operands[index]._replace(source=part._replace(temp=narrow))


def _can_narrow(writer: Instruction, size: int, machine: Machine) -> bool:
    if len(writer.results) != 1 or writer.results[0].insert or "cross_lane" in writer.spec.traits:
        return False
    if writer.spec.unit is Unit.VALU:
        return "dpp_ctrl" not in writer.fields
    if writer.spec.unit is Unit.VMEM and machine.has("loads_write_out_of_order"):
        return False  # the load of one half would wait for that of the other
    return size == 2 and "zero_extends" in writer.spec.traits and "also" in writer.spec.traits
