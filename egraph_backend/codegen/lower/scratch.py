"""Makes scratch memory usable: each generation finds it in its own way.

GFX7 and GFX8 reach it through a buffer descriptor. GFX9 and GFX10 add the wave's offset to the base, and put the sum
in the FLAT_SCRATCH register. GFX11 starts a wave with that done.
"""

from attrs import evolve

from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import SCC, Const, File, Part, Source, Storage, sgpr
from ...machine.machine import Machine
from ...machine.memory_model import Access, Space
from ...nir.stages import Stage
from ...support.errors import UnsupportedError
from ..ir.builder import Builder
from ..ir.program import Block, Program
from .memory import vector_stem, width_suffix

SETUP_RULE = "scratch"

_TABLE = Access(Space.GLOBAL, reorderable=True)
_NO_BOUND = 0xFFFFFFFF
# The base has the descriptor's swizzle flag in its top bit. Adding this leaves a sign-extended 48-bit address.
_TO_ADDRESS = 0x7FFF0000
_FLAT_SCRATCH_HWREGS = 20, 21
_WHOLE_HWREG = 31 << 11


def uses_scratch(program: Program) -> bool:
    return any(map(_is_scratch, program.instructions()))


def can_use_scratch(program: Program, machine: Machine) -> bool:
    return machine.has("architected_scratch") or not (program.scratch_base is None or program.scratch_offset is None)


def with_scratch(program: Program, machine: Machine) -> Program:
    """The program with the set-up after its entry. Before GFX9 the buffer instructions that had no descriptor are
    complete, and `scratch_base` is the descriptor."""
    if machine.has("architected_scratch"):
        return program
    if program.scratch_base is None or program.scratch_offset is None:
        raise UnsupportedError("this needs scratch memory, and the ABI has no `ring_offsets` and `scratch_offset`")
    table = base = program.scratch_base.whole
    offset = program.scratch_offset.whole
    program = evolve(program, blocks=[evolve(block, instructions=[*block.instructions]) for block in program.blocks])
    builder = Builder(machine, program, Block(0))
    if program.stage is not Stage.COMPUTE:  # there it points to a table, which starts with the base
        builder.emit("s_load_dwordx2", [loaded := builder.temp(File.SGPR, 8)], [base, None]).access = _TABLE
        base = loaded
    if machine.has("buffer_scratch"):
        descriptor = builder.temp(File.SGPR, 16)
        _add(builder, descriptor, base, offset, 0)
        rest = [Const(_NO_BOUND, 4), Const(machine.chip.scratch_descriptor, 4)]
        builder.copy([descriptor.part(8, 4), descriptor.part(12, 4)], rest)
        program.scratch_base = descriptor.temp
        for block in program.blocks:
            block.instructions = [_completed(each, descriptor) for each in block.instructions]
    elif machine.has("flat_scratch_sgprs"):
        _add(builder, sgpr(machine.chip.flat_scratch, 2), base, offset, _TO_ADDRESS)
    else:
        address = builder.temp(File.SGPR, 8)
        _add(builder, address, base, offset, _TO_ADDRESS)
        for index, hwreg in enumerate(_FLAT_SCRATCH_HWREGS):
            builder.emit("s_setreg_b32", [], [address.part(4 * index, 4)], imm=_WHOLE_HWREG | hwreg)
    for instruction in builder.block.instructions:
        instruction.rule = SETUP_RULE
    code = program.blocks[0].instructions
    absent = [each for each in (Result(table), Result(offset)) if each not in code[0].results]
    code[:1] = [evolve(code[0], results=code[0].results + absent), *builder.block.instructions]
    return program


def split_address(address: int, machine: Machine) -> tuple[int | None, int]:
    """The constant for an access's scalar operand, if it needs an SGPR, and its offset field."""
    reach = machine.chip.offsets["mubuf" if machine.has("buffer_scratch") else "scratch"].stop
    offset = address % min(reach, 4096)
    if machine.has("buffer_scratch"):  # the scalar offset is added after the lanes are interleaved
        return (address - offset) * machine.wave_size or None, offset
    return (None if address == offset and machine.has("scratch_vaddr_enable") else address - offset), offset


def access(program: Program, machine: Machine, data: Part, base: Part | None, offset: int, store: bool) -> Instruction:
    """A load or store of whole registers, at an address from `split_address`. Scratch must have been set up."""
    sources: list[Source | None] = [None, base]
    if machine.has("buffer_scratch"):
        assert program.scratch_base
        sources = [program.scratch_base.whole, None, base or Const(0, 4)]
    name = f"{vector_stem(machine, Space.SCRATCH)}_{'store' if store else 'load'}_{width_suffix(data.size)}"
    operands = [Operand(source) for source in ([*sources, data] if store else sources)]
    results = [] if store else [Result(data)]
    return Instruction(machine.specs[name], results, operands, {"offset": offset}, access=Access(Space.SCRATCH))


def _is_scratch(instruction: Instruction) -> bool:
    return instruction.access is not None and instruction.access.space is Space.SCRATCH


def _completed(instruction: Instruction, descriptor: Part) -> Instruction:
    if not _is_scratch(instruction):
        return instruction
    _, voffset, soffset, *data = instruction.operands
    return evolve(instruction, operands=[Operand(descriptor), voffset, Operand(soffset.source or Const(0, 4)), *data])


def _add(builder: Builder, target: Storage, base: Part, low: Part, high: int) -> None:
    builder.emit("s_add_u32", [target.part(0, 4)], [base.part(0, 4), low])
    builder.emit("s_addc_u32", [target.part(4, 4)], [base.part(4, 4), Const(high, 4), SCC])
