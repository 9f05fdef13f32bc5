"""The shader stages, and the fixed-function state that a vertex or a fragment shader was compiled for.

The classes are also the schema of the ABI file's keys `vertex` and `fragment`.
"""

from typing import Annotated, Literal

from attrs import Factory, frozen

from ..support.enums import KeyEnum
from ..support.schema import between

_Slot = Annotated[int, between(0, 32)]
_Byte = Annotated[int, between(0, 255)]
_Word = Annotated[int, between(0, 2**32 - 1)]


class Stage(KeyEnum):
    COMPUTE = "compute"
    VERTEX = "vertex"
    FRAGMENT = "fragment"

    @property
    def mesa_name(self) -> str:
        return f"MESA_SHADER_{self.name}"


BY_MESA_NAME = {stage.mesa_name: stage for stage in Stage}


@frozen
class VertexAttribute:
    location: _Slot
    format: str  # a VkFormat, without its prefix
    offset: _Word


@frozen
class VertexBuffer:
    stride: _Word = 0
    attributes: list[VertexAttribute] = Factory(list)


@frozen
class VertexDescriptor:
    """What one of the descriptors behind `vertex_buffers_ptr` is for: a binding, or a single attribute."""

    binding: _Slot | None = None
    location: _Slot | None = None


@frozen
class Ngg:
    passthrough: bool = False  # a primitive arrives ready to be exported
    culling: bool = False
    early_prim_export: bool = False
    max_vertices: Annotated[int, between(1, 256)] = 128  # of a workgroup
    max_primitives: Annotated[int, between(1, 256)] = 128
    scratch_lds_base: _Word = 0


@frozen
class VertexState:
    topology: str = "triangle_list"
    buffer: VertexBuffer = VertexBuffer()
    buffer_descriptors: list[VertexDescriptor] = Factory(list)
    pos_exports: Annotated[int, between(0, 4)] = 1
    param_exports: _Slot = 0
    clip_dist_mask: _Byte = 0
    cull_dist_mask: _Byte = 0
    pa_cl_vs_out_cntl: _Word = 0
    ngg: Ngg | None = None  # None in the legacy stage


@frozen
class FragmentInput:
    """SPI_PS_INPUT_CNTL: an attribute is a parameter of the vertex shader, a constant or the point coordinate."""

    attribute: _Slot
    mode: Literal["float32", "float16", "float16_hi", "flat", "explicit", "explicit_strict", "point_coord"]
    param: _Slot | None = None
    constant: list[float] | None = None


@frozen
class ColorTarget:
    mrt: Annotated[int, between(0, 7)]
    location: Annotated[int, between(0, 7)]
    format: str
    export_format: str  # SPI_SHADER_COL_FORMAT's name for it


@frozen
class FragmentState:
    samples: Annotated[int, between(1, 16)] = 1
    inputs: list[FragmentInput] = Factory(list)
    color_targets: list[ColorTarget] = Factory(list)
    can_discard: bool = False
    early_fragment_test: bool = False
    uses_sample_shading: bool = False
    writes_memory: bool = False
    writes_z: bool = False
    writes_stencil: bool = False
    writes_sample_mask: bool = False
    dual_source: bool = False  # the second of `color_targets` is only a factor of blending

    @property
    def attachments(self) -> list[ColorTarget]:
        return self.color_targets[:1] if self.dual_source else self.color_targets
