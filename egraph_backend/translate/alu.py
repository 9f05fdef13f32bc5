"""ALU instructions as terms."""

from ..nir.scalarize import Component, Literal, Scalar, scalarize
from ..nir.shader import Alu, Source
from .context import Context


def translate_alu(ctx: Context, alu: Alu) -> None:
    packed = f"{alu.opcode}_2x16"
    is_pair = (alu.result.size, alu.result.components) == (16, 2) and packed in ctx.meanings.library.definitions
    if is_pair and ctx.machine.has("packed_math"):
        word = _operation(ctx, packed, [_both_halves(ctx, source) for source in alu.sources], alu.flags)
        ctx.define(alu.result, [word])
        ctx.terms[alu.result] = [ctx.op(f"unpack_32_2x16_split_{half}", word) for half in "xy"]
        return
    scalars = scalarize(alu)
    if all(isinstance(each, Component) for each in scalars):  # it only regroups, and keeps what is undefined so
        ctx.terms[alu.result] = [ctx.terms[c.value][c.index] for c in scalars if isinstance(c, Component)]
    else:
        ctx.define(alu.result, [_term(ctx, each, alu.flags) for each in scalars])


def _both_halves(ctx: Context, source: Source) -> int:
    halves = [term if source.value.size == 16 else ctx.op("u2u16", term) for term in ctx.read(source)]
    return ctx.op("pack_32_2x16_split", *halves)


def _term(ctx: Context, scalar: Scalar, flags: frozenset[str]) -> int:
    if isinstance(scalar, Component):
        return ctx.read(Source(scalar.value, (scalar.index,)))[0]
    if isinstance(scalar, Literal):
        return ctx.constant(scalar.value, scalar.size)
    return _operation(ctx, scalar.opcode, [_term(ctx, each, flags) for each in scalar.operands], flags)


def _operation(ctx: Context, opcode: str, operands: list[int], flags: frozenset[str]) -> int:
    term = ctx.op(opcode, *operands)
    if flags:
        ctx.graph.flags[term] = flags.union(ctx.graph.flags.get(term, ()))
    return term
