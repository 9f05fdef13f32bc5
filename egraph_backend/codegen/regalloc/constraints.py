"""The register constraints and hints of each temporary in a legalized program."""

from collections.abc import Iterator
from functools import cache

from attrs import define, field

from ...machine.instruction import Instruction
from ...machine.locations import VCC, File, Part, Temp
from ...machine.machine import Machine
from ...machine.specs import COPY, Unit
from ..ir.liveness import parts_read, parts_written
from ..ir.program import Block, Program
from .banks import BankConflict, find_bank_conflicts
from .editing import pairs_of, scc_live_across
from .legalize import UNENCODED, alignment
from .live_matrix import multiples
from .moves import spares_needed
from .ranges import Affinity, Clobbers, block_weight
from .requirements import LOW_VGPRS, requirements_of, slots

_PERIOD = 16  # bytes: the widest alignment


@define
class Constraints:
    clobbers: Clobbers = field(factory=Clobbers)
    pins: dict[Temp, int] = field(factory=dict)  # the byte at which each must start
    phases: dict[Temp, int] = field(factory=dict)  # bit n: it may start n bytes after a multiple of _PERIOD
    low: set[Temp] = field(factory=set)
    outside_vcc: set[Temp] = field(factory=set)
    # Hints:
    accumulators: list[Affinity] = field(factory=list)
    bank_conflicts: list[BankConflict] = field(factory=list)
    vcc_gains: dict[Temp, int] = field(factory=dict)  # the instructions that VCC may shorten
    nullable: set[Temp] = field(factory=set)  # may go to the null register, if nothing reads them
    exposed: set[Temp] = field(factory=set)  # VALU reads them, and on GFX12 later writes to their SGPRs then need waits

    def starts(self, temp: Temp, limit: int) -> int:
        """Bit n: it may start at byte n of a file of `limit` registers."""
        limit = min(limit, LOW_VGPRS) if temp in self.low else limit
        may_be_vcc = temp.file is File.SGPR and temp not in self.outside_vcc
        return _starts(self.phases.get(temp, -1), temp.size, may_be_vcc, limit)


@cache
def _starts(phases: int, size: int, may_be_vcc: bool, limit: int) -> int:
    phases &= multiples(size if size < 3 else 4, _PERIOD)
    room = multiples(1, 4 * limit - size + 1) | multiples(1, 9 - size if may_be_vcc else 0) << 4 * VCC
    return phases * multiples(_PERIOD, 1024) & room


def gather_constraints(program: Program, machine: Machine) -> Constraints:
    keeping_scc = {copy for block in program.blocks for copy in scc_live_across(block.instructions)}
    constraints = Constraints(Clobbers(spares=lambda copy, moves: spares_needed(moves, machine, copy in keeping_scc)))
    arguments = (part.temp for part in parts_written(program.blocks[0].instructions[0]))
    constraints.pins = {temp: temp.fixed.start for temp in arguments if temp.fixed}
    for block in program.blocks:
        if machine.has_dual_issue:
            constraints.bank_conflicts += find_bank_conflicts(block, machine)
        if "valu_read_sgpr" in machine.chip.hazards:
            constraints.exposed.update(_read_by_valu(block))
        for instruction in block.instructions:
            if instruction.spec not in UNENCODED:
                _note_instruction(constraints, instruction, machine, block_weight(block))
    return constraints


def _read_by_valu(block: Block) -> Iterator[Temp]:
    for instruction in block.instructions:
        if instruction.spec is COPY:
            moves = (source for to, source in pairs_of(instruction) if isinstance(to, Part) and to.file is File.VGPR)
            read = [each for each in moves if isinstance(each, Part)]
        else:
            read = parts_read(instruction) if instruction.spec.unit is Unit.VALU else []
        yield from (each.temp for each in read if each.file is File.SGPR)


def _note_instruction(constraints: Constraints, instruction: Instruction, machine: Machine, weight: int) -> None:
    parts = {slot: each for slot, each in enumerate(slots(instruction)) if isinstance(each, Part)}
    for part in parts.values():
        if part.size > 4 and part.temp.file is File.SGPR:
            _restrict(constraints, part, multiples(alignment(part), _PERIOD))
    if "pseudo_scalar" in instruction.spec.traits:
        constraints.outside_vcc.add(parts[0].temp)
    needs = requirements_of(instruction, machine)
    if needs.wide:
        constraints.clobbers.wide.add(instruction)
    for slot in needs.vcc:
        constraints.pins[parts[slot].temp] = 4 * VCC
    for slot, offsets in needs.offsets:
        _restrict(constraints, parts[slot], offsets * multiples(4, _PERIOD))
    for slot in needs.shorter_vcc:
        constraints.vcc_gains[parts[slot].temp] = constraints.vcc_gains.get(parts[slot].temp, 0) + 1
    if needs.low:
        constraints.low.update(part.temp for part in parts.values() if part.file is File.VGPR)
    if needs.shorter_tied is not None:
        constraints.accumulators.append(Affinity(parts[0], parts[needs.shorter_tied], weight))
    if needs.nullable is not None:
        constraints.nullable.add(parts[needs.nullable].temp)


def _restrict(constraints: Constraints, part: Part, phases: int) -> None:
    """`phases` are those of the part."""
    of_temp = (phases | phases << _PERIOD) >> part.offset % _PERIOD
    constraints.phases[part.temp] = constraints.phases.get(part.temp, -1) & of_temp
