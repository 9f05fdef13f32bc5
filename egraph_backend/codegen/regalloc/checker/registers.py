"""The checks that need only one instruction at a time."""

from collections.abc import Iterator

from ....machine.fitting import fits
from ....machine.instruction import Instruction
from ....machine.locations import EXEC, M0, NULL, TTMP, VCC, File, Part, Reg
from ....machine.machine import Machine
from ....machine.specs import COPY, Unit
from ...ir.program import Program
from .cells import Matched, overlap, registers_among, sources_of, targets_of
from .faults import AllocationError, Fault


class RegisterChecks:
    def __init__(self, machine: Machine, vgprs: int, sgprs: int, allocated: Program) -> None:
        self._machine = machine
        self._limits = {File.VGPR: vgprs, File.SGPR: sgprs}
        spills = (each for each in allocated.instructions() if each.rule == "spill")
        self._lane_holders = {targets_of(each)[0] for each in spills if each.spec.name == "v_writelane_b32"}

    def check(self, paired: list[list[Matched]]) -> None:
        set_up = [at for at, (old, _) in enumerate(paired[0]) if old and old.rule == "scratch" and old.spec is not COPY]
        for _, new in paired[0][: max(set_up, default=0)]:
            if new and new.rule == "spill" and new.spec.unit is Unit.VMEM:
                raise AllocationError(Fault.OUT_OF_RANGE, 0, new, "scratch is not yet set up")
        for index, block in enumerate(paired):
            for old, new in block:
                if new:
                    for fault, detail in self._faults(old, new):
                        raise AllocationError(fault, index, new, detail)

    def _faults(self, old: Instruction | None, new: Instruction) -> Iterator[tuple[Fault, object]]:
        targets, sources = targets_of(new), sources_of(new)
        given = targets_of(old) + sources_of(old) if old else []
        if any(isinstance(each, Part) for each in [r.target for r in new.results] + [o.source for o in new.operands]):
            yield Fault.CHANGED, "a temporary is left"
        if old is None and len(targets) < len(new.results):
            yield Fault.OVERLAP, "a copy or spill writes SCC"
        for register in targets + sources:
            reads_ttmp = register.file is File.SGPR and register.number in TTMP and register not in targets
            if not (register in given or reads_ttmp or self._in_range(register, new)):
                yield Fault.OUT_OF_RANGE, register
            alignment = 1 if register.number == NULL else 16 if register.size > 8 else 8 if register.size > 4 else 1
            if register.file is File.SGPR and new.spec.unit is not Unit.PSEUDO and register.start % alignment:
                yield Fault.MISALIGNED, register
        if new.spec.unit is not Unit.PSEUDO and not fits(new, self._machine):
            yield Fault.NO_ENCODING, (targets, sources)
        for index, target in enumerate(targets):
            others = targets[:index] + self._read_late(new)
            if not (new.rule == "spill" and new.spec.name == "v_writelane_b32"):
                others += self._lane_holders
            if any(overlap(target, other) for other in others) and (target.file, target.number) != (File.SGPR, NULL):
                yield Fault.OVERLAP, target

    def _in_range(self, register: Reg, instruction: Instruction) -> bool:
        first, last = register.number, (register.start + register.size - 1) // 4
        if last < self._limits[register.file] or register.file is File.VGPR:
            return last < self._limits[register.file]
        if first == NULL:
            return self._machine.has("null_register") and register not in sources_of(instruction)
        return VCC <= first <= last <= VCC + 1 or (instruction.spec is COPY and first in (M0, EXEC, EXEC + 1))

    def _read_late(self, instruction: Instruction) -> list[Reg]:
        """The operands that the hardware may read after it has begun to write the results."""
        name, machine = instruction.spec.name, self._machine
        forwards = name.partition(".")[0] in machine.chip.checked.forwards_to_itself
        late = [each for each in sources_of(instruction) if forwards and each.file is File.VGPR]
        if "matrix" in instruction.spec.traits:
            late = sources_of(instruction)[: 2 if sources_of(instruction)[-1:] == targets_of(instruction) else None]
        writes_mask = any(
            each.file is File.SGPR and each.size == 8 and each.number < M0 for each in targets_of(instruction)
        )
        if instruction.spec.unit is Unit.VALU and machine.has("simd32") and machine.wave_size == 64 and writes_mask:
            operands = instruction.operands[: 2 if name.startswith(("v_addc", "v_subb")) else None]
            late += [each for each in registers_among(operand.source for operand in operands) if each.file is File.SGPR]
        return late
