"""The entries of launch.json for images, samplers and texel buffers, and what Vulkan requires of them."""

from typing import Annotated

from attrs import Factory, frozen

from ...support.schema import Mismatch, between, one_of
from .formats import FORMATS, Format, known_format
from .resources import ADDRESS_MODES, COMPARISONS, FILTERS, VIEWS, Image, Sampler

MOST_BYTES = 1 << 28  # of an image
_MOST_TEXELS, _MOST_LAYERS = 16384, 2048  # every generation's descriptor has room for these; the second also bounds 3D


@frozen(kw_only=True)
class SlotEntry:
    set: Annotated[int, between(0, 31)]
    binding: Annotated[int, between(0, 2**32 - 1)]
    element: int = 0


@frozen(kw_only=True)
class ImageEntry(SlotEntry):
    file: str
    view: Annotated[str, one_of(VIEWS)]
    format: Annotated[str, known_format]
    extent: list[Annotated[int, between(1, _MOST_TEXELS)]]
    layers: Annotated[int, between(1, _MOST_LAYERS)] = 1
    levels: Annotated[int, between(1, 15)] = 1
    samples: Annotated[int, one_of((1, 2, 4, 8))] = 1

    def image(self, descriptor_type: str | None) -> Image:
        """Still without its content."""
        self._check_shape()
        texel, (x, y, z) = FORMATS[self.format], self.extent
        if len(texel.widths) == 3 and texel.size % 3 == 0:
            raise Mismatch(f"is {texel}, but no image has three channels of one size", "format")
        if descriptor_type == "storage_image" and (texel.numeric == "SRGB" or texel.is_depth):
            raise Mismatch(f"is {texel}, which a storage image cannot have", "format")
        shape = (x, y, z), self.layers, self.levels, self.samples
        image = Image(self.set, self.binding, self.view, texel, *shape, element=self.element)
        if image.size > MOST_BYTES:
            raise Mismatch(f"would have {image.size:,} bytes; the limit is {MOST_BYTES >> 20} MiB")
        return image

    def _check_shape(self) -> None:
        if len(self.extent) != 3:
            raise Mismatch("must be three sizes: width, height and depth", "extent")
        kind, is_array = self.view.removesuffix("_array"), self.view.endswith("_array")
        axes, faces = (2, 6) if kind == "cube" else (int(kind[0]), 1)
        if max(self.extent[axes:], default=1) > 1:
            raise Mismatch(f"must have a {'height and a ' * (axes == 1)}depth of 1 in a {self.view} view", "extent")
        if axes == 3 and max(self.extent) > _MOST_LAYERS:
            raise Mismatch(f"must be at most {_MOST_LAYERS} on each axis in a 3d view", "extent")
        if kind == "cube" and self.extent[0] != self.extent[1]:
            raise Mismatch(f"must be square in a {self.view} view", "extent")
        if self.layers % faces or (self.layers != faces and not is_array):
            wanted = f"{'a multiple of ' * is_array}{faces}"
            raise Mismatch(f"must be {wanted} in a {self.view} view, not {self.layers}", "layers")
        if self.levels > (most := max(self.extent).bit_length()):
            raise Mismatch(f"must be at most {most} for this extent, not {self.levels}", "levels")
        if self.samples > 1 and (kind != "2d" or self.levels > 1):
            raise Mismatch("must be 1, unless the view is 2d or 2d_array and has one level", "samples")


@frozen(kw_only=True)
class SamplerEntry(SlotEntry):
    filter: Annotated[str, one_of(FILTERS)] = "nearest"
    mipmap: Annotated[str, one_of(FILTERS)] = "nearest"
    address: list[Annotated[str, one_of(ADDRESS_MODES)]] = Factory(lambda: ["repeat"] * 3)
    compare: Annotated[str, one_of(COMPARISONS)] | None = None
    lod_bias: Annotated[float, between(-16.0, 16.0)] = 0
    min_lod: Annotated[float, between(0.0, 1000.0)] = 0
    max_lod: Annotated[float, between(0.0, 1000.0)] = 1000

    def sampler(self) -> Sampler:
        if len(self.address) != 3:
            raise Mismatch("must be three modes, for u, v and w", "address")
        if self.min_lod > self.max_lod:
            raise Mismatch("must not be above `max_lod`", "min_lod")
        modes = self.filter, self.mipmap, tuple(self.address), self.compare
        return Sampler(self.set, self.binding, *modes, self.lod_bias, self.min_lod, self.max_lod, element=self.element)


def check_content(image: Image, size: int) -> None:
    if size != image.size:
        counts = {"layers": image.layers, "levels": image.levels, "samples": image.samples}
        shape = "x".join(map(str, image.extent)) + "".join(f", {n} {name}" for name, n in counts.items() if n > 1)
        raise Mismatch(f"has {size:,} bytes, but an image of {image.format} ({shape}) has {image.size:,}", "file")


def check_texel_buffer(texel: Format, size: int) -> None:
    is_packed_for_images = texel.widths[0] in (1, 4, 5, 9)
    if texel.numeric == "SRGB" or texel.is_depth or is_packed_for_images or texel.size in (3, 6):
        raise Mismatch(f"is {texel}, which a texel buffer cannot have", "format")
    if size % texel.size:
        raise Mismatch(f"has {size:,} bytes, but a texel of {texel} has {texel.size}", "file")
