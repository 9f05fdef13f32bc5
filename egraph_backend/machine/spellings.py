"""The other ways to write an instruction that give the same results. Some have shorter or more lenient encodings."""

from collections.abc import Iterator
from itertools import permutations

from .instruction import Extend, Operand
from .locations import Const
from .machine import Machine
from .specs import Spec, Unit

Spelling = tuple[Spec, tuple[Operand, ...]]

_WORD = 0xFFFFFFFF


def spellings(spec: Spec, operands: tuple[Operand, ...], machine: Machine) -> Iterator[Spelling]:
    """The instruction as it stands comes first."""
    for ordered, arranged in _orders(spec, operands, machine):
        yield ordered, arranged
        for name in (*ordered.traits.get("accumulates", ()), *ordered.traits.get("also", ())):
            if (other := machine.specs.get(str(name))) and (adapted := _adapted(arranged, ordered, other)):
                yield other, adapted
    if spec.name in ("s_mov_b32", "s_mov_b64", "v_mov_b32") and operands[0] == Operand(operands[0].source):
        constant = operands[0].source
        if isinstance(constant, Const) and constant.size == spec.forms[0].sources[0].size:
            yield from _computed(constant, spec, machine)


def reversed_bits(constant: Const) -> Const:
    return Const(int(f"{constant.value:0{8 * constant.size}b}"[::-1], 2), constant.size)


def extends_sign(name: str) -> bool:
    """Whether a scalar instruction widens its 16-bit constant with the sign, and not with zeros."""
    return not name.endswith("u32")


def _orders(spec: Spec, operands: tuple[Operand, ...], machine: Machine) -> Iterator[Spelling]:
    if "symmetric" in spec.traits:
        yield from ((spec, each) for each in permutations(operands))
        return
    yield spec, operands
    name = spec.name if "commutative" in spec.traits else str(spec.traits.get("mirror", ("",))[0])
    if name in machine.specs:
        yield machine.specs[name], (operands[1], operands[0], *operands[2:])


def _adapted(operands: tuple[Operand, ...], given: Spec, other: Spec) -> tuple[Operand, ...] | None:
    if not (given.forms and other.forms):
        return None
    if other.unit is Unit.SALU:
        return _for_short_field(other, operands)
    # A narrower instruction has its sign bit elsewhere.
    slots = zip(operands, given.forms[0].sources, other.forms[0].sources, strict=False)
    return None if any((each.neg or each.abs) and old.size != new.size for each, old, new in slots) else operands


def _for_short_field(spec: Spec, operands: tuple[Operand, ...]) -> tuple[Operand, ...] | None:
    index = next((index for index, slot in enumerate(spec.forms[0].sources) if slot.kind == "k16"), None)
    if index is None:
        return operands
    constant, extend = operands[index][:2]
    if not isinstance(constant, Const) or (constant.size < 4 and extend is Extend.SIGN):
        return None
    lowest = -0x8000 if extends_sign(spec.name) else 0
    if constant.value - lowest & _WORD > 0xFFFF and (constant.size == 4 or extend is Extend.ZERO):
        return None
    return (*operands[:index], Operand(Const(constant.value & 0xFFFF, 2)), *operands[index + 1 :])


def _computed(constant: Const, move: Spec, machine: Machine) -> Iterator[Spelling]:
    """A constant that is not inline may follow from some that are."""
    value, bits = constant.value, 8 * constant.size
    if machine.is_inline(constant):
        return
    if move.unit is Unit.VALU:
        ways = [("v_bfrev_b32", [reversed_bits(constant)]), ("v_not_b32", [Const(value ^ _WORD, 4)])]
    else:
        ways = [(f"s_brev_b{bits}", [reversed_bits(constant)])]
        width, offset = value.bit_count(), (value & -value).bit_length() - 1
        if bits == 64 and value == (1 << width) - 1 << offset:  # for one word it would save only a rare literal
            ways.append(("s_bfm_b64", [Const(width, 4), Const(offset, 4)]))
    for name, sources in ways:
        if name in machine.specs and all(map(machine.is_inline, sources)):
            yield machine.specs[name], tuple(map(Operand, sources))
