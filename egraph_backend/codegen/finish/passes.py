"""The last passes over a program, in order."""

from collections.abc import Callable

from ...machine.fitting import choose_encoding
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.half_swaps import expand_half_swaps
from ..ir.program import Program
from ..ir.register_sets import register_counts
from .clauses import with_clauses
from .control import control
from .delays import insert_delays
from .dual_issue import form_pairs
from .exports import lower_priority_after_exports
from .forwarding import insert_forwarding_waits
from .images import join_addresses, separate_nsa_from_exec_writes, separate_nsa_from_writelanes
from .matrices import separate_matrix_products
from .parameter_loads import protect_parameter_loads
from .rdna1 import separate_sequences
from .sgpr_hazards import insert_sgpr_waits
from .wait_states import insert_wait_states
from .waits import insert_waits
from .xnack import break_soft_clauses

_DEALLOCATE_VGPRS = 3  # the message
_MITIGATIONS: dict[str, list[Callable[[Program, Machine], None]]] = {
    "wait_states": [insert_wait_states],
    "stale_vccz": [],  # clean-up makes no branch on VCCZ there
    "xnack_replay": [break_soft_clauses],
    "rdna1_sequences": [separate_sequences],
    "branch_offset_3f": [],  # asm/branches.py knows the offsets
    "wmma": [separate_matrix_products],
    "valu_forwarding": [insert_forwarding_waits],
    "valu_read_sgpr": [insert_sgpr_waits],
    "nsa_after_writelane": [separate_nsa_from_writelanes],
    "nsa_after_exec_write": [separate_nsa_from_exec_writes],
    "lds_direct": [protect_parameter_loads],
    "export_priority": [lower_priority_after_exports],
}


def finish(program: Program, machine: Machine) -> None:
    """Makes an allocated program ready to assemble, in place."""
    expand_half_swaps(program, machine)
    for instruction in program.instructions():
        if "image" in instruction.spec.traits:
            join_addresses(instruction, machine)
        if instruction.spec.unit is not Unit.PSEUDO:
            choose_encoding(instruction, machine)
    if machine.has_dual_issue:
        for block in program.blocks:
            form_pairs(block, machine)
    insert_waits(program, machine)
    for hazard in machine.chip.hazards:
        for mitigate in _MITIGATIONS[hazard]:
            mitigate(program, machine)
    if machine.has("dealloc_vgprs"):
        _release_vgprs_early(program, machine)
    for block in program.blocks:
        if machine.has("clauses"):
            block.instructions = list(with_clauses(block.instructions, machine))
        if machine.has("delay_alu"):
            insert_delays(block, machine)


def _release_vgprs_early(program: Program, machine: Machine) -> None:
    """Lets another wave start while the stores of this one finish, if VGPRs are what it is waiting for.

    The message needs a NOP before it. It gives up scratch memory too, which stores may be on their way to. And it waits
    for exports, which take about as long as stores (Mesa 26's deallocate_vgprs).
    """
    if any(each.spec.unit is Unit.EXPORT for each in program.instructions()):
        return
    stores = any(each.spec.unit is Unit.VMEM and "store" in each.spec.traits for each in program.instructions())
    most_waves = machine.waves(1, 0, program.lds_size, program.workgroup_size)
    if not stores or program.scratch_size or machine.waves(register_counts(program, machine)[0]) >= most_waves:
        return
    for code in (block.instructions for block in program.blocks):
        if code and code[-1].spec.name == "s_endpgm":
            code[-1:-1] = [control(machine, "s_nop"), control(machine, "s_sendmsg", _DEALLOCATE_VGPRS)]
