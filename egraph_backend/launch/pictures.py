"""Targets and images as PNG, with 8 bits a channel."""

import io

import numpy as np
from PIL import Image as Picture

from .images.formats import FORMATS, Format


def png(content: bytes, texel: Format, width: int, height: int, samples: int = 1) -> bytes:
    """Of the first sample in the first `height` rows. Floats are clamped to 0 to 1, and integers to 0 to 255."""
    texels = np.frombuffer(content, np.uint8, width * height * samples * texel.size).reshape(height, width, -1)
    shown = FORMATS[f"R8G8B8A8_{'UINT' if texel.is_integer else 'SRGB' if texel.numeric == 'SRGB' else 'UNORM'}"]
    pixels = np.empty((height, width, 4), np.uint8)
    for row, given in zip(pixels, texels, strict=True):
        components = texel.unpack(given[:, : texel.size])
        row[:] = shown.pack(components * (components >> 31 == 0) if texel.numeric == "SINT" else components)
    channels = 0 if len(texel.widths) == 1 else slice(4 if "A" in texel.name.partition("_")[0] else 3)  # one is grey
    output = io.BytesIO()
    Picture.fromarray(np.ascontiguousarray(pixels[:, :, channels])).save(output, "PNG", optimize=True)
    return output.getvalue()
