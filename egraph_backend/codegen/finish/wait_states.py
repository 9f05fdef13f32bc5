"""The hazards of GFX7 to GFX9. Each is over after some wait states: an instruction is one, `s_nop N` is N + 1."""

from functools import partial

from attrs import define

from ...machine.instruction import Instruction
from ...machine.locations import M0, Reg
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.program import Block, Program
from ..ir.register_sets import EXEC_PAIR, SGPRS, VCC_PAIR, VGPRS, read_by, registers, written_by
from .control import control
from .dataflow import BitSets, rewrite_forward

_LONGEST = 5


@define
class _HazardState(BitSets):
    valu_writes: tuple[int, ...] = (0,) * _LONGEST  # by the wait states since
    wide_store: int = 0  # the data of the instruction before, if it is still being read
    mode_writes: int = 0  # bit n: n wait states ago
    m0_written: int = 0  # by the instruction before

    def advance(self, valu_writes: int = 0, wide_store: int = 0, *, writes_mode: bool = False) -> None:
        self.valu_writes = (valu_writes, *self.valu_writes[:-1])
        self.wide_store, self.m0_written = wide_store, 0
        self.mode_writes = (self.mode_writes << 1 | writes_mode) & 3

    def missing(self, read: int, distance: int) -> int:
        """The wait states that are lacking, if reading these registers needs `distance` after a VALU write."""
        return next((distance - age for age in range(distance) if self.valu_writes[age] & read), 0)


def insert_wait_states(program: Program, machine: Machine) -> None:
    rewrite_forward(program, _HazardState(), partial(_rewrite, machine))


def _rewrite(machine: Machine, block: Block, recent: _HazardState) -> list[Instruction]:
    code = []
    for instruction in block.instructions:
        spec = instruction.spec
        written = written_by(instruction) if spec.unit is Unit.VALU else 0
        too_soon_for_m0 = recent.m0_written and _reads_m0_early(instruction, machine)
        if missing := max(_missing_wait_states(instruction, written, recent), too_soon_for_m0):
            code.append(control(machine, "s_nop", missing - 1))
            for _ in range(missing):
                recent.advance()
        code.append(instruction)
        recent.advance(written, _wide_store_data(instruction), writes_mode="writes_mode" in spec.traits)
        recent.m0_written = spec.unit is Unit.SALU and bool(written_by(instruction) & 1 << M0)
    return code


def _reads_m0_early(instruction: Instruction, machine: Machine) -> bool:
    spec = instruction.spec
    is_lds_address = "interpolates" in spec.traits or "lane_address" in spec.traits
    return spec.name.startswith("s_sendmsg") or (is_lds_address and machine.has("m0_interp_hazard"))


def _missing_wait_states(instruction: Instruction, written: int, recent: _HazardState) -> int:
    """As many as LLVM asks for. ACO leaves out exec before VMEM, and the VGPRs that DPP does not permute."""
    spec = instruction.spec
    if spec.unit is Unit.VMEM:
        return recent.missing(read_by(instruction) & SGPRS | EXEC_PAIR, 5)
    if spec.unit is not Unit.VALU:
        if recent.mode_writes and spec.name.startswith(("s_setreg", "s_getreg")):
            return 2 if recent.mode_writes & 1 else 1
        return 0
    missing = int(bool(written & recent.wide_store))
    if "dpp_ctrl" in instruction.fields:
        return max(missing, recent.missing(EXEC_PAIR, 5), recent.missing(read_by(instruction) & VGPRS, 2))
    if spec.name in ("v_readlane_b32", "v_writelane_b32"):
        return max(missing, recent.missing(registers(instruction.operands[1].source), 4))
    if spec.name.startswith("v_div_fmas"):
        return max(missing, recent.missing(VCC_PAIR, 4))
    return missing


def _wide_store_data(instruction: Instruction) -> int:
    """Data of over 64 bits is read a cycle late, unless an SGPR offset holds the buffer instruction back as well."""
    spec, operands = instruction.spec, instruction.operands
    if spec.unit is not Unit.VMEM or not ("store" in spec.traits or "atomic" in spec.traits):
        return 0
    # An image instruction is slow enough with a descriptor of eight words, as ours all have.
    if "image" in spec.traits or (spec.name.startswith("buffer") and isinstance(operands[2].source, Reg)):
        return 0
    data = registers(operands[-1].source)
    return data if data.bit_count() > 2 else 0
