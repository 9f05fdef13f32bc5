"""Made-up images, samplers and texel buffers that fit the instructions which use them."""

from collections.abc import Iterator, Sequence
from random import Random

from attrs import define, field

from ...launch.bindings import Buffer
from ...launch.images.formats import FORMATS, Format
from ...launch.images.resources import (
    ADDRESS_MODES,
    COMPARISONS,
    FILTERS,
    IMAGE_TYPES,
    SAMPLER_TYPES,
    TEXEL_BUFFER_TYPES,
    Image,
    Sampler,
    Slot,
)
from ...launch.images.uses import ImageUse
from ...nir.abi import Binding
from ...nir.intrinsics import Effect
from ...nir.textures import dimension_of

_ELEMENTS = 8  # of an array, from the first that an index can pick
_EXTENTS = ((32, 16, 8), (16, 32, 4), (24, 20, 6), (64, 32, 16), (37, 21, 5), (128, 256, 32))
_MULTISAMPLED = (20, 16, 1)  # these have a content of their own, so they are small
_FLOAT_FORMATS = ("R32G32B32A32_SFLOAT", "R16G16B16A16_SFLOAT", "R8G8B8A8_UNORM")
_MOST_TEXEL_BYTES = 1 << 24
_COMPARISONS = ("less", "greater_or_equal", "less_or_equal", "greater", *COMPARISONS)
_ADDRESS_MODES = ("repeat", "repeat", "repeat", "mirrored_repeat", *ADDRESS_MODES)  # far coordinates should matter


@define(eq=False)
class ImageMaker:
    uses: Sequence[ImageUse]
    bindings: Sequence[Binding]
    shapes: Random  # for what a shader can ask for, and so branch on
    random: Random
    is_exact: bool = field(kw_only=True)  # a sample is then one texel, and has no more digits than that

    def images(self) -> Iterator[Image]:
        for slot, uses in self._slots(IMAGE_TYPES, "image"):
            dimension, (width, height, depth) = self._dimension(uses), self.shapes.choice(_EXTENTS)
            kind, samples = dimension.removesuffix("msaa"), self.shapes.choice((4, 8)) if "msaa" in dimension else 1
            extents = {"1d": (width, 1, 1), "2d": (width, height, 1), "3d": (width, height, depth)}
            extent = _MULTISAMPLED if samples > 1 else extents.get(kind[:2], (width, width, 1))
            layers = 12 if kind == "cube" else 5 if "array" in kind else 1
            levels = 1 if samples > 1 else self.shapes.choice((3, 4, max(extent).bit_length()))
            view, texel = "cube_array" if kind == "cube" else kind.replace("array", "_array"), self._format(uses)
            yield Image(slot.set, slot.binding, view, texel, extent, layers, levels, samples, element=slot.element)

    def texel_buffers(self, size: int) -> Iterator[Buffer]:
        for slot, uses in self._slots(TEXEL_BUFFER_TYPES, "image"):
            texel = self._format(uses)
            yield Buffer(slot.set, slot.binding, min(size, _MOST_TEXEL_BYTES), format=texel, element=slot.element)

    def samplers(self) -> Iterator[Sampler]:
        choose = self.random.choice
        for slot, uses in self._slots(SAMPLER_TYPES, "sampler"):
            filters = (
                FILTERS[:1] if self.is_exact or any(each.base_type in ("int", "uint") for each in uses) else FILTERS
            )
            modes = choose(filters), choose(filters), tuple(choose(_ADDRESS_MODES) for _ in "uvw"), choose(_COMPARISONS)
            yield Sampler(slot.set, slot.binding, *modes, element=slot.element)

    def _slots(self, types: Sequence[str], role: str) -> Iterator[tuple[Slot, list[ImageUse]]]:
        """Each with the uses that may get there. An element that is left out has a null descriptor."""
        places = [(place, use) for use in self.uses if (place := use.image if role == "image" else use.sampler)]
        for binding in (each for each in self.bindings if each.type in types):
            own = [each for each in places if (each[0].set, each[0].binding) == (binding.set, binding.binding)]
            indexed = [use for _, use in own if use.is_indexed]
            elements = {place.element + at for place, use in own for at in range(_ELEMENTS if use.is_indexed else 1)}
            for element in sorted(each for each in elements | {0} if each < binding.count):
                uses = [use for place, use in own if place.element == element and not use.is_indexed]
                yield Slot(binding.set, binding.binding, element=element), uses + indexed

    def _dimension(self, uses: Sequence[ImageUse]) -> str:
        """Variables of several types may share a binding. A query of the level does not say whether it has layers."""
        telling = [each for each in uses if each.instruction.name != "lod"] or uses
        stated = [dimension_of(each.instruction) for each in telling if "image_dim" in each.instruction.indices]
        return self.shapes.choice(sorted(set(stated) - {"buffer"}) or ["2d"])

    def _format(self, uses: Sequence[ImageUse]) -> Format:
        uses = [each for each in uses if each.instruction.name != "lod"]
        if declared := next((each.format for each in uses if each.format), None):
            return _vulkan_format(declared, is_wide=any(each.size == 64 for each in uses))
        atomics = [each for each in uses if each.instruction.info.effect is Effect.ATOMIC]
        if any(each.size == 64 for each in uses):
            return FORMATS["R64_UINT"]
        base_type = self.shapes.choice(sorted({each.base_type for each in atomics or uses}) or ["float"])
        numeric = {"int": "SINT", "uint": "UINT"}.get(base_type, "SFLOAT")
        if atomics or any("comparator" in each.instruction.roles for each in uses):
            return FORMATS[f"R32_{numeric}"]
        if base_type != "float":
            return FORMATS[f"R32G32B32A32_{numeric}"]
        return FORMATS[self.random.choice(_FLOAT_FORMATS[: 2 if self.is_exact else None])]


def _vulkan_format(declared: Format, *, is_wide: bool) -> Format:
    """One with these channels; of several, that which has red first."""
    fitting = [each for each in FORMATS.values() if (each.widths, each.numeric) == (declared.widths, declared.numeric)]
    return min(fitting, key=lambda each: (each.name.startswith("R64") != is_wide, each.swizzle[0]), default=declared)
