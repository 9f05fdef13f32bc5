"""VOPD (GFX11, wave32): which two vector instructions can be issued as one."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from attrs import evolve

from .instruction import Instruction, Operand
from .legality import constant_of, encoded_size
from .locations import Const, File, Reg
from .machine import Machine
from .specs import Spec
from .spellings import reversed_bits, spellings

_FIRST_HALF_OPCODES = 16  # the others exist only as the second half
_BANKS = (4, 4, 2)  # of the VGPRs, for each of the three ports that read them
_SCALARS = 2


class _Half(NamedTuple):
    instruction: Instruction
    target: int
    banks: frozenset[tuple[int, int]]  # (port, bank)
    vgprs: frozenset[int]
    sgprs: frozenset[int]
    literals: frozenset[int]


def pair(first: Instruction, second: Instruction, machine: Machine) -> Instruction | None:
    """One instruction, with a partner, that does what `first` and then `second` do."""
    if first.partner or second.partner or (_parity(first), _parity(second)) not in ((0, 1), (1, 0)):
        return None
    for earlier, later in product(_halves(first, machine), _halves(second, machine)):
        if earlier.target in later.vgprs or earlier.banks & later.banks:
            continue
        literals = earlier.literals | later.literals
        if len(literals) > 1 or len(literals) + len(earlier.sgprs | later.sgprs) > _SCALARS:
            continue
        for x, y in ((earlier, later), (later, earlier)):
            form = x.instruction.form
            if form and form.opcode is not None and form.opcode < _FIRST_HALF_OPCODES and x.target not in y.vgprs:
                return evolve(x.instruction, partner=y.instruction)
    return None


def _parity(instruction: Instruction) -> int | None:
    target = instruction.results[0].target if instruction.results else None
    return target.number % 2 if isinstance(target, Reg) and target.file is File.VGPR else None


def _halves(instruction: Instruction, machine: Machine) -> Iterator[_Half]:
    for spec, operands in _spellings(instruction, machine):
        if not spec.dual:
            continue
        half = evolve(instruction, spec=spec, operands=list(operands), form=spec.dual)
        if not encoded_size(half, spec.dual, machine):
            continue
        vgprs, sgprs, literals = {}, set(), set()
        for port, (operand, slot) in enumerate(zip(operands, spec.dual.sources, strict=True)):
            source = operand.source
            if isinstance(source, Reg) and source.file is File.VGPR:
                vgprs[port] = source.number
            elif isinstance(source, Reg):
                sgprs.add(-1 if slot.fixed else source.number)  # an implied VCC counts by itself
            elif (constant := constant_of(operand, slot, machine)) and constant.literal is not None:
                literals.add(constant.literal)
        target = half.results[0].target
        assert isinstance(target, Reg)
        if len(sgprs) + len(literals) <= 1:
            banks = frozenset((port, number % _BANKS[port]) for port, number in vgprs.items())
            yield _Half(half, target.number, banks, frozenset(vgprs.values()), frozenset(sgprs), frozenset(literals))


def _spellings(instruction: Instruction, machine: Machine) -> Iterator[tuple[Spec, tuple[Operand, ...]]]:
    spec, operands = instruction.spec, tuple(instruction.operands)
    yield from spellings(spec, operands, machine)
    source = operands[0].source if operands else None
    if spec.name == "v_mov_b32":  # an addition reads it through another port
        yield machine.specs["v_add_u32"], (Operand(Const(0, 4)), operands[0])
    elif spec.name in ("v_bfrev_b32", "v_not_b32") and isinstance(source, Const) and source.size == 4:
        value = reversed_bits(source) if spec.name == "v_bfrev_b32" else Const(source.value ^ 0xFFFFFFFF, 4)
        yield machine.specs["v_mov_b32"], (Operand(value),)
