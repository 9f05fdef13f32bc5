"""The hazards of GFX11, where a result may be forwarded wrongly. Most are settled by s_waitcnt_depctr."""

from functools import partial

from attrs import define

from ...machine.fitting import choose_encoding
from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import VCC, Reg
from ...machine.machine import Machine
from ...machine.specs import CONSTANT_DATA, Unit
from ..ir.program import Block, Program
from ..ir.register_sets import EXEC_PAIR, SGPRS, VCC_PAIR, VGPRS, read_by, registers, written_by
from ..ir.timing import MEMORY_UNITS
from .control import control
from .dataflow import BitSets, rewrite_forward

# Fields of s_waitcnt_depctr: clearing one waits for the writes that it names.
VALU_VGPR, VALU_SGPR, VALU_VCC, SALU_SGPR = 0xF000, 0x0E00, 0x0002, 0x0001
VMEM_SOURCES = 0x001C  # and this for VMEM and LDS to have read their operands

_PLAIN_SGPRS = (1 << VCC) - 1
_NO_TRANSCENDENTALS = (0,) * 6
_NO_WRITES = (0,) * 8


@define
class _HazardState(BitSets):
    """Sets of registers. Those in tuples are by the number of VALU instructions since."""

    last_transcendental: tuple[int, ...] = _NO_TRANSCENDENTALS
    earlier_transcendental: tuple[int, ...] = _NO_TRANSCENDENTALS  # with one more after it
    valu_writes: tuple[int, ...] = _NO_WRITES
    exec_writes: int = 0  # bit n: SALU wrote exec, and n VALU instructions have followed
    # Read by VALU as a lane mask. For ACO that matters until VALU reads any SGPR; for LLVM 22, until it is written.
    masks: int = 0
    unwritten_masks: int = 0
    masks_from_salu: int = 0  # and written since
    masks_from_valu: int = 0
    compared_into_exec: int = 0  # the last VALU instruction did

    def rewritten_masks(self, written: int) -> int:
        """Notes a write, and gives the registers that may not be read until it is awaited."""
        exposed = self.masks | self.unwritten_masks | self.masks_from_salu | self.masks_from_valu
        self.unwritten_masks &= ~written
        return written & SGPRS if written & exposed else 0

    def waited(self, fields: int) -> None:
        if fields & VALU_VGPR:
            self.last_transcendental = self.earlier_transcendental = _NO_TRANSCENDENTALS
            self.valu_writes, self.exec_writes, self.masks_from_valu = _NO_WRITES, 0, 0
        if fields & VALU_SGPR:
            self.masks_from_valu &= VCC_PAIR
        if fields & VALU_VCC:
            self.masks_from_valu &= ~VCC_PAIR
        if fields & SALU_SGPR:
            self.masks_from_salu = 0


def insert_forwarding_waits(program: Program, machine: Machine) -> None:
    rewrite_forward(program, _HazardState(), partial(_rewrite, machine))


def _rewrite(machine: Machine, block: Block, recent: _HazardState) -> list[Instruction]:
    code = []
    for original in block.instructions:
        for instruction in (*_separators(original, recent, machine), original):
            read, written = read_by(instruction), written_by(instruction)
            if fields := _needed_waits(instruction, written if instruction.spec is CONSTANT_DATA else read, recent):
                code.append(control(machine, "s_waitcnt_depctr", 0xFFFF & ~fields))
            code.append(instruction)
            recent.waited(fields | _implied_waits(instruction, read | written))
            if instruction.spec.unit is Unit.VALU:
                _record_valu(instruction, read, written, recent, machine)
            elif machine.wave_size == 64 and instruction.spec.unit in (Unit.SALU, Unit.PSEUDO):
                recent.exec_writes |= bool(written & EXEC_PAIR)
                recent.masks_from_salu |= recent.rewritten_masks(written)
    return code


def _separators(instruction: Instruction, recent: _HazardState, machine: Machine) -> list[Instruction]:
    if recent.compared_into_exec and instruction.spec.name.startswith("v_permlane"):
        return [permlane_separator(instruction, machine)]
    if instruction.spec is CONSTANT_DATA and written_by(instruction) & (recent.masks | recent.unwritten_masks):
        # It writes its pair and reads it back, with no room for a wait. This reads an SGPR and writes the pair first.
        pair = instruction.results[0].target
        assert isinstance(pair, Reg)
        separator = Instruction(machine.specs["v_cmp_eq_u32"], [Result(pair)], [Operand(pair.part(0, 4))] * 2)
        return [choose_encoding(separator, machine)]
    return []


