"""Subgroup operations as steps. codegen/subgroup/ has their instructions."""

from collections.abc import Sequence

from attrs import frozen

from ..codegen.builder import Builder
from ..codegen.subgroup.lowering import keeps_uniform_values, lower_subgroup
from ..errors import UnsupportedError
from ..extract.places import Place, Use
from ..machine.locations import Const, File, Part
from ..nir.shader import Intrinsic
from ..saturate.bounds import Bounds, at_most
from .skeleton import Emission
from .values import Values


def translate_subgroup(values: Values, intrinsic: Intrinsic) -> None:
    result = intrinsic.result
    assert result
    if keeps_uniform_values(intrinsic) and all(map(values.is_uniform, given := values.read(intrinsic.sources[0]))):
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

    def emit(emission: Emission) -> None:
        lower_subgroup(_Lowering(values, emission, intrinsic, operands, results), intrinsic)

    values.step([each for source in operands for each in source if isinstance(each, Use)], emit)


def translate_inverse_ballot(values: Values, intrinsic: Intrinsic) -> None:
    assert intrinsic.result
    mask = values.temp(File.SGPR, values.machine.mask_size)
    words = [*values.words(values.first_lane(values.read(intrinsic.sources[0])[0])), values.constant(0)]
    uses = [Use(word, Place.INTO_SGPR) for word in words[: mask.size // 4]]

    def emit(emission: Emission) -> None:
        emission.builder.copy([mask.part(at, 4) for at in range(0, mask.size, 4)], [*map(emission.source, uses)])

    values.step(uses, emit)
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


@frozen
class _Lowering:
    _values: Values
    _emission: Emission
    _intrinsic: Intrinsic
    _operands: Sequence[Sequence[Use | Const]]
    _results: Sequence[Part]

    @property
    def builder(self) -> Builder:
        return self._emission.builder

    @property
    def exec_is_full(self) -> bool:
        return self._emission.exec_is_full

    def operand(self, index: int, component: int = 0) -> Part | Const:
        operand = self._operands[index][component]
        return self._emission.source(operand) if isinstance(operand, Use) else operand

    def is_uniform(self, index: int) -> bool:
        return all(isinstance(each, Const) or self._values.is_uniform(each.value) for each in self._operands[index])

    def result(self, component: int = 0) -> Part:
        return self._results[component]

    def select(self, opcode: str, operands: Sequence[Part | Const], file: File = File.VGPR) -> Part:
        try:
            return self._emission.select(opcode, operands, file)
        except UnsupportedError as error:
            raise self.unsupported(self._intrinsic, error.cause) from None

    def unsupported(self, intrinsic: Intrinsic, cause: str) -> UnsupportedError:
        return self._values.unsupported(intrinsic, cause)
