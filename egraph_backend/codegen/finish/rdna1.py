"""The hazards of GFX10.1, under the names that ACO and LLVM give them."""

from functools import partial

from attrs import define

from ...machine.fitting import choose_encoding
from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import NULL, Const, Reg, sgpr
from ...machine.machine import Machine
from ...machine.specs import CONSTANT_DATA, Unit
from ..ir.program import Block, Program
from ..ir.register_sets import EXEC_PAIR, SGPRS, read_by, registers, written_by
from .control import control
from .dataflow import BitSets, rewrite_forward
from .forwarding import SALU_SGPR, VMEM_SOURCES

_LDS, _VMEM = 1, 2
_NULL = sgpr(NULL)
_REAL_SGPRS = SGPRS & ~registers(_NULL)


@define
class _HazardState(BitSets):
    # The SGPRs that instructions may still have to read, by their wait counter.
    read_by_loads: int = 0
    read_by_stores: int = 0
    read_by_lds: int = 0
    read_by_smem: int = 0
    exec_read: int = 0  # by another unit than the VALU
    compared_into_exec: int = 0  # the last VALU instruction did
    accessed: int = 0  # _LDS or _VMEM: the last of the two
    accessed_before_branch: int = 0

    def vector_sources_read(self) -> None:
        self.read_by_loads = self.read_by_stores = self.read_by_lds = 0


def separate_sequences(program: Program, machine: Machine) -> None:
    rewrite_forward(program, _HazardState(), partial(_rewrite, machine))


def _rewrite(machine: Machine, block: Block, recent: _HazardState) -> list[Instruction]:
    code = []
    for instruction in block.instructions:
        while cure := _cure(instruction, recent, machine):
            code.append(cure)
            _record(cure, recent, machine)
        code.append(instruction)
        _record(instruction, recent, machine)
    return code


def _cure(instruction: Instruction, recent: _HazardState, machine: Machine) -> Instruction | None:
    spec, written = instruction.spec, written_by(instruction)
    if spec.unit is Unit.VALU:
        if written & recent.read_by_smem:  # SMEMtoVectorWriteHazard
            return _move("s_mov_b32", _NULL, Const(0, 4), machine)
        if written & EXEC_PAIR and recent.exec_read:  # VcmpxExecWARHazard
            return control(machine, "s_waitcnt_depctr", 0xFFFF & ~SALU_SGPR)
        if recent.compared_into_exec and spec.name.startswith("v_permlane"):  # VcmpxPermlaneHazard
            source = instruction.operands[0].source
            assert isinstance(source, Reg)
            return _move("v_mov_b32", source, source, machine)
    elif spec.unit in (Unit.SALU, Unit.SMEM) or spec is CONSTANT_DATA:
        if written & (recent.read_by_loads | recent.read_by_stores | recent.read_by_lds):  # VMEMtoScalarWriteHazard
            return control(machine, "s_waitcnt_depctr", 0xFFFF & ~VMEM_SOURCES)
    elif (memory := _memory(instruction)) and recent.accessed_before_branch & ~memory:  # LdsBranchVmemWARHazard
        return control(machine, "s_waitcnt_vscnt")
    return None


def _move(name: str, target: Reg, source: Reg | Const, machine: Machine) -> Instruction:
    return choose_encoding(Instruction(machine.specs[name], [Result(target)], [Operand(source)]), machine)


def _memory(instruction: Instruction) -> int:
    return {Unit.LDS: _LDS, Unit.VMEM: _VMEM}.get(instruction.spec.unit, 0)


def _record(instruction: Instruction, recent: _HazardState, machine: Machine) -> None:
    unit, read, written = instruction.spec.unit, read_by(instruction) & _REAL_SGPRS, written_by(instruction)
    if "interpolates" in instruction.spec.traits:  # ACO does not rely on it to end a hazard
        return
    if unit is Unit.VALU:
        recent.vector_sources_read()
        recent.compared_into_exec = bool(written & EXEC_PAIR)
        if written & _REAL_SGPRS and instruction.spec.name not in ("v_readlane_b32", "v_readfirstlane_b32"):
            recent.exec_read = 0
        return
    if memory := _memory(instruction):
        read |= EXEC_PAIR
        recent.accessed, recent.accessed_before_branch = memory, 0
        if unit is Unit.LDS:
            recent.read_by_lds |= read
        elif written:
            recent.read_by_loads |= read
        else:
            recent.read_by_stores |= read
    elif unit is Unit.SMEM:
        recent.read_by_smem |= read
    elif unit is Unit.SALU and written:
        recent.read_by_smem = 0
    elif unit is Unit.CONTROL:
        _record_control(instruction, recent, machine)
    if unit is not Unit.PSEUDO and (read & EXEC_PAIR or "reads_exec" in instruction.spec.traits):
        recent.exec_read = 1


def _record_control(instruction: Instruction, recent: _HazardState, machine: Machine) -> None:
    name, imm = instruction.spec.name, instruction.fields.get("imm", 0)
    if name == "s_waitcnt":
        counts = machine.chip.unpack_waitcnt(imm)
        if not counts["vm"]:
            recent.read_by_loads = 0
        if not counts["lgkm"]:
            recent.read_by_lds = recent.read_by_smem = 0
    elif name == "s_waitcnt_vscnt" and not imm:
        recent.read_by_stores = recent.accessed = recent.accessed_before_branch = 0
    elif name == "s_waitcnt_depctr":
        if not imm & VMEM_SOURCES:
            recent.vector_sources_read()
        if not imm & SALU_SGPR:
            recent.exec_read = 0
    elif "target" in instruction.fields:
        recent.accessed_before_branch |= recent.accessed
