"""FMASK, which before GFX11 says for each sample of a pixel which of the pixel's fragments has its colour.

A launch gives each multisampled image that is only read an FMASK that shuffles, so that code cannot do without it.
"""

import numpy as np

from ...nir.abi import Abi
from ..memory import Indices
from .fields import generation_of
from .resources import SAMPLED_TYPES, Image


def has_fmask(image: Image, abi: Abi) -> bool:
    is_sampled = any(
        (each.set, each.binding) == (image.set, image.binding) and each.type in SAMPLED_TYPES for each in abi.bindings
    )
    return is_sampled and image.content is not None and str(image.samples) in generation_of(abi.chip).fmask_formats


def fmask_offset(image: Image) -> int:
    return image.size + -image.size % 256


def to_memory(image: Image, abi: Abi, content: bytes) -> bytes:
    """The FMASK follows the image. It has a word for each pixel with four bits for each sample, as a load gives it."""
    if not has_fmask(image, abi):
        return content
    words = (_fragments(image) << 4 * np.arange(image.samples)).sum(axis=1).astype("<u4")
    return _shuffled(image, content).ljust(fmask_offset(image), b"\0") + bytes(words.tobytes())


def from_memory(image: Image, abi: Abi, content: bytes) -> bytes:
    return _shuffled(image, content) if has_fmask(image, abi) else content


def _fragments(image: Image) -> Indices:
    """By pixel and sample. As an XOR, the shuffle is its own inverse."""
    positions = np.indices((image.layers, image.extent[1], image.extent[0])).sum(axis=0).reshape(-1, 1)
    fragments: Indices = positions % image.samples ^ np.arange(image.samples)
    return fragments


def _shuffled(image: Image, content: bytes) -> bytes:
    samples = np.frombuffer(content, f"V{image.format.size}").reshape(-1, image.samples)
    return np.take_along_axis(samples, _fragments(image), axis=1).tobytes()
