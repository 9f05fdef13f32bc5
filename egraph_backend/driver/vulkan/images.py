"""The images, samplers and texel buffers of a launch, as Vulkan's objects."""

import math
import struct
from ctypes import byref, c_void_p
from pathlib import Path
from typing import Any

from ...launch.images.formats import Format
from ...launch.images.resources import COMPARISONS, FILTERS, VIEWS, Image, Sampler
from ..formats import DEPTH_FORMATS, VK_FORMATS, plain_format
from ..messages import Descriptor, Request, StageCode
from . import structures as vk
from .descriptor_sets import DescriptorSets
from .device import Driver, DriverError
from .memory import Buffer, bind_memory
from .pipelines import UNOFFERED, Recipe

GENERAL = 1  # VkImageLayout
_FORMATS = VK_FORMATS | DEPTH_FORMATS
_ADDRESS_MODES = ("repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border", "mirror_clamp_to_edge")
_ASPECTS = {"D16_UNORM": 0x2, "D32_SFLOAT": 0x2, "S8_UINT": 0x4}  # else 0x1, colour
_SAMPLED, _STORAGE = 0x4, 0x8  # VkImageUsageFlagBits
_CUBE_COMPATIBLE = 0x10
_TEXEL_FEATURES = {"uniform_texel_buffer": 0x8, "storage_texel_buffer": 0x10}
_COPY_SETTINGS = struct.Struct("<3I")  # the push constants of copy_samples.comp
_WHITE = 4  # VkBorderColor, as floats; as integers it is the next


class LocalImage:
    """In the device's own memory. `staging` has its content."""

    _flags, _usage = 0, 0x3  # for copies

    def __init__(self, driver: Driver, image: Image, staging: Buffer, descriptor_type: str) -> None:
        self._driver, self._image, self._staging, name = driver, image, staging, image.format.name
        is_cube, aspect = image.view.startswith("cube"), _ASPECTS.get(name, 0x1)
        usage = _STORAGE if descriptor_type == "storage_image" else _SAMPLED
        create = vk.ImageCreateInfo(
            flags=self._flags | _CUBE_COMPATIBLE * is_cube,
            imageType=1 if is_cube else int(image.view[0]) - 1,
            format=_FORMATS[name],
            extent=image.extent,
            mipLevels=image.levels,
            arrayLayers=image.layers,
            samples=image.samples,
            usage=self._usage | usage,
        )
        query = driver.physical, create.format, create.imageType, create.tiling, usage, _CUBE_COMPATIBLE * is_cube
        offered = vk.ImageFormatProperties()  # left empty for a format that it lacks
        driver.call("vkGetPhysicalDeviceImageFormatProperties", *query, byref(offered))
        if not offered.sampleCounts & image.samples:
            samples = f" with {image.samples} samples" * (image.samples > 1)
            raise DriverError(f"{UNOFFERED} {name} for a {image.view} {descriptor_type}{samples}")
        self._handle = driver.create("Image", create)
        bind_memory(driver, "Image", self._handle)
        self._whole = vk.ImageSubresourceRange(aspectMask=aspect, levelCount=image.levels, layerCount=image.layers)
        self.view = self._view(image.view, name, usage)

    def upload(self, commands: c_void_p) -> None:
        """From the undefined layout, as what it held no longer matters."""
        barrier = vk.ImageMemoryBarrier(
            dstAccessMask=vk.MEMORY_WRITE, newLayout=GENERAL, image=self._handle, subresourceRange=self._whole
        )
        stages = vk.ALL_COMMANDS, vk.ALL_COMMANDS
        self._driver.call("vkCmdPipelineBarrier", commands, *stages, 0, 0, None, 0, None, 1, byref(barrier))
        self._copy(commands, downloads=False)

    def download(self, commands: c_void_p) -> None:
        self._copy(commands, downloads=True)

    def _copy(self, commands: c_void_p, *, downloads: bool) -> None:
        levels, image, buffer = _levels(self._image, self._whole.aspectMask), self._handle, self._staging.handle
        if downloads:
            self._driver.call("vkCmdCopyImageToBuffer", commands, image, GENERAL, buffer, len(levels), levels)
        else:
            self._driver.call("vkCmdCopyBufferToImage", commands, buffer, image, GENERAL, len(levels), levels)

    def _view(self, kind: str, format: str, usage: int) -> vk.Handle:
        create = vk.ImageViewCreateInfo(
            pNext=vk.ImageViewUsageCreateInfo(usage=usage),
            image=self._handle,
            viewType=VIEWS.index(kind),
            format=_FORMATS[format],
            subresourceRange=self._whole,
        )
        return self._driver.create("ImageView", create)


