"""Exchanging the halves of a wave64 on GFX10, which has no instruction for it and permutes within halves only.

It has shared VGPRs: registers of 32 lanes that both halves see. They are numbered after the wave's own VGPRs, so
until allocation is done a pseudo instruction stands for the exchange.
"""

from functools import cache

from attrs import evolve

from ...machine.instruction import QUAD_IDENTITY, Instruction, Operand, Result
from ...machine.locations import File, Reg, vgpr
from ...machine.machine import Machine
from ...machine.specs import SourceSlot, Spec
from .program import Program

_NAME = "p_swap_halves"
_LOW_ROWS, _HIGH_ROWS = 0x3, 0xC


@cache
def swap_halves_spec(machine: Machine) -> Spec:
    """v_permlane64_b32, or something that the scheduler and the allocator can take for it."""
    if machine.has("permlane64"):
        return machine.specs["v_permlane64_b32"]
    move = machine.specs["v_mov_b32"]
    form = evolve(move.forms[0], sources=(SourceSlot(vgpr=True),))
    return evolve(move, name=_NAME, mnemonic=_NAME, forms=(form,), cycles=4)


def shared_vgprs(program: Program, machine: Machine) -> int:
    """Two would do, but they come at twice the granule of the others (ACO's emit_bpermute)."""
    return 2 * machine.vgpr_file.granule if any(each.spec.name == _NAME for each in program.instructions()) else 0


def expand_half_swaps(program: Program, machine: Machine) -> None:
    """On an allocated program."""
    program.shared_vgprs = shared_vgprs(program, machine)
    if not program.shared_vgprs:
        return
    registers = (
        each
        for instruction in program.instructions()
        for each, *_ in (*instruction.results, *instruction.operands)
        if isinstance(each, Reg) and each.file is File.VGPR
    )
    first_shared = machine.vgpr_file.allocated(max(each.start + each.size for each in registers) + 3 >> 2)
    for block in program.blocks:
        block.instructions = [
            each
            for instruction in block.instructions
            for each in (_swap(instruction, first_shared, machine) if instruction.spec.name == _NAME else [instruction])
        ]


def _swap(swap: Instruction, first_shared: int, machine: Machine) -> list[Instruction]:
    def move(target: Reg, source: Reg, rows: int) -> Instruction:
        fields = {"dpp_ctrl": QUAD_IDENTITY, "row_mask": rows, "bank_mask": 0xF}
        operands = [Operand(source), Operand(target)]
        return Instruction(machine.specs["v_mov_b32"], [Result(target)], operands, fields, lines=swap.lines)

    source, target = swap.operands[0].source, swap.results[0].target
    assert isinstance(source, Reg) and isinstance(target, Reg)
    source, low, high = vgpr(source.number), vgpr(first_shared), vgpr(first_shared + 1)
    return [
        move(low, source, _LOW_ROWS),
        move(high, source, _HIGH_ROWS),
        move(target, high, _LOW_ROWS),
        move(target, low, _HIGH_ROWS),
    ]
