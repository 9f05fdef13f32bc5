"""Where each temporary of a legal program may go, and where it would like to."""

from functools import cache

from attrs import define, field

from ...machine.instruction import Instruction
from ...machine.locations import VCC, File, Part, Temp
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.liveness import parts_written
from ..ir.program import Program
from .banks import Aversion, bank_aversions
from .demands import LOW_VGPRS, NO_DEMANDS, Demands, demands_of, slots
from .editing import scc_live_across
from .legalize import UNENCODED, alignment
from .live_matrix import multiples
from .moves import spares_needed
from .ranges import Affinity, Clobbers, block_weight

_PERIOD = 16  # bytes: the widest alignment
_MEMORY_UNITS = (Unit.SMEM, Unit.VMEM, Unit.LDS)


@define
class Constraints:
    clobbers: Clobbers = field(factory=Clobbers)
    pins: dict[Temp, int] = field(factory=dict)  # the byte at which each must start
    phases: dict[Temp, int] = field(factory=dict)  # bit n: it may start n bytes after a multiple of _PERIOD
    low: set[Temp] = field(factory=set)
    # Wishes:
    accumulators: list[Affinity] = field(factory=list)
    aversions: list[Aversion] = field(factory=list)
    vcc_gains: dict[Temp, int] = field(factory=dict)  # the instructions that VCC may shorten
    shorter_low: set[Temp] = field(factory=set)
    nullable: set[Temp] = field(factory=set)  # if nothing reads them
    loaded: list[Temp] = field(factory=list)  # more than one register at a time

    def starts(self, temp: Temp, limit: int) -> int:
        """Bit n: it may start at byte n of a file of `limit` registers."""
        limit = min(limit, LOW_VGPRS) if temp in self.low else limit
        return _starts(self.phases.get(temp, -1), temp.size, temp.file is File.SGPR, limit)


@cache
def _starts(phases: int, size: int, scalar: bool, limit: int) -> int:
    phases &= multiples(size if size < 3 else 4, _PERIOD)
    room = multiples(1, 4 * limit - size + 1) | multiples(1, 9 - size if scalar else 0) << 4 * VCC
    return phases * multiples(_PERIOD, 1024) & room


def gather_constraints(program: Program, machine: Machine) -> Constraints:
    keeping_scc = {copy for block in program.blocks for copy in scc_live_across(block.instructions)}
    constraints = Constraints(Clobbers(spares=lambda copy, moves: spares_needed(moves, machine, copy in keeping_scc)))
    arguments = (part.temp for part in parts_written(program.blocks[0].instructions[0]))
    constraints.pins = {temp: temp.fixed.start for temp in arguments if temp.fixed}
    for block in program.blocks:
        if machine.has("vopd") and machine.wave_size == 32:
            constraints.aversions += bank_aversions(block, machine)
        for instruction in block.instructions:
            if instruction.spec not in UNENCODED:
                _note_instruction(constraints, instruction, machine, block_weight(block))
    return constraints


def _note_instruction(constraints: Constraints, instruction: Instruction, machine: Machine, weight: int) -> None:
    parts = {slot: each for slot, each in enumerate(slots(instruction)) if isinstance(each, Part)}
    for part in parts.values():
        if part.size > 4 and part.temp.file is File.SGPR:
            _restrict(constraints, part, multiples(alignment(part), _PERIOD))
    if instruction.results and 0 in parts and parts[0].size > 4 and instruction.spec.unit in _MEMORY_UNITS:
        constraints.loaded.append(parts[0].temp)
    if (demands := demands_of(instruction, machine)) is not NO_DEMANDS:
        _note_demands(constraints, demands, parts, weight)
        if demands.wide:
            constraints.clobbers.wide.add(instruction)


def _note_demands(constraints: Constraints, demands: Demands, parts: dict[int, Part], weight: int) -> None:
    for slot in demands.vcc:
        constraints.pins[parts[slot].temp] = 4 * VCC
    for slot, offsets in demands.offsets:
        _restrict(constraints, parts[slot], offsets * multiples(4, _PERIOD))
    for slot in demands.shorter_vcc:
        constraints.vcc_gains[parts[slot].temp] = constraints.vcc_gains.get(parts[slot].temp, 0) + 1
    if demands.low or demands.shorter_low:
        vectors = [part.temp for part in parts.values() if part.file is File.VGPR]
        (constraints.low if demands.low else constraints.shorter_low).update(vectors)
    if demands.shorter_tied is not None:
        constraints.accumulators.append(Affinity(parts[0], parts[demands.shorter_tied], weight))
    if demands.nullable is not None:
        constraints.nullable.add(parts[demands.nullable].temp)


def _restrict(constraints: Constraints, part: Part, phases: int) -> None:
    """`phases` are those of the part."""
    of_temp = (phases | phases << _PERIOD) >> part.offset % _PERIOD
    constraints.phases[part.temp] = constraints.phases.get(part.temp, -1) & of_temp
