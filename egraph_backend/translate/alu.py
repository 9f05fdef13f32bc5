"""ALU instructions as terms."""

from ..nir.scalarize import Component, Literal, Scalar, scalarize
from ..nir.shader import Alu, Source
from .values import Values

_FIRST_WITH_PACKED_MATH = 9


def translate_alu(values: Values, alu: Alu) -> None:
    packed = f"{alu.opcode}_2x16"
    is_pair = (alu.result.size, alu.result.components) == (16, 2) and packed in values.meanings.library.definitions
    if is_pair and values.machine.gfx >= _FIRST_WITH_PACKED_MATH:
        word = _operation(values, packed, [_both_halves(values, source) for source in alu.sources], alu.exact)
        values.define(alu.result, [word])
        values.terms[alu.result] = [values.op(f"unpack_32_2x16_split_{half}", word) for half in "xy"]
        return
    scalars = scalarize(alu)
    if all(isinstance(each, Component) for each in scalars):  # it only regroups, and keeps what is undefined so
        values.terms[alu.result] = [values.terms[c.value][c.index] for c in scalars if isinstance(c, Component)]
    else:
        values.define(alu.result, [_term(values, each, alu.exact) for each in scalars])


def _both_halves(values: Values, source: Source) -> int:
    halves = [term if source.value.size == 16 else values.op("u2u16", term) for term in values.read(source)]
    return values.op("pack_32_2x16_split", *halves)


def _term(values: Values, scalar: Scalar, exact: bool) -> int:
    if isinstance(scalar, Component):
        return values.read(Source(scalar.value, (scalar.index,)))[0]
    if isinstance(scalar, Literal):
        return values.constant(scalar.value, scalar.size)
    return _operation(values, scalar.opcode, [_term(values, each, exact) for each in scalar.operands], exact)


def _operation(values: Values, opcode: str, operands: list[int], exact: bool) -> int:
    term = values.op(opcode, *operands)
    if exact:
        values.graph.precise.add(term)
    return term
