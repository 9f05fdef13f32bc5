"""What passes between egb and the process in which the driver runs."""

import re
from collections.abc import Mapping

from attrs import field, frozen

Release = tuple[int, ...]  # of Mesa, as in (25, 0)

# In the order of VkDescriptorType.
DESCRIPTOR_TYPES = (
    "sampler",
    "combined_image_sampler",
    "sampled_image",
    "storage_image",
    "uniform_texel_buffer",
    "storage_texel_buffer",
    "uniform_buffer",
    "storage_buffer",
    "uniform_buffer_dynamic",
    "storage_buffer_dynamic",
    "input_attachment",
)
TOPOLOGIES = ("point_list", "line_list", "line_strip", "triangle_list", "triangle_strip", "triangle_fan")


@frozen
class Descriptor:
    set: int
    binding: int
    type: str
    count: int

    def __str__(self) -> str:
        return f"set {self.set}, binding {self.binding}"


@frozen
class StageCode:
    stage: str  # "compute", "vertex" or "fragment"
    spirv: bytes = field(repr=False)
    entry: str
    constants: Mapping[int, bytes]  # specialization constants, by their ID


@frozen
class Attribute:
    location: int
    format: str
    offset: int


@frozen
class GraphicsState:
    attributes: tuple[Attribute, ...]  # all in one vertex buffer
    stride: int
    color_formats: Mapping[int, str]  # by location
    topology: str = "triangle_list"
    samples: int = 1
    dual_source: bool = False
    dynamic: tuple[int, ...] = ()  # of VkDynamicState


@frozen
class Request:
    """A pipeline: a compute shader, or a vertex and a fragment shader with their state."""

    stages: tuple[StageCode, ...]
    descriptors: tuple[Descriptor, ...]
    push_constant_size: int
    wave_size: int | None = None
    robust_buffer_access: bool = False
    graphics: GraphicsState | None = None


@frozen
class DeviceFacts:
    driver: str  # as in "Mesa 25.0.7"
    family: str  # Mesa's name for the chip
    missing_features: tuple[str, ...]  # by the names of SPIR-V's capabilities, or else Vulkan's

    @property
    def release(self) -> Release:
        return tuple(map(int, re.findall(r"\d+", self.driver)[:2]))


@frozen
class Executable:
    wave_size: int
    statistics: Mapping[str, int]
    texts: Mapping[str, str] = field(repr=False)  # the internal representations, by RADV's names for them


@frozen
class Pipeline:
    executables: Mapping[str, Executable]  # by stage
    descriptor_offsets: Mapping[Descriptor, int]
    cache: bytes = field(repr=False)
    cpu_seconds: tuple[float, ...]
