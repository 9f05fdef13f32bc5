"""What a shader's instructions expect of the images that are bound, as far as their descriptors can be traced."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...machine.chips import Chip
from ...machine.memory_model import Space
from ...nir.abi import Binding
from ...nir.shader import Alu, Constant, Instruction, Intrinsic, Shader, Source, Texture, Value, instructions
from ...nir.textures import dimension_of
from ...support.errors import InputError
from .descriptors import descriptor_size, image_type
from .formats import Format, pipe_format
from .resources import Image, Sampler, Slot

_SET = re.compile(r"descriptor_set\[(\d+)\]")


class ImageUse(NamedTuple):
    instruction: Intrinsic
    image: Slot
    sampler: Slot | None

    @property
    def format(self) -> Format | None:
        """That which a storage image is declared with."""
        return pipe_format(str(self.instruction.indices.get("format", "")))


def image_uses(shader: Shader) -> Iterator[ImageUse]:
    """The instructions whose descriptor comes from a constant place in a set."""
    tracer = _Tracer(shader)
    for each in instructions(shader.body):
        if isinstance(each, Intrinsic) and each.info.space is Space.IMAGE:
            image, sampler = (each.roles.get(role) for role in ("texture_handle", "sampler_handle"))
            if image and (slot := tracer.slot_of(image)):
                yield ImageUse(each, slot, tracer.slot_of(sampler) if sampler else None)


def require_fitting_resources(shader: Shader, images: Sequence[Image], samplers: Sequence[Sampler]) -> None:
    """Variables of several types may share a binding, so an image is refused only if it fits none of its uses."""
    uses, sampler_of = list(image_uses(shader)), {str(each): each for each in samplers}
    for image in images:
        own = [use for use in uses if str(use.image) == str(image) and "mask" not in use.instruction.name]
        causes = [_misfit(shader.abi.chip, use, image, sampler_of.get(str(use.sampler))) for use in own]
        if own and all(causes):
            first = own[0].instruction
            raise InputError(f"the image of {image} does not fit `{first.name}`: {causes[0]}", shader.at(first.line))


def _misfit(chip: Chip, use: ImageUse, image: Image, sampler: Sampler | None) -> str:
    instruction, texel, wanted = use.instruction, image.format, dimension_of(use.instruction)
    is_storage = not isinstance(instruction, Texture)
    if is_storage and wanted == "cube":
        wanted = "2darray"
    elif chip.has("no_1d_images"):
        wanted = wanted.replace("1d", "2d")
    if image_type(chip, image, is_storage=is_storage) not in (wanted, wanted.replace("array", "")):
        samples = f" with {image.samples} samples" * (image.samples > 1)
        return f"its view is {image.view}{samples}, but the shader takes {dimension_of(instruction)}"
    if (declared := use.format) and (declared.widths, declared.numeric) != (texel.widths, texel.numeric):
        return f"its format is {texel}, but the shader declares {instruction.indices['format']}"
    stated = str(instruction.indices.get("dest_type") or instruction.indices.get("src_type", "")).rstrip("0123456789")
    if stated and instruction.name != "lod" and (stated != "float") != texel.is_integer:
        return f"its format is {texel}, but the shader takes {stated}"
    if sampler and "comparator" in instruction.roles and not sampler.compare:
        return f"the shader compares, but the sampler of {sampler} has no `compare`"
    is_sampled = instruction.name in ("tex", "txb", "txl", "txd")
    if sampler and is_sampled and texel.is_integer and "linear" in (sampler.filter, sampler.mipmap):
        return f"its format is {texel}, which the sampler of {sampler} cannot filter"
    return ""


class _Tracer:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._makers: dict[Value, Instruction] = {
            each.result: each for each in instructions(shader.body) if each.result
        }

    def slot_of(self, handle: Source) -> Slot | None:
        """By its last word, which Mesa never masks."""
        load = self._origin(handle.value, handle.swizzle[-1])
        if not isinstance(load, Intrinsic) or load.name != "load_smem_amd":
            return None
        table, offset = (self._origin(each.value, each.swizzle[0]) for each in load.sources)
        if not (isinstance(table, Intrinsic) and table.name == "load_scalar_arg_amd" and isinstance(offset, Constant)):
            return None
        number = _SET.fullmatch(self._shader.argument(table).name)
        if not number or len(offset.values) > 1 or not load.result or load.result.components != len(handle.swizzle):
            return None
        found = (
            self._element(each, int(number[1]), offset.values[0] + load.number("base"))
            for each in self._shader.abi.bindings
        )
        return next(filter(None, found), None)

    def _element(self, binding: Binding, number: int, offset: int) -> Slot | None:
        element = (offset - binding.offset) // descriptor_size(self._shader.abi, binding.type)
        is_inside = binding.set == number and not binding.is_dynamic and 0 <= element < binding.count
        return Slot(binding.set, binding.binding, element=element) if is_inside else None

    def _origin(self, value: Value, component: int) -> Instruction | None:
        """Through copies, and from a pointer to its low word."""
        while isinstance(maker := self._makers.get(value), Alu):
            if maker.opcode.startswith("vec"):
                source, index = maker.sources[component], 0
            elif maker.opcode in ("mov", "pack_64_2x32", "pack_64_2x32_split"):
                source, index = maker.sources[0], component
            else:
                break
            value, component = source.value, source.swizzle[index]
        return maker
