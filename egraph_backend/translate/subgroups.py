"""Subgroup operations as steps."""

from ..machine.locations import Const, File
from ..nir.intrinsics import IDEMPOTENT, Effect
from ..nir.shader import Intrinsic
from ..saturate.bounds import Bounds, at_most
from .context import Context
from .nodes import Copy, Subgroup
from .uses import Place, Use


def translate_subgroup(ctx: Context, intrinsic: Intrinsic) -> None:
    result = intrinsic.result
    assert result
    if intrinsic.name == "inverse_ballot":
        _inverse_ballot(ctx, intrinsic)
        return
    if _keeps_uniform_values(intrinsic) and all(map(ctx.is_uniform, given := ctx.read(intrinsic.sources[0]))):
        ctx.terms[result] = given
        return
    if intrinsic.name == "mbcnt_amd" and ctx.analysis.shares_lane_index(intrinsic):
        ctx.define(result, [ctx.op("iadd", _lane_index(ctx, intrinsic), ctx.read(intrinsic.roles["addend"])[0])])
        return
    uniform = not ctx.analysis.divergence.value(result)
    operands = [[_operand(ctx, term) for term in ctx.read(source)] for source in intrinsic.sources]
    if result.size == 1:
        results = [ctx.temp(File.SGPR, ctx.machine.mask_size) for _ in range(result.components)]
        terms = [ctx.leaf(part, uniform=uniform, is_mask=True) for part in results]
    else:
        results = [ctx.temp(File.SGPR if uniform else File.VGPR, result.size // 8) for _ in range(result.components)]
        if bounds := _bounds(ctx, intrinsic):
            terms = [ctx.leaf(results[0], uniform=uniform, bounds=bounds)]
        else:
            terms = [ctx.from_words(ctx.word_leaves(part, uniform=uniform)) for part in results]
    ctx.terms[result] = terms
    ctx.step(Subgroup(results, intrinsic, operands))


def _inverse_ballot(ctx: Context, intrinsic: Intrinsic) -> None:
    assert intrinsic.result
    mask = ctx.temp(File.SGPR, ctx.machine.mask_size)
    words = [*ctx.words(ctx.first_lane(ctx.read(intrinsic.sources[0])[0])), ctx.constant(0)]
    uses = [Use(word, Place.INTO_SGPR) for word in words[: mask.size // 4]]
    ctx.step(Copy([mask.part(at, 4) for at in range(0, mask.size, 4)], uses))
    ctx.terms[intrinsic.result] = [ctx.leaf(mask, uniform=False, is_mask=True)]


def _lane_index(ctx: Context, mbcnt: Intrinsic) -> int:
    """A region dominates what is being translated until its body is closed."""
    if ctx.lane_index is None or ctx.skeleton.leaves[ctx.lane_index].region.scope_end:
        index, mask = ctx.temp(File.VGPR, 4), _operand(ctx, ctx.read(mbcnt.roles["mask"])[0])
        ctx.step(Subgroup([index], mbcnt, [[mask], [Const(0, 4)]]))
        ctx.lane_index = ctx.leaf(index, uniform=False, bounds=at_most(ctx.machine.wave_size - 1, 32))
        ctx.advance()
    return ctx.lane_index


def _operand(ctx: Context, term: int) -> Use | Const:
    size, mask_size = ctx.graph.sizes[term], ctx.machine.mask_size
    if (bits := ctx.graph.value_of(term)) is not None:
        return Const(bits, size // 8) if size > 1 else Const(bits * ((1 << 8 * mask_size) - 1), mask_size)
    return Use(term, Place.MASK if size == 1 else Place.REGISTER)


def _bounds(ctx: Context, intrinsic: Intrinsic) -> Bounds | None:
    last_lane = ctx.machine.wave_size - 1
    if intrinsic.name in ("first_invocation", "last_invocation"):
        return at_most(last_lane, 32)
    if intrinsic.name == "mbcnt_amd":
        most = ctx.graph.bounds[ctx.read(intrinsic.sources[1])[0]].high + last_lane
        return at_most(most, 32) if most < 1 << 32 else None
    return None


def _keeps_uniform_values(intrinsic: Intrinsic) -> bool:
    """Whether its result is its first source, if that is uniform."""
    if intrinsic.name in ("reduce", "inclusive_scan"):
        return intrinsic.reduction in IDEMPOTENT
    return intrinsic.info.effect is Effect.PERMUTATION
