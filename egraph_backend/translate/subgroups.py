"""Subgroup operations as steps."""

from ..machine.locations import Const, File
from ..nir.intrinsics import IDEMPOTENT, Effect
from ..nir.shader import Intrinsic
from ..saturate.bounds import Bounds, at_most
from .nodes import Copy, Subgroup
from .uses import Place, Use
from .values import Values


def translate_subgroup(values: Values, intrinsic: Intrinsic) -> None:
    result = intrinsic.result
    assert result
    if intrinsic.name == "inverse_ballot":
        _inverse_ballot(values, intrinsic)
        return
    if _keeps_uniform_values(intrinsic) and all(map(values.is_uniform, given := values.read(intrinsic.sources[0]))):
        values.terms[result] = given
        return
    uniform = not values.survey.divergence.value(result)
    operands = [[_operand(values, term) for term in values.read(source)] for source in intrinsic.sources]
    if result.size == 1:
        results = [values.temp(File.SGPR, values.machine.mask_size) for _ in range(result.components)]
        terms = [values.mask_leaf(part, uniform=uniform) for part in results]
    else:
        results = [values.temp(File.SGPR if uniform else File.VGPR, result.size // 8) for _ in range(result.components)]
        if bounds := _bounds(values, intrinsic):
            terms = [values.leaf(results[0], uniform=uniform, bounds=bounds)]
        else:
            terms = [values.from_words(values.word_leaves(part, uniform=uniform)) for part in results]
    values.terms[result] = terms
    values.step(Subgroup(results, intrinsic, operands))


def _inverse_ballot(values: Values, intrinsic: Intrinsic) -> None:
    assert intrinsic.result
    mask = values.temp(File.SGPR, values.machine.mask_size)
    words = [*values.words(values.first_lane(values.read(intrinsic.sources[0])[0])), values.constant(0)]
    uses = [Use(word, Place.INTO_SGPR) for word in words[: mask.size // 4]]
    values.step(Copy([mask.part(at, 4) for at in range(0, mask.size, 4)], uses))
    values.terms[intrinsic.result] = [values.mask_leaf(mask, uniform=False)]


def _operand(values: Values, term: int) -> Use | Const:
    size, mask_size = values.graph.sizes[term], values.machine.mask_size
    if (bits := values.graph.value_of(term)) is not None:
        return Const(bits, size // 8) if size > 1 else Const(bits * ((1 << 8 * mask_size) - 1), mask_size)
    return Use(term, Place.MASK if size == 1 else Place.REGISTER)


def _bounds(values: Values, intrinsic: Intrinsic) -> Bounds | None:
    last_lane = values.machine.wave_size - 1
    if intrinsic.name in ("first_invocation", "last_invocation"):
        return at_most(last_lane, 32)
    if intrinsic.name == "mbcnt_amd":
        most = values.graph.bounds[values.read(intrinsic.sources[1])[0]].high + last_lane
        return at_most(most, 32) if most < 1 << 32 else None
    return None


def _keeps_uniform_values(intrinsic: Intrinsic) -> bool:
    """Whether its result is its first source, if that is uniform."""
    if intrinsic.name in ("reduce", "inclusive_scan"):
        return intrinsic.reduction in IDEMPOTENT
    return intrinsic.info.effect is Effect.PERMUTATION
