"""VOPD (from GFX11, wave32): which two vector instructions can be issued as one."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from attrs import evolve

from .instruction import Instruction, Operand
from .legality import constant_of, encoded_size
from .locations import Const, File, Part, Reg, Source, Storage
from .machine import Machine
from .specs import Spec
from .spellings import reversed_bits, spellings

_BANKS = (4, 4, 2)  # of the VGPRs, for each of the three ports that read them
_FIRST_HALF_OPCODES = 16  # the others exist only as the second half
_SCALARS = 2


class Half(NamedTuple):
    """One spelling of an instruction as half of a pair. It may be on temporaries."""

    instruction: Instruction
    vgprs: dict[int, Storage]  # by port
    sgprs: frozenset[Storage]
    literals: frozenset[int]
    mask: Storage | None  # the implied VCC

    @property
    def can_lead(self) -> bool:
        form = self.instruction.form
        return form is not None and form.opcode is not None and form.opcode < _FIRST_HALF_OPCODES

    def goes_with(self, other: "Half") -> bool:
        """Given the right VGPRs."""
        literals, masks = self.literals | other.literals, {self.mask, other.mask} - {None}
        scalars = len(literals) + len(masks) + len(self.sgprs | other.sgprs)
        return (self.can_lead or other.can_lead) and len(literals) <= 1 and len(masks) <= 1 and scalars <= _SCALARS


def pair(first: Instruction, second: Instruction, machine: Machine) -> Instruction | None:
    """One instruction, with a partner, that does what `first` and then `second` do."""
    if first.partner or second.partner or (_parity(first), _parity(second)) not in ((0, 1), (1, 0)):
        return None
    for earlier, later in product(halves(first, machine), halves(second, machine)):
        if _reads_result(later, earlier) or not earlier.goes_with(later):
            continue
        if any(_number(ours) % banks == _number(theirs) % banks for ours, theirs, banks in rivals(earlier, later)):
            continue
        for x, y in ((earlier, later), (later, earlier)):
            if x.can_lead and not _reads_result(y, x):
                return evolve(x.instruction, partner=y.instruction)
    return None


def rivals(first: Half, second: Half) -> Iterator[tuple[Storage, Storage, int]]:
    """The VGPRs that are read through one port and so must be in different banks, with the number of banks."""
    return ((ours, second.vgprs[port], _BANKS[port]) for port, ours in first.vgprs.items() if port in second.vgprs)


def halves(instruction: Instruction, machine: Machine) -> Iterator[Half]:
    for spec, operands in _spellings(instruction, machine):
        if not spec.dual:
            continue
        half = evolve(instruction, spec=spec, operands=list(operands), form=spec.dual)
        if not encoded_size(half, spec.dual, machine):
            continue
        vgprs, sgprs, literals, mask = {}, set(), set(), None
        for port, (operand, slot) in enumerate(zip(operands, spec.dual.sources, strict=True)):
            source = operand.source
            if not isinstance(source, Reg | Part):
                if (constant := constant_of(operand, slot, machine)) and constant.literal is not None:
                    literals.add(constant.literal)
            elif source.file is File.VGPR:
                vgprs[port] = source
            elif slot.fixed:
                mask = source
            else:
                sgprs.add(source)
        if len(sgprs) + len(literals) + (mask is not None) <= 1:
            yield Half(half, vgprs, frozenset(sgprs), frozenset(literals), mask)


def _number(register: Source | None) -> int:
    assert isinstance(register, Reg)
    return register.number


def _reads_result(reader: Half, writer: Half) -> bool:
    return _number(writer.instruction.results[0].target) in map(_number, reader.vgprs.values())


def _parity(instruction: Instruction) -> int | None:
    target = instruction.results[0].target if instruction.results else None
    return target.number % 2 if isinstance(target, Reg) and target.file is File.VGPR else None


def _spellings(instruction: Instruction, machine: Machine) -> Iterator[tuple[Spec, tuple[Operand, ...]]]:
    spec, operands = instruction.spec, tuple(instruction.operands)
    yield from spellings(spec, operands, machine)
    source = operands[0].source if operands else None
    if spec.name == "v_mov_b32":  # an addition reads it through another port
        yield machine.specs["v_add_u32"], (Operand(Const(0, 4)), operands[0])
    elif spec.name in ("v_bfrev_b32", "v_not_b32") and isinstance(source, Const) and source.size == 4:
        value = reversed_bits(source) if spec.name == "v_bfrev_b32" else Const(source.value ^ 0xFFFFFFFF, 4)
        yield machine.specs["v_mov_b32"], (Operand(value),)
