"""What a shader's instructions expect of the images that are bound, as far as their descriptors can be traced."""

from collections.abc import Iterator
from typing import NamedTuple

from ...machine.chips import Chip
from ...nir.shader import Intrinsic, Shader, Texture, instructions
from ...nir.textures import FMASK_LOADS, dimension_of
from ...support.errors import InputError
from ..description import Launch
from .descriptors import image_type
from .formats import Format, pipe_format
from .resources import Image, Sampler, Slot
from .tracing import DescriptorTracer, Place


class ImageUse(NamedTuple):
    instruction: Intrinsic
    image: Slot
    sampler: Slot | None
    is_indexed: bool = False  # the slots are only the first of those that it may pick

    @property
    def format(self) -> Format | None:
        """That which a storage image is declared with."""
        return pipe_format(str(self.instruction.indices.get("format", "")))

    @property
    def base_type(self) -> str:
        """Of its texels: "float", "int" or "uint"."""
        return _stated_type(self.instruction) or ("float" if self.instruction.operation.startswith("f") else "uint")

    @property
    def size(self) -> int:
        """Of a component, in bits."""
        return (self.instruction.result or self.instruction.roles["data"].value).size


def image_uses(shader: Shader) -> Iterator[ImageUse]:
    """The accesses to images and texel buffers whose descriptors can be traced, once for each choice."""
    tracer = DescriptorTracer(shader)
    for each in instructions(shader.body):
        if not isinstance(each, Intrinsic) or each.name in FMASK_LOADS:
            continue
        role = "descriptor" if "uses-format-amd" in each.flags("access") else "texture_handle"
        image, sampler = each.roles.get(role), each.roles.get("sampler_handle")
        images, samplers = (tracer.places_of(handle) if handle else [] for handle in (image, sampler))
        for place in images:
            for other in list[Place | None](samplers) or [None]:
                is_indexed = (
                    len(images) > 1 or len(samplers) > 1 or place.is_indexed or bool(other and other.is_indexed)
                )
                yield ImageUse(each, place.slot, other.slot if other else None, is_indexed)


def require_fitting_resources(shader: Shader, launch: Launch) -> None:
    """Variables of several types may share a binding, so a resource is refused only if it fits none of its uses."""
    formatted = [(each, each.format) for each in launch.resources if each.format]
    uses, samplers = list(image_uses(shader)) if formatted else [], {each.slot: each for each in launch.samplers}
    for resource, texel in formatted:
        own = [use for use in uses if use.image == resource.slot and not use.is_indexed]
        causes = [
            (isinstance(resource, Image) and _wrong_view(shader.abi.chip, use.instruction, resource))
            or _wrong_format(use, texel)
            or _wrong_sampler(use.instruction, texel, samplers.get(use.sampler) if use.sampler else None)
            for use in own
        ]
        if own and all(causes):
            first, what = own[0].instruction, f"{resource.file} ({resource})" if resource.file else resource
            raise InputError(f"{what} does not fit `{first.name}`: {causes[0]}", shader.at(first.line))


def _stated_type(instruction: Intrinsic) -> str:
    """Without its size. It is empty for an atomic."""
    return str(instruction.indices.get("dest_type") or instruction.indices.get("src_type", "")).rstrip("0123456789")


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
    stated = _stated_type(use.instruction)
    if stated in ("float", "int", "uint") and use.instruction.name != "lod" and (stated == "float") == texel.is_integer:
        return f"its format is {texel}, but the shader takes {stated}"
    return ""


def _wrong_sampler(instruction: Intrinsic, texel: Format, sampler: Sampler | None) -> str:
    if sampler and "comparator" in instruction.roles and not sampler.compare:
        return f"the shader compares, but the sampler of {sampler} has no `compare`"
    is_linear = sampler and "linear" in (sampler.filter, sampler.mipmap)
    if is_linear and texel.is_integer and instruction.name in ("tex", "txb", "txl", "txd"):
        return f"its format is {texel}, which the sampler of {sampler} cannot filter"
    return ""