def permlane_separator(permlane: Instruction, machine: Machine) -> Instruction:
    """To go between a v_cmpx and it. ACO takes v_nop to be enough, and LLVM does not."""
    source = permlane.operands[0].source
    assert isinstance(source, Reg)
    return choose_encoding(Instruction(machine.specs["v_mov_b32"], [Result(source)], [Operand(source)]), machine)


def _needed_waits(instruction: Instruction, read: int, recent: _HazardState) -> int:
    unit = instruction.spec.unit
    if unit in MEMORY_UNITS:
        return 0
    fields = SALU_SGPR if read & recent.masks_from_salu else 0
    if rewritten := read & recent.masks_from_valu:
        fields |= (VALU_VCC if rewritten & VCC_PAIR else 0) | (VALU_SGPR if rewritten & _PLAIN_SGPRS else 0)
    if unit is Unit.VALU and (_reads_transcendental(read, recent) or _straddles_exec_write(read, recent)):
        fields |= VALU_VGPR
    return fields


def _reads_transcendental(read: int, recent: _HazardState) -> bool:
    return any(map(read.__and__, recent.last_transcendental + recent.earlier_transcendental))


def _straddles_exec_write(read: int, recent: _HazardState) -> bool:
    """Two of the VGPRs were written just now, one before and one after SALU wrote exec."""
    if not recent.exec_writes:
        return False
    written = [each & read for each in recent.valu_writes]
    return any(
        written[older]
        and recent.exec_writes & (2 << older) - (2 << newer)
        and (written[newer] | written[older]).bit_count() > 1
        for newer in range(5)
        if written[newer]
        for older in range(newer + 1, newer + 4)
    )


def awaits_valu(instruction: Instruction) -> bool:
    """Whether all VGPRs have been written by the time that it issues."""
    spec = instruction.spec
    if spec.name == "s_waitcnt_depctr":
        return not instruction.fields.get("imm", 0) & VALU_VGPR
    is_memory = spec.unit in (Unit.VMEM, Unit.LDS, Unit.EXPORT)
    return is_memory and bool(instruction.operands) and "parameter" not in spec.traits


def _implied_waits(instruction: Instruction, touched: int) -> int:
    """What the hardware waits for by itself before it issues the instruction."""
    match instruction.spec.unit:
        case Unit.VMEM | Unit.LDS | Unit.EXPORT if awaits_valu(instruction):
            return VALU_VGPR
        case Unit.SMEM if instruction.operands:
            return VALU_SGPR | VALU_VCC
        case Unit.SALU:
            return (VALU_SGPR if touched & _PLAIN_SGPRS else 0) | (VALU_VCC if touched & VCC_PAIR else 0)
    return 0


def _record_valu(instruction: Instruction, read: int, written: int, recent: _HazardState, machine: Machine) -> None:
    spec = instruction.spec
    if "transcendental" in spec.traits and machine.has("trans_use_hazard"):
        recent.earlier_transcendental = (0, *recent.last_transcendental[:-1])
        recent.last_transcendental = (written, *_NO_TRANSCENDENTALS[1:])
    else:
        recent.earlier_transcendental = (0, *recent.earlier_transcendental[:-1])
        recent.last_transcendental = (0, *recent.last_transcendental[:-1])
    recent.compared_into_exec = bool(written & EXEC_PAIR)
    if machine.wave_size == 32:
        return
    recent.valu_writes = (written & VGPRS, *recent.valu_writes[:-1])
    recent.exec_writes = recent.exec_writes << 1 & 0xFF
    if read & SGPRS & ~EXEC_PAIR:
        recent.masks = 0
    recent.masks_from_valu |= recent.rewritten_masks(written)
    if spec.definition and spec.definition.parameters and spec.definition.parameters[-1].type == "mask":
        mask = registers(instruction.operands[len(spec.definition.parameters) - 1].source) & ~EXEC_PAIR
        recent.masks |= mask
        recent.unwritten_masks |= mask
