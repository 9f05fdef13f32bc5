"""The WMMA instructions: which one multiplies given types, and the registers that it takes."""

from collections.abc import Mapping
from functools import cache

from ..lang.declarations import Definition
from ..lang.matrix_types import ELEMENT_SIZES, MatrixTypes
from .chips import Chip
from .machine import Machine
from .opcodes import Encoding
from .specs import Form, ResultSlot, SourceSlot, Spec

ACCUMULATOR = 2  # the operand


def types_of(definition: Definition) -> MatrixTypes:
    a, b, c = map(str, definition.traits["matrix"])
    return MatrixTypes(a, b, c, "saturates" in definition.traits)


@cache
def matrix_specs(machine: Machine) -> Mapping[MatrixTypes, Spec]:
    specs = (machine.specs[name] for name in machine.specs if name.startswith("v_wmma"))
    return {types_of(spec.definition): spec for spec in specs if spec.definition}


def fragment_sizes(types: MatrixTypes, chip: Chip, wave_size: int) -> tuple[int, int]:
    """The bytes in each lane: of A or B, and of C or the result."""
    factor, accumulator, share = ELEMENT_SIZES[types.a] // 8, ELEMENT_SIZES[types.c] // 8, 256 // wave_size
    return (16 * factor, 4 * share) if chip.has("wmma_replicas") else (share * factor, share * accumulator)


def matrix_form(
    definition: Definition, encoding: Encoding, chip: Chip, wave_size: int, preset: Mapping[str, int]
) -> Form:
    """A constant stands for each element of C. The result is in C's registers, or apart from them."""
    types = types_of(definition)
    factor, size = fragment_sizes(types, chip, wave_size)
    is_half = ELEMENT_SIZES[types.a] == 16
    factors = SourceSlot(vgpr=True, modifiers=is_half, kind="pk_f16" if is_half else "b32", size=factor)
    kind = definition.parameters[ACCUMULATOR].type
    addend = SourceSlot(vgpr=True, inline=True, modifiers=types.c != "i32", kind=kind, size=size)
    result = ResultSlot(apart=(0, 1), size=size)
    return Form(encoding.format, encoding.opcode, 8, (factors, factors, addend), (result,), preset=(*preset.items(),))