class MultisampledImage(LocalImage):
    """Vulkan has no command to copy one, so a shader does that, through a view of integers."""

    _flags, _usage = 0x8 | 0x100, _STORAGE  # views of other formats, with other uses

    def __init__(self, driver: Driver, image: Image, staging: Buffer, descriptor_type: str) -> None:
        super().__init__(driver, image, staging, descriptor_type)
        stage = StageCode("compute", Path(__file__).with_name("copy_samples.spv").read_bytes(), "main", {})
        descriptors = Descriptor(0, 0, "storage_buffer", 1), Descriptor(0, 1, "storage_image", 1)
        recipe, size = Recipe(driver, Request((stage,), descriptors, _COPY_SETTINGS.size)), image.format.size
        self._pipeline, self._sets = recipe.pipeline(vk.Handle()), DescriptorSets(recipe)
        view = self._view("2d_array", plain_format("UINT", min(8 * size, 32), -(-size // 4)), _STORAGE)
        self._sets.write((0, 0, 0), pBufferInfo=vk.DescriptorBufferInfo(buffer=staging.handle, range=staging.size))
        self._sets.write((0, 1, 0), pImageInfo=vk.DescriptorImageInfo(imageView=view, imageLayout=GENERAL))

    def _copy(self, commands: c_void_p, *, downloads: bool) -> None:
        image = self._image
        self._sets.bind(commands, self._pipeline, _COPY_SETTINGS.pack(image.format.size, image.samples, downloads))
        self._driver.call("vkCmdDispatch", commands, *image.extent[:2], image.layers)


def _levels(image: Image, aspect: int) -> Any:
    """Where each is in the image's content."""
    regions, offset = [], 0
    for level in range(image.levels):
        extent = tuple(max(1, each >> level) for each in image.extent)
        regions.append(
            vk.BufferImageCopy(
                bufferOffset=offset, aspectMask=aspect, mipLevel=level, layerCount=image.layers, imageExtent=extent
            )
        )
        offset += math.prod(extent) * image.layers * image.format.size
    return vk.array(regions)


def create_sampler(driver: Driver, sampler: Sampler, *, of_integers: bool) -> vk.Handle:
    create = vk.SamplerCreateInfo(
        magFilter=FILTERS.index(sampler.filter),
        minFilter=FILTERS.index(sampler.filter),
        mipmapMode=FILTERS.index(sampler.mipmap),
        addressModes=tuple(map(_ADDRESS_MODES.index, sampler.address)),
        mipLodBias=sampler.lod_bias,
        compareEnable=bool(sampler.compare),
        compareOp=COMPARISONS.index(sampler.compare or "never"),
        minLod=sampler.min_lod,
        maxLod=sampler.max_lod,
        borderColor=_WHITE + of_integers,
    )
    return driver.create("Sampler", create)


def create_buffer_view(driver: Driver, buffer: vk.Handle, size: int, texel: Format, descriptor_type: str) -> vk.Handle:
    if not driver.format_features(_FORMATS[texel.name]).buffers & _TEXEL_FEATURES[descriptor_type]:
        raise DriverError(f"{UNOFFERED} {texel} for a {descriptor_type}")
    return driver.create("BufferView", vk.BufferViewCreateInfo(buffer=buffer, format=_FORMATS[texel.name], range=size))
