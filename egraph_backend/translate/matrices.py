"""The product of cooperative matrices, as a step."""

from ..machine.locations import Const, File
from ..nir.matrices import matrix_types
from ..nir.shader import Intrinsic, Source
from .addresses import data_uses
from .byte_strings import ByteString
from .context import Context
from .nodes import MatrixMultiply
from .uses import Place, Use


def translate_matrix_multiply(ctx: Context, intrinsic: Intrinsic) -> None:
    result, (a, b, c), types = intrinsic.result, intrinsic.sources, matrix_types(intrinsic)
    assert result
    element = result.size // 8
    # With replicas, each element of an accumulator has a VGPR of its own, and nothing reads the high halves.
    step = 4 // element if ctx.machine.has("wmma_replicas") else 1
    target, addend = ctx.temp(File.VGPR, element * result.components), ctx.read(c)[::step]
    node = MatrixMultiply(
        target,
        types,
        _words(ctx, a),
        _words(ctx, b),
        _inline(ctx, addend, types.c, target.size) or [Use(each, Place.INTO_VGPR) for each in addend],
        intrinsic.number("neg_lo_amd"),
        intrinsic.number("neg_hi_amd"),
    )
    ctx.step(node)
    product = ByteString(ctx)
    product.put_words(ctx.word_leaves(target, uniform=False))
    ctx.terms[result] = [None if at % step else product.get(element * at, element) for at in range(result.components)]


def _words(ctx: Context, source: Source) -> list[Use]:
    packed, element = ByteString(ctx), source.value.size // 8
    for index, term in enumerate(ctx.read(source)):
        packed.put(element * index, element, term)
    return data_uses(ctx, packed.words(0, element * len(source.swizzle)))


def _inline(ctx: Context, elements: list[int], kind: str, size: int) -> Const | None:
    bits, *others = {ctx.graph.value_of(each) for each in elements}
    if others or bits is None:
        return None
    is_inline = bits == 0 or (kind == "f32" and ctx.machine.is_inline(Const(bits, 4), kind))
    return Const(bits, size) if is_inline else None
