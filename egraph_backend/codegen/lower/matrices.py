"""The instruction for a product of cooperative matrices."""

from ...lang.matrix_types import ELEMENT_SIZES
from ...machine.instruction import Operand
from ...machine.locations import Const, File, Source
from ...machine.matrices import matrix_specs
from ...support.errors import UnsupportedError
from ...translate.nodes import MatrixMultiply
from .emission import Emitter


def lower_matrix_multiply(emitter: Emitter, node: MatrixMultiply) -> None:
    builder, (target, types, a, b, c, neg_lo, neg_hi) = emitter.builder, node
    if not (spec := matrix_specs(builder.machine).get(types)):
        raise UnsupportedError(f"{builder.machine.name} has no such matrix product")
    factors = [builder.collect(File.VGPR, [*map(emitter.source, words)]) for words in (a, b)]
    addend: Source
    if isinstance(c, Const):
        addend = c
    else:  # a temporary of its own, since the result takes its place and must not take a factor's
        addend, size = builder.temp(File.VGPR, target.size), ELEMENT_SIZES[types.c] // 8
        starts = range(0, target.size, target.size // len(c))
        builder.undefine([addend.part(at + size, size) for at in starts if starts.step > size])
        builder.copy([addend.part(at, size) for at in starts], [*map(emitter.source, c)])
    operands = [
        Operand(each, neg=bool(neg_lo >> at & 1), neg_hi=bool(neg_hi >> at & 1)) for at, each in enumerate(factors)
    ]
    builder.emit(spec, [target], [*operands, Operand(addend, neg=bool(neg_lo & 4), abs=bool(neg_hi & 4))])
