"""How a constant operand is encoded: inline, in the operand's own field, or as a literal word after the instruction."""

import struct
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from .instruction import Extend
from .locations import Const
from .specs import SourceSlot

LITERAL = 255
REPEATING = "pk_repeating_f16"  # the kind of a packed operand that has its inline constant in both halves
INLINE_INTEGERS = {128 + value: value for value in range(65)} | {192 + value: -value for value in range(1, 17)}
INLINE_FLOATS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532), 240))
_INVERSE_TWO_PI = 248
_WHOLE = 0, 1


class Encoded(NamedTuple):
    code: int  # of the operand
    literal: int | None = None
    halves: tuple[int, int] = _WHOLE  # in a packed operand, which half of the constant each half reads


@cache
def inline_values(kind: str, inverse_two_pi: bool) -> Mapping[int, int]:
    """The bits that each code stands for. A 16-bit integer instruction sees the floats as f32, of which it reads the
    low half unless it is packed."""
    size = 16 if kind in ("b16", "f16") else 64 if kind.endswith("64") else 32
    letter = "e" if kind.endswith("f16") else "d" if size == 64 else "f"
    floats = {code: int.from_bytes(struct.pack(f"<{letter}", each), "little") for code, each in INLINE_FLOATS.items()}
    if not inverse_two_pi:
        del floats[_INVERSE_TWO_PI]
    values = {code: value % (1 << size) for code, value in (INLINE_INTEGERS | floats).items()}
    return {code: (value & 0xFFFF) * 0x10001 for code, value in values.items()} if kind == REPEATING else values


@cache
def _inline_codes(kind: str, inverse_two_pi: bool) -> Mapping[int, int]:
    usable = inline_values(kind, inverse_two_pi).items()
    return {value: code for code, value in usable if kind != "b16" or code in INLINE_INTEGERS}


def constant_kind(slot: SourceSlot, extend: Extend) -> str:
    if slot.kind == "mix":
        return "f16" if extend is Extend.FLOAT else "f32"
    return "b32" if slot.kind == "s32" else slot.kind


def literal_value(literal: int, slot: SourceSlot) -> int:
    """What an operand makes of the literal word."""
    if slot.kind == "f64":
        return literal << 32
    return (_signed(literal, 4) if slot.kind == "i64" else literal) % (1 << 8 * slot.size)


def encode_constant(
    constant: Const, extend: Extend, swap: bool, slot: SourceSlot, inverse_two_pi: bool
) -> Encoded | None:
    """The shortest way that the slot allows."""
    kind = constant_kind(slot, extend)
    codes = _inline_codes(kind, inverse_two_pi) if slot.inline else {}
    values = list(_values(constant, extend, swap, 2 if kind == "f16" else slot.size))
    can_select = kind.startswith("pk_") and slot.stride == 2
    is_splat = constant.size == 2 and extend in (Extend.ANY, Extend.SPLAT)
    if can_select and is_splat and (found := _selected(constant.value * 0x10001, codes)):
        return found
    for value in values:
        if value in codes:
            return Encoded(codes[value])
    if can_select and (found := _selected(values[0], codes)):
        return found
    if can_select and extend is Extend.SPLAT and slot.literal:
        return Encoded(LITERAL, values[0] & 0xFFFF, (0, 0))
    literal = values[0] >> 32 if kind == "f64" else values[0] & 0xFFFFFFFF
    return Encoded(LITERAL, literal) if slot.literal and literal_value(literal, slot) == values[0] else None


def _values(constant: Const, extend: Extend, swap: bool, size: int) -> Iterator[int]:
    """The bits that the instruction may be given."""
    value, mask = constant.value, (1 << 8 * size) - 1
    if extend is Extend.SPLAT:
        yield (value & 0xFFFF) * 0x10001
    elif swap:
        yield value >> 16 | (value & 0xFFFF) << 16
    else:
        if extend is not Extend.SIGN:
            yield value & mask
        if extend is not Extend.ZERO:
            yield _signed(value, constant.size) & mask


def _selected(wanted: int, codes: Mapping[int, int]) -> Encoded | None:
    """An inline constant whose halves can be arranged into `wanted`."""
    low, high = wanted & 0xFFFF, wanted >> 16
    for value in (low, 0xFFFF0000 | low, low << 16, high, 0xFFFF0000 | high, high << 16):
        halves = value & 0xFFFF, value >> 16
        if value in codes and low in halves and high in halves:
            return Encoded(codes[value], None, (halves.index(low), halves.index(high)))
    return None


def _signed(value: int, size: int) -> int:
    sign = 1 << 8 * size - 1
    return (value ^ sign) - sign
