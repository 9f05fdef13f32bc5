"""lds_param_load does not wait for the earlier users of its VGPR (LdsDirectVALUHazard and LdsDirectVMEMHazard)."""

from functools import partial

from attrs import define

from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.program import Block, Program
from ..ir.register_sets import VGPRS, read_by, written_by
from .control import control
from .dataflow import BitSets, rewrite_forward
from .forwarding import VMEM_SOURCES, awaits_valu

_NO_WAIT = 15  # as `wait_vdst`, the number of VALU instructions that may be unfinished
_UNUSED = (0,) * _NO_WAIT


@define
class _InUse(BitSets):
    """Sets of VGPRs. Those in tuples are by the number of VALU instructions since."""

    by_valu: tuple[int, ...] = _UNUSED
    uncounted: tuple[int, ...] = _UNUSED  # a transcendental, which runs beside the others, is the user or came after it
    by_memory: int = 0


def protect_parameter_loads(program: Program, machine: Machine) -> None:
    if any("parameter" in each.spec.traits for each in program.instructions()):
        rewrite_forward(program, _InUse(), partial(_rewrite, machine))


def _rewrite(machine: Machine, block: Block, in_use: _InUse) -> list[Instruction]:
    code = []
    for instruction in block.instructions:
        if "parameter" in instruction.spec.traits:
            code += _protect(instruction, in_use, machine)
        else:
            _record(instruction, in_use)
        code.append(instruction)
    return code


def _protect(load: Instruction, in_use: _InUse, machine: Machine) -> list[Instruction]:
    """Sets its fields, and gives what must go before it."""
    target = written_by(load)
    count = next((age for age, used in enumerate(in_use.by_valu) if used & target), _NO_WAIT)
    load.fields["wait_vdst"] = 0 if any(used & target for used in in_use.uncounted) else count
    if not load.fields["wait_vdst"]:
        in_use.by_valu = in_use.uncounted = _UNUSED
    must_wait = bool(in_use.by_memory & target)
    if must_wait:
        in_use.by_memory = 0
    if machine.has("parameter_load_waits"):
        load.fields["wait_vsrc"] = int(not must_wait)
        return []
    return [control(machine, "s_waitcnt_depctr", 0xFFFF & ~VMEM_SOURCES)] * must_wait


def _record(instruction: Instruction, in_use: _InUse) -> None:
    unit, used = instruction.spec.unit, (read_by(instruction) | written_by(instruction)) & VGPRS
    if unit is Unit.VALU:
        in_use.by_valu, in_use.uncounted = (used, *in_use.by_valu[:-1]), (0, *in_use.uncounted[:-1])
        if "transcendental" in instruction.spec.traits:
            in_use.uncounted = in_use.by_valu
    elif awaits_valu(instruction):
        in_use.by_valu = in_use.uncounted = _UNUSED
    if unit in (Unit.VALU, Unit.EXPORT):
        in_use.by_memory = 0
    elif unit in (Unit.VMEM, Unit.LDS):
        in_use.by_memory |= used
