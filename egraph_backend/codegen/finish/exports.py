"""GFX11.5's workaround for exports, as ACO's required_export_priority has it."""

from collections.abc import Iterator

from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.program import Program
from .control import control

_RAISED = 2


def lower_priority_after_exports(program: Program, machine: Machine) -> None:
    if not any(each.spec.unit is Unit.EXPORT for each in program.instructions()):
        return
    entry = program.blocks[0].instructions
    if not entry or entry[0].spec.name != "s_setprio":
        entry.insert(0, control(machine, "s_setprio"))
    for block in program.blocks:
        following = (each for later in program.blocks[block.index + 1 :] for each in later.instructions)
        block.instructions = list(_rewrite(block.instructions, next(following, None), machine))


def _rewrite(code: list[Instruction], after: Instruction | None, machine: Machine) -> Iterator[Instruction]:
    for index, instruction in enumerate(code, 1):
        if instruction.spec.name == "s_setprio":
            instruction.fields["imm"] = max(instruction.fields.get("imm", 0), _RAISED)
        yield instruction
        following = code[index] if index < len(code) else after
        if instruction.spec.unit is Unit.EXPORT and following and following.spec.unit is not Unit.EXPORT:
            goes_on = following.spec.name != "s_endpgm"
            yield control(machine, "s_setprio", 0)
            yield from [control(machine, "s_waitcnt_expcnt")] * goes_on
            yield from (control(machine, "s_nop") for _ in range(2))
            yield from [control(machine, "s_setprio", _RAISED)] * goes_on
