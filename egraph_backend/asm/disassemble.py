"""Bytes to a whole program, with its blocks, so that any compiler's code can be printed and measured as ours is."""

from collections.abc import Mapping

from ..codegen.ir.program import Block, Program
from ..machine.instruction import Instruction
from ..machine.machine import Machine
from ..support.errors import InputError
from .decode import decode


def disassemble(code: bytes, machine: Machine) -> Program:
    """All of `code` must be instructions."""
    return split_into_blocks(decode(code, machine))


def split_into_blocks(code: Mapping[int, Instruction]) -> Program:
    """`code` is by position, and so are the targets of its branches, until this makes them the indices of blocks."""
    targets = {each.fields["target"] for each in code.values() if _is_branch(each)}
    if astray := targets - code.keys():
        raise InputError(f"a branch goes to byte {min(astray):#x}, where no instruction starts")
    blocks: list[Block] = []
    index_of = {}
    for position, each in code.items():
        if not blocks or position in targets or _is_branch(blocks[-1].instructions[-1]):
            index_of[position] = len(blocks)
            blocks.append(Block(len(blocks)))
        blocks[-1].instructions.append(each)
    for block in blocks:
        last = block.instructions[-1]
        if last.spec.name not in ("s_branch", "s_endpgm") and block is not blocks[-1]:
            block.successors.append(block.index + 1)
        if _is_branch(last):
            last.fields["target"] = index_of[last.fields["target"]]
            block.successors.append(last.fields["target"])
        block.lane_successors = list(block.successors)
    loops = {top: block.index for block in blocks for top in block.successors if top <= block.index}
    for block in blocks:
        block.loop_depth = sum(top <= block.index <= end for top, end in loops.items())
    return Program(blocks)


def _is_branch(instruction: Instruction) -> bool:
    return "branch" in instruction.spec.traits
