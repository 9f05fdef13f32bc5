"""What a shader's instructions expect of the images that are bound, as far as their descriptors can be traced."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...machine.chips import Chip
from ...nir.abi import Binding
from ...nir.shader import Alu, Constant, Instruction, Intrinsic, Shader, Source, Texture, Value, instructions
from ...nir.textures import dimension_of
from ...support.errors import InputError
from ..description import Launch
from .descriptors import descriptor_size, image_type
from .fmask import FMASK_LOADS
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
    """The accesses to images and texel buffers whose descriptor comes from a constant place in a set."""
    tracer = _Tracer(shader)
    for each in instructions(shader.body):
        if not isinstance(each, Intrinsic) or each.name in FMASK_LOADS:
            continue
        role = "descriptor" if "uses-format-amd" in each.flags("access") else "texture_handle"
        image, sampler = each.roles.get(role), each.roles.get("sampler_handle")
        if image and (slot := tracer.slot_of(image)):
            yield ImageUse(each, slot, tracer.slot_of(sampler) if sampler else None)


def require_fitting_resources(shader: Shader, launch: Launch) -> None:
    """Variables of several types may share a binding, so a resource is refused only if it fits none of its uses."""
    formatted = [(each, each.format) for each in launch.resources if each.format]
    uses, samplers = list(image_uses(shader)) if formatted else [], {each.slot: each for each in launch.samplers}
    for resource, texel in formatted:
        own = [use for use in uses if use.image == resource.slot]
        causes = [
            (isinstance(resource, Image) and _wrong_view(shader.abi.chip, use.instruction, resource))
            or _wrong_format(use, texel)
            or _wrong_sampler(use.instruction, texel, samplers.get(use.sampler) if use.sampler else None)
            for use in own
        ]
        if own and all(causes):
            first, what = own[0].instruction, f"{resource.file} ({resource})" if resource.file else resource
            raise InputError(f"{what} does not fit `{first.name}`: {causes[0]}", shader.at(first.line))


def _wrong_view(chip: Chip, instruction: Intrinsic, image: Image) -> str:
    stated = dimension_of(instruction) if "image_dim" in instruction.indices else "buffer"
    is_storage = not isinstance(instruction, Texture)
    wanted = "2darray" if is_storage and stated == "cube" else stated
    wanted = wanted.replace("1d", "2d") if chip.has("no_1d_images") else wanted
    kind = image_type(chip, image, is_storage=is_storage)
    kind = kind.replace("array", "") if instruction.name == "lod" else kind  # it takes no layer
    if kind in (wanted, wanted.replace("array", "")):
        return ""
    samples = f" with {image.samples} samples" if image.samples > 1 else ""
    return f"its view is {image.view}{samples}, but the shader takes {stated}"


def _wrong_format(use: ImageUse, texel: Format) -> str:
    indices = use.instruction.indices
    if (declared := use.format) and (declared.widths, declared.numeric) != (texel.widths, texel.numeric):
        return f"its format is {texel}, but the shader declares {indices['format']}"
    stated = str(indices.get("dest_type") or indices.get("src_type", "")).rstrip("0123456789")
    if stated in ("float", "int", "uint") and use.instruction.name != "lod" and (stated == "float") == texel.is_integer:
        return f"its format is {texel}, but the shader takes {stated}"
    return ""


def _wrong_sampler(instruction: Intrinsic, texel: Format, sampler: Sampler | None) -> str:
    if sampler and "comparator" in instruction.roles and not sampler.compare:
        return f"the shader compares, but the sampler of {sampler} has no `compare`"
    is_filtered = (
        instruction.name in ("tex", "txb", "txl", "txd") and sampler and "linear" in (sampler.filter, sampler.mipmap)
    )
    return (
        f"its format is {texel}, which the sampler of {sampler} cannot filter"
        if is_filtered and texel.is_integer
        else ""
    )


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
