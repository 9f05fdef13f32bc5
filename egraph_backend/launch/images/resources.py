"""The images and samplers of a launch."""

import math

from attrs import field, frozen

from .formats import Format

VIEWS = ("1d", "2d", "3d", "cube", "1d_array", "2d_array", "cube_array")
# With the hardware's numbers: SQ_TEX_CLAMP, and the positions in SQ_TEX_DEPTH_COMPARE and SQ_TEX_XY_FILTER.
ADDRESS_MODES = {"repeat": 0, "mirrored_repeat": 1, "clamp_to_edge": 2, "mirror_clamp_to_edge": 3, "clamp_to_border": 6}
COMPARISONS = ("never", "less", "equal", "less_or_equal", "greater", "not_equal", "greater_or_equal", "always")
FILTERS = ("nearest", "linear")

# Types of descriptors.
SAMPLED_TYPES = ("sampled_image", "combined_image_sampler", "input_attachment")
IMAGE_TYPES = (*SAMPLED_TYPES, "storage_image")
SAMPLER_TYPES = ("sampler", "combined_image_sampler")
TEXEL_BUFFER_TYPES = ("uniform_texel_buffer", "storage_texel_buffer")


@frozen
class Slot:
    """The place of a descriptor."""

    set: int
    binding: int
    element: int = field(default=0, kw_only=True)  # of a binding that is an array

    @property
    def slot(self) -> "Slot":
        """Without what is bound there."""
        return Slot(self.set, self.binding, element=self.element)

    def __str__(self) -> str:
        return f"set {self.set}, binding {self.binding}" + (f", element {self.element}" if self.element else "")


@frozen
class Image(Slot):
    """Its content is tightly packed: by level, then layer or z, then row, then texel, then sample."""

    view: str
    format: Format
    extent: tuple[int, int, int]
    layers: int = 1  # a cube has six
    levels: int = 1
    samples: int = 1
    content: bytes | None = field(default=None, repr=False, eq=False)  # None: the launch's background
    file: str = ""

    @property
    def size(self) -> int:
        texels = sum(math.prod(max(1, each >> level) for each in self.extent) for level in range(self.levels))
        return texels * self.layers * self.samples * self.format.size


@frozen
class Sampler(Slot):
    filter: str = "nearest"
    mipmap: str = "nearest"
    address: tuple[str, ...] = ("repeat",) * 3
    compare: str | None = None
    lod_bias: float = 0
    min_lod: float = 0
    max_lod: float = 1000  # VK_LOD_CLAMP_NONE
