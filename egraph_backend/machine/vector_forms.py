"""What each encoding of a vector ALU instruction accepts."""

from collections.abc import Mapping

from attrs import evolve, frozen

from ..lang.declarations import Definition, Parameter
from .chips import Chip, matches
from .constants import REPEATING
from .locations import EXEC, VCC, File
from .opcodes import Encoding
from .slots import kind_of, size_of, tied_operand
from .specs import DstUnused, Form, ResultSlot, SourceSlot

_TRUE16_VGPRS = 128  # in the short encodings, the top bit of a register's number picks the half


def vector_form(
    definition: Definition, encoding: Encoding, chip: Chip, wave_size: int, preset: Mapping[str, int]
) -> Form | None:
    """None if the encoding is of no use for this instruction."""
    is_wide = any(each.size == 64 for each in (*definition.parameters, *definition.results))
    if (encoding.extension and is_wide) or (preset.get("clamp") and "clamp" not in encoding.features):
        return None
    return _Builder(definition, encoding, chip, wave_size).form(preset)


@frozen
class _Builder:
    definition: Definition
    encoding: Encoding
    chip: Chip
    wave_size: int

    @property
    def is_long(self) -> bool:
        return self.encoding.format in ("vop3", "vop3p")

    @property
    def is_sdwa(self) -> bool:
        return self.encoding.extension == "sdwa"

    def has(self, feature: str) -> bool:
        return feature in self.encoding.features

    def form(self, preset: Mapping[str, int]) -> Form:
        format, extension, opcode, _ = self.encoding
        name, traits, chip = self.definition.name.partition(".")[0], self.definition.traits, self.chip
        results = [self.result(index, each) for index, each in enumerate(self.definition.results)]
        sources = [self.source(index, each) for index, each in enumerate(self.definition.parameters)]
        is_dpp = extension.startswith("dpp")
        is_free = not results or results[0].tied is None
        # The long form of an accumulation gains nothing over its plain instruction, and LLVM loses an opsel bit of it.
        is_needless = self.is_long and not is_free and "cross_lane" not in traits
        if is_dpp and results[0].file is File.VGPR:
            sources.append(evolve(self.tied_source(results[0], "b32"), vgpr=is_free, optional=True))
            results[0] = evolve(results[0], tied=len(sources) - 1) if is_free else results[0]
        return Form(
            extension or format,
            opcode,
            (8 if self.is_long or format == "vopd" else 4) + (4 if extension else 0),
            tuple(sources),
            tuple(results),
            bus=1 if matches(name, chip.single_bus) else chip.constant_bus,
            clamp="clamp" in traits and self.has("clamp"),
            omod="omod" in traits and self.has("omod"),
            base=format if extension else "",
            flags=("fi", "bound_ctrl") if self.has("opsel") and "cross_lane" in traits else (),
            preset=tuple(preset.items()),
            avoided=(is_dpp and matches(name, chip.avoids_dpp)) or is_needless or self.has("unwritten"),
        )

    def source(self, index: int, parameter: Parameter) -> SourceSlot:
        kind, size = kind_of(parameter, self.definition), size_of(parameter, self.wave_size)
        if kind == "mask":
            return SourceSlot(sgpr=True, fixed=None if self.is_long else VCC, kind=kind, size=size)
        if kind.startswith("k"):
            return SourceSlot(literal=True, kind=kind, size=size)
        if parameter.name == "acc":
            return self.tied_source(self.result(0, self.definition.results[0]), kind)
        if self.has(f"scalar{index}"):
            return SourceSlot(sgpr=True, inline=True, literal=self.has(f"literal{index}"))
        slot = self.general_source(index, kind, size)
        return evolve(slot, vgpr=False, stride=4, sgpr_stride=4) if "pseudo_scalar" in self.definition.traits else slot

    def general_source(self, index: int, kind: str, size: int) -> SourceSlot:
        format, extension, _, _ = self.encoding
        is_packed, true16 = kind.startswith("pk_"), self.has(f"half{index}")
        has_opsel = true16 or (size == 2 and self.has("opsel")) or (format == "vop3p" and (is_packed or kind == "mix"))
        if self.is_sdwa:
            scalar = self.chip.has("sdwa_scalars")
        elif extension:
            scalar = index == 2 or (index == 1 and self.is_long and self.chip.has("dpp_scalar_src1"))
        else:
            scalar = (index == 0 or self.is_long) and not self.has(f"vector{index}")
        stride = 1 if self.is_sdwa else 2 if has_opsel else 4
        is_float = kind in ("mix", "pk_f16") or (kind.startswith("f") and format != "vop3p")
        is_select = self.definition.parameters[-1].type == "mask"
        is_dot = is_packed and not self.definition.results[0].type.startswith("pk_")
        is_ambiguous = is_dot and format == "vop3p"  # generations disagree on what an inline constant is to it
        repeats = is_packed and not is_dot and format == "vop2" and self.chip.has("pk_fmac_splats_constants")
        return SourceSlot(
            vgpr=True,
            sgpr=scalar,
            inline=scalar and not is_ambiguous,
            literal=scalar and not extension and (self.chip.has("vop3_literal") or not self.is_long),
            modifiers=self.has(f"neg{index}") and (is_float or is_select) and (self.is_long or not is_packed),
            extends=self.is_sdwa,
            sign_extends=self.has(f"sext{index}"),
            stride=stride,
            sgpr_stride=stride if (self.is_long and not is_select) or self.is_sdwa else 4,
            vgpr_limit=_TRUE16_VGPRS if true16 and not self.is_long else 256,
            kind=REPEATING if repeats else kind,
            size=size,
            true16=true16,
        )

    @staticmethod
    def tied_source(result: ResultSlot, kind: str) -> SourceSlot:
        return SourceSlot(
            True, stride=result.stride, vgpr_limit=result.vgpr_limit, kind=kind, size=result.size, offset=result.offset
        )

    def result(self, index: int, parameter: Parameter) -> ResultSlot:
        traits, size = self.definition.traits, size_of(parameter, self.wave_size)
        if parameter.type == "mask":
            return self.mask_result(size)
        if "scalar_result" in traits:
            return ResultSlot(file=File.SGPR, avoids_vcc="pseudo_scalar" in traits)
        tied = 0 if index else tied_operand(self.definition)  # a second VGPR result is that of a swap
        if self.is_sdwa and tied is None:
            return ResultSlot(1, frozenset((DstUnused.KEEP, DstUnused.ZERO, DstUnused.SIGN)), narrows=True, size=size)
        name, chip, true16 = self.definition.name.partition(".")[0], self.chip, self.has("halfd")
        has_opsel = size == 2 and (true16 or self.has("opsel"))
        keeps = has_opsel or (matches(name, chip.keeps_other_half) and not matches(name, chip.loses_other_half))
        return ResultSlot(
            stride=2 if has_opsel and (true16 or tied is None) else 4,
            unused_modes=frozenset([DstUnused.KEEP] if keeps and size == 2 else []),
            tied=tied,
            vgpr_limit=_TRUE16_VGPRS if true16 and not self.is_long else 256,
            apart=tuple(range(len(self.definition.parameters))) if matches(name, chip.early_clobber) else (),
            size=size,
            offset=2 if "high_half" in traits else 0,
            true16=true16,
        )

    def mask_result(self, size: int) -> ResultSlot:
        is_compare = len(self.definition.results) == 1
        is_free = self.is_long or (self.is_sdwa and is_compare and self.chip.has("sdwa_scalars"))
        fixed = None if is_free else VCC
        if self.chip.has("cmpx_writes_only_exec") and "writes_exec" in self.definition.traits:
            fixed = EXEC
        # From GFX10 a wave64 runs in two passes, and the first writes its half of the mask before the second reads.
        two_passes = self.chip.has("simd32") and self.wave_size == 64
        apart = [index for index, each in enumerate(self.definition.parameters) if two_passes and each.type != "mask"]
        return ResultSlot(fixed=fixed, apart=tuple(apart), file=File.SGPR, size=size)
