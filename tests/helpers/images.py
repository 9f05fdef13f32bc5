"""An image in memory with its descriptors, for the tests of the texture unit and of its instructions."""

import numpy as np

from egraph_backend.launch.images.descriptors import image_descriptors, sampler_descriptor
from egraph_backend.launch.images.formats import FORMATS
from egraph_backend.launch.images.resources import Image, Sampler
from egraph_backend.launch.memory import GlobalMemory
from egraph_backend.nir.abi import Abi

ADDRESS = 0x1234_5678_9A00


def words(descriptor):
    return np.frombuffer(descriptor, "<u4").tolist()


class Placed:
    """By default each channel holds its position in the file, as a float."""

    def __init__(self, target, view, extent, format="R32_SFLOAT", content=None, **shape):
        self.abi, self.memory = Abi(target, 64, ()), GlobalMemory(lambda _: None)
        self.image = Image(0, 0, view, FORMATS[format], extent, **shape)
        self.memory.put(ADDRESS, content or np.arange(self.image.size // 4, dtype="<f4").tobytes())
        self.descriptor = image_descriptors(self.abi, "sampled_image", self.image, ADDRESS)[:32]

    def sampler(self, **settings):
        return sampler_descriptor(self.abi.chip, Sampler(0, 0, **settings))

    def content(self, kind="<f4"):
        return self.memory.load_bytes(np.array([ADDRESS], np.uint64), self.image.size)[0][0].view(kind).tolist()
