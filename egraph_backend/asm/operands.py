"""The numbers that stand for registers and constants in an operand's field, and their names in assembly."""

from functools import cache

from ..machine.constants import (
    INLINE_FLOATS,
    INLINE_INTEGERS,
    LITERAL,
    REPEATING,
    Encoded,
    constant_kind,
    inline_values,
    literal_value,
)
from ..machine.instruction import Extend, Operand
from ..machine.legality import constant_of
from ..machine.locations import EXEC, M0, NULL, SCC, TTMP, VCC, Const, File, Reg, Source
from ..machine.machine import Machine
from ..machine.specs import SourceSlot

FIRST_VGPR = 256
_SCC = 253


class Undecodable(Exception):
    """Its argument says why."""


def register_code(register: Source | None, machine: Machine) -> int:
    if not isinstance(register, Reg):
        raise ValueError(f"expected a register, not {register}")
    if register.file is File.SCC:
        return _SCC
    return FIRST_VGPR + register.number if register.file is File.VGPR else _renumbered(register.number, machine)


def operand_code(operand: Operand, slot: SourceSlot, machine: Machine, *, as_literal: bool = False) -> Encoded:
    if not isinstance(operand.source, Const):
        return Encoded(register_code(operand.source, machine))
    if as_literal:
        return Encoded(LITERAL, operand.source.value)
    if not (constant := constant_of(operand, slot, machine)):
        raise ValueError(f"{operand.source} does not fit its operand")
    return constant


def read_register(code: int, size: int, machine: Machine) -> Reg:
    """`size` bytes from the start of the register."""
    count = -(-size // 4)
    if code >= FIRST_VGPR:
        if code + count > 2 * FIRST_VGPR:
            raise Undecodable("its registers run past v255")
        return Reg(File.VGPR, 4 * (code - FIRST_VGPR), size)
    number = _renumbered(code, machine)
    end = VCC + 2 if machine.sgprs == VCC else machine.sgprs  # ACO lets a range run on into VCC
    is_plain = number + count <= end and number % (count if count < 3 else 4) == 0
    if not (is_plain or (number, count) in _special_names(machine)):
        raise Undecodable(f"operand {code} is not a register of {size} bytes")
    return Reg(File.SGPR, 4 * number, size)


def read_source(code: int, literal: int, slot: SourceSlot, machine: Machine, extend: Extend = Extend.ANY) -> Operand:
    size = 2 if extend is Extend.FLOAT else slot.size
    inline = inline_values(constant_kind(slot, extend), machine.has("inverse_two_pi"))
    if (code in inline and (slot.inline or slot.literal)) or (code == LITERAL and slot.literal):
        value = inline[code] if code in inline else literal_value(literal, slot)
        return Operand(Const(value, slot.size).part(0, size), extend)
    if code == _SCC and slot.sgpr and (slot.inline or slot.literal):
        return Operand(SCC, Extend.ZERO if extend is Extend.ANY else extend)
    register = read_register(code, size, machine)
    if not (slot.vgpr if register.file is File.VGPR else slot.sgpr):
        raise Undecodable(f"{register_text(register, machine)} cannot be that operand")
    return Operand(register, extend)


def register_text(register: Source | None, machine: Machine, size: int = 0, *, half: bool = False) -> str:
    """`size` is what the instruction takes, if that is more."""
    assert isinstance(register, Reg)
    if register.file is File.SCC:
        return "src_scc"
    prefix, number, count = register.file.value, register.number, -(-max(size, register.size) // 4)
    if register.file is File.SGPR and (number, count) in _special_names(machine):
        return _special_names(machine)[number, count]
    if half and register.file is File.VGPR:
        return f"v{number}.{'h' if register.byte else 'l'}"
    return f"{prefix}{number}" if count == 1 else f"{prefix}[{number}:{number + count - 1}]"


def source_text(operand: Operand, encoded: Encoded, slot: SourceSlot, machine: Machine) -> str:
    if encoded.literal is not None:
        # LLVM would make an inline constant of it where it can.
        is_forced = encoded.literal in _inline_lookalikes(slot.kind, slot.true16)
        return f"lit({encoded.literal:#x})" if is_forced else f"{encoded.literal:#x}"
    if not isinstance(operand.source, Const):
        return register_text(operand.source, machine, slot.size, half=slot.true16)
    if slot.kind == REPEATING:
        return hex(operand.source.value)
    if encoded.code in INLINE_INTEGERS:
        return str(INLINE_INTEGERS[encoded.code])
    value = INLINE_FLOATS[encoded.code]
    return "0.15915494309189532" if slot.kind.endswith("64") and value * 2 % 1 else str(round(value, 8))


def _renumbered(number: int, machine: Machine) -> int:
    """GFX11 exchanged the numbers of M0 and the null register."""
    return M0 + NULL - number if machine.has("m0_after_null") and number in (M0, NULL) else number


@cache
def _special_names(machine: Machine) -> dict[tuple[int, int], str]:
    """By number and count of registers."""
    names = {(M0, 1): "m0"} | ({(NULL, 1): "null", (NULL, 2): "null"} if machine.has("null_register") else {})
    for number, name in ((VCC, "vcc"), (EXEC, "exec"), (machine.chip.flat_scratch, "flat_scratch")):
        if number:
            names |= {(number, 2): name, (number, 1): f"{name}_lo", (number + 1, 1): f"{name}_hi"}
    if machine.has("trap_temporaries"):
        names |= {(number, 1): f"ttmp{index}" for index, number in enumerate(TTMP)}
    return names


@cache
def _inline_lookalikes(kind: str, true16: bool) -> frozenset[int]:
    """The literals that LLVM may take for inline constants. Its idea of a 16-bit operand's type is not always ours."""
    if kind.startswith("k"):
        return frozenset()
    kinds = ("f16", "f32") if true16 or kind.endswith("16") or kind == "mix" else ("f32",)
    high_words = [value >> 32 for value in inline_values("f64", True).values() if kind == "f64"]
    return frozenset([*high_words, *(value for each in kinds for value in inline_values(each, True).values())])
