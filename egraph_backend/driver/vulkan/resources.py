"""What a dispatch or a draw works on, in descriptor sets."""

from collections.abc import Collection, Mapping
from typing import Any

from attrs import field, frozen

from ...launch.images.formats import Format
from ...launch.images.resources import SAMPLER_TYPES, TEXEL_BUFFER_TYPES, Image, Sampler
from . import structures as vk
from .descriptor_sets import DescriptorSets, Slot
from .images import GENERAL, LocalImage, MultisampledImage, create_buffer_view, create_sampler
from .memory import LocalBuffer, create_buffer
from .pipelines import Recipe

_WHOLE_SIZE = 2**64 - 1


@frozen
class Work:
    """A dispatch. For a graphics pipeline it is a draw into no target, and `groups` starts with its vertex count."""

    groups: tuple[int, int, int]
    push_constants: bytes = b""
    buffers: Mapping[Slot, bytes] = field(factory=dict, repr=False)
    texel_formats: Mapping[Slot, Format] = field(factory=dict)  # of those that are texel buffers
    images: Mapping[Slot, Image] = field(factory=dict)
    samplers: Mapping[Slot, Sampler] = field(factory=dict)
    null_descriptors: Collection[Slot] = ()


class Resources:
    def __init__(self, recipe: Recipe, work: Work, *, device_local: bool = False) -> None:
        """`buffers` is what the host sees. For images, and with `device_local` for all, the shader has `copies`."""
        self._driver, self._work = recipe.driver, work
        contents = {**work.buffers, **{slot: image.content or b"" for slot, image in work.images.items()}}
        self.buffers = {slot: create_buffer(recipe.driver, content) for slot, content in contents.items()}
        self.copies: list[LocalBuffer | LocalImage] = []
        self.sets = DescriptorSets(recipe)
        for slot in sorted({*contents, *work.samplers, *work.null_descriptors}):
            kind = self.sets.types[slot[:2]]
            info = self._buffer_info(slot, kind, device_local) if "buffer" in kind else self._image_info(slot, kind)
            self.sets.write(slot, **info)

    def _buffer_info(self, slot: Slot, kind: str, device_local: bool) -> dict[str, Any]:
        if not (buffer := self.buffers.get(slot)):
            return {"pBufferInfo": vk.DescriptorBufferInfo(range=_WHOLE_SIZE), "pTexelBufferView": [vk.Handle()]}
        handle = buffer.handle
        if device_local:
            self.copies.append(local := LocalBuffer(self._driver, buffer))
            handle = local.handle
        if kind not in TEXEL_BUFFER_TYPES:
            return {"pBufferInfo": vk.DescriptorBufferInfo(buffer=handle, range=buffer.size)}
        view = create_buffer_view(self._driver, handle, buffer.size, self._work.texel_formats[slot], kind)
        return {"pTexelBufferView": [view]}

    def _image_info(self, slot: Slot, kind: str) -> dict[str, Any]:
        info = vk.DescriptorImageInfo(imageLayout=GENERAL)
        if image := self._work.images.get(slot):
            local = (MultisampledImage if image.samples > 1 else LocalImage)(
                self._driver, image, self.buffers[slot], kind
            )
            self.copies.append(local)
            info.imageView = local.view
        if kind in SAMPLER_TYPES:  # even a null descriptor must have one
            sampler = self._work.samplers.get(slot, Sampler(*slot[:2]))
            info.sampler = create_sampler(self._driver, sampler, of_integers=bool(image and image.format.is_integer))
        return {"pImageInfo": info}
