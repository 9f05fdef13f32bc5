"""Creates pipelines and their caches, and asks what the driver made of them."""

import ctypes
import time
from ctypes import byref, c_size_t, c_uint32, create_string_buffer
from typing import Any

from ..formats import D32_SFLOAT, VK_FORMATS
from ..messages import DESCRIPTOR_TYPES, TOPOLOGIES, Descriptor, Executable, GraphicsState, Pipeline, Request, StageCode
from . import structures as vk
from .device import Driver, DriverError

UNOFFERED, NOT_CACHED = "RADV does not offer", "the pipeline is not in the cache"
EXTENT = {"width": 1920, "height": 1080}
_DYNAMIC_DESCRIPTOR_SIZE = 16
_LESS_OR_EQUAL = 3
_ONE, _SRC1_ALPHA = 1, 17  # VkBlendFactor
_VERTEX_BUFFER, _COLOR_ATTACHMENT = 0x40, 0x80  # VkFormatFeatureFlagBits


class Recipe:
    """The layout and the shader modules of a request, from which pipelines are made."""

    def __init__(self, driver: Driver, request: Request) -> None:
        self.driver, self.request = driver, request
        self.stage_bits = sum(vk.STAGE_BITS[each.stage] for each in request.stages)
        count = max((each.set + 1 for each in request.descriptors), default=0)
        self.set_layouts = [self._set_layout(index) for index in range(count)]
        create = vk.PipelineLayoutCreateInfo(
            setLayoutCount=count,
            pSetLayouts=self.set_layouts,
            pushConstantRangeCount=request.push_constant_size > 0,
            pPushConstantRanges=vk.PushConstantRange(stageFlags=self.stage_bits, size=request.push_constant_size),
        )
        self.layout = driver.create("PipelineLayout", create)
        self._stages = [self._stage(each) for each in request.stages]

    def pipeline(self, cache: vk.Handle, flags: int = 0) -> vk.Handle:
        if state := self.request.graphics:
            kind, create = "Graphics", _graphics_info(state, self._stages)
        else:
            kind, create = "Compute", vk.ComputePipelineCreateInfo(stage=self._stages[0])
        create.flags, create.layout, pipeline = flags, self.layout, vk.Handle()
        arguments = self.driver.device, cache, 1, byref(create), None, byref(pipeline)
        if self.driver.check(f"vkCreate{kind}Pipelines", *arguments):  # VK_PIPELINE_COMPILE_REQUIRED
            raise DriverError(NOT_CACHED)
        return pipeline

    def descriptor_offsets(self) -> dict[Descriptor, int]:
        """Dynamic descriptors are in no set, but in one table, in order (radv_descriptor_set.c)."""
        offsets, dynamic_size = {}, 0
        for each in self.request.descriptors:
            if each.type.endswith("_dynamic"):
                offsets[each] = dynamic_size
                dynamic_size += _DYNAMIC_DESCRIPTOR_SIZE * each.count
                continue
            offset, query = ctypes.c_uint64(), "vkGetDescriptorSetLayoutBindingOffsetEXT"
            self.driver.call(query, self.driver.device, self.set_layouts[each.set], each.binding, byref(offset))
            offsets[each] = offset.value
        return offsets

    def _set_layout(self, index: int) -> vk.Handle:
        bindings = [
            vk.DescriptorSetLayoutBinding(
                binding=each.binding,
                descriptorType=DESCRIPTOR_TYPES.index(each.type),
                descriptorCount=each.count,
                stageFlags=self.stage_bits,
            )
            for each in self.request.descriptors
            if each.set == index
        ]
        create = vk.DescriptorSetLayoutCreateInfo(bindingCount=len(bindings), pBindings=bindings)
        return self.driver.create("DescriptorSetLayout", create)

    def _stage(self, code: StageCode) -> Any:
        entries, data = [], b""
        for identifier, bits in code.constants.items():
            entries.append(vk.SpecializationMapEntry(constantID=identifier, offset=len(data), size=len(bits)))
            data += bits.ljust(8, b"\0")
        module = vk.ShaderModuleCreateInfo(codeSize=len(code.spirv), pCode=create_string_buffer(code.spirv))
        wave = self.request.wave_size if code.stage != "vertex" else None  # RADV lets no vertex shader choose
        return vk.PipelineShaderStageCreateInfo(
            pNext=wave and vk.PipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=wave),
            stage=vk.STAGE_BITS[code.stage],
            module=self.driver.create("ShaderModule", module),
            pName=code.entry.encode(),
            pSpecializationInfo=vk.SpecializationInfo(
                mapEntryCount=len(entries), pMapEntries=entries, dataSize=len(data), pData=create_string_buffer(data)
            ),
        )


def _graphics_info(state: GraphicsState, stages: list[Any]) -> Any:
    """There is a depth buffer. With no dynamic state, RADV needs no prolog or epilog."""
    count = max(state.color_formats, default=-1) + 1
    colors = [c_uint32(VK_FORMATS.get(state.color_formats.get(location, ""), 0)) for location in range(count)]
    attributes = [
        vk.VertexInputAttributeDescription(location=each.location, format=VK_FORMATS[each.format], offset=each.offset)
        for each in state.attributes
    ]
    blend = vk.PipelineColorBlendAttachmentState(colorWriteMask=15)
    if state.dual_source:  # or RADV would drop the second colour
        blend.blendEnable, blend.srcColorBlendFactor, blend.dstColorBlendFactor = True, _ONE, _SRC1_ALPHA
    return vk.GraphicsPipelineCreateInfo(
        pNext=vk.PipelineRenderingCreateInfo(
            colorAttachmentCount=count, pColorAttachmentFormats=colors, depthAttachmentFormat=D32_SFLOAT
        ),
        stageCount=len(stages),
        pStages=stages,
        pVertexInputState=vk.PipelineVertexInputStateCreateInfo(
            vertexBindingDescriptionCount=bool(attributes),
            pVertexBindingDescriptions=vk.VertexInputBindingDescription(stride=state.stride),
            vertexAttributeDescriptionCount=len(attributes),
            pVertexAttributeDescriptions=attributes,
        ),
        pInputAssemblyState=vk.PipelineInputAssemblyStateCreateInfo(topology=TOPOLOGIES.index(state.topology)),
        pViewportState=vk.PipelineViewportStateCreateInfo(
            viewportCount=1, pViewports=vk.Viewport(**EXTENT, maxDepth=1), scissorCount=1, pScissors=vk.Rect2D(**EXTENT)
        ),
        pRasterizationState=vk.PipelineRasterizationStateCreateInfo(lineWidth=1),
        pMultisampleState=vk.PipelineMultisampleStateCreateInfo(rasterizationSamples=state.samples),
        pDepthStencilState=vk.PipelineDepthStencilStateCreateInfo(
            depthTestEnable=True, depthWriteEnable=True, depthCompareOp=_LESS_OR_EQUAL
        ),
        pColorBlendState=vk.PipelineColorBlendStateCreateInfo(attachmentCount=count, pAttachments=[blend] * count),
        pDynamicState=vk.PipelineDynamicStateCreateInfo(
            dynamicStateCount=len(state.dynamic), pDynamicStates=list(map(c_uint32, state.dynamic))
        ),
    )


def create_cache(driver: Driver, data: bytes = b"") -> vk.Handle:
    create = vk.PipelineCacheCreateInfo(initialDataSize=len(data), pInitialData=create_string_buffer(data))
    return driver.create("PipelineCache", create)


def cache_data(driver: Driver, cache: vk.Handle) -> bytes:
    size = c_size_t()
    driver.check("vkGetPipelineCacheData", driver.device, cache, byref(size), None)
    data = create_string_buffer(size.value)
    driver.check("vkGetPipelineCacheData", driver.device, cache, byref(size), data)
    return data.raw[: size.value]


def fill_cache(driver: Driver, requests: list[Request]) -> bytes:
    """What an application does: it creates its pipelines with a cache, and saves that."""
    driver.create_device(any(each.robust_buffer_access for each in requests))
    cache = create_cache(driver)
    for request in requests:
        Recipe(driver, request).pipeline(cache)
    return cache_data(driver, cache)


def inspect_pipeline(driver: Driver, request: Request, timed_runs: int) -> Pipeline:
    """RADV keeps a pipeline whose texts are captured out of every cache, so this takes two compiles."""
    driver.create_device(request.robust_buffer_access)
    if request.graphics:
        _check_formats(driver, request.graphics)
    recipe, cache = Recipe(driver, request), create_cache(driver)
    recipe.pipeline(cache)
    seconds = tuple(_timed(recipe) for _ in range(timed_runs))
    pipeline = recipe.pipeline(vk.Handle(), vk.CAPTURE_STATISTICS | vk.CAPTURE_INTERNAL_REPRESENTATIONS)
    stages, executables = {bit: name for name, bit in vk.STAGE_BITS.items()}, {}
    listed = _list(driver, "Properties", vk.PipelineExecutableProperties, vk.PipelineInfo(pipeline=pipeline))
    for index, each in enumerate(listed):
        which = vk.PipelineExecutableInfo(pipeline=pipeline, executableIndex=index)
        figures = _list(driver, "Statistics", vk.PipelineExecutableStatistic, which)
        statistics = {figure.name.decode(): figure.value for figure in figures}
        executables[stages[each.stages]] = Executable(each.subgroupSize, statistics, _texts(driver, which))
    return Pipeline(executables, recipe.descriptor_offsets(), cache_data(driver, cache), seconds)


def _check_formats(driver: Driver, state: GraphicsState) -> None:
    """A driver may do anything with a format that it does not offer."""
    for name in (each.format for each in state.attributes):
        if not driver.format_features(VK_FORMATS[name]).buffers & _VERTEX_BUFFER:
            raise DriverError(f"{UNOFFERED} {name} for an attribute")
    for name in state.color_formats.values():
        if not driver.format_features(VK_FORMATS[name]).optimal_images & _COLOR_ATTACHMENT:
            raise DriverError(f"{UNOFFERED} {name} for a target")


def _timed(recipe: Recipe) -> float:
    """The cache is new each time: without one, RADV would look in its own."""
    cache, start = create_cache(recipe.driver), time.thread_time()
    recipe.pipeline(cache)
    return time.thread_time() - start


def _texts(driver: Driver, executable: Any) -> dict[str, str]:
    texts = _list(driver, "InternalRepresentations", vk.PipelineExecutableInternalRepresentation, executable)
    buffers = [create_string_buffer(each.dataSize + 1) for each in texts]
    for each, buffer in zip(texts, buffers, strict=True):
        each.pData = ctypes.addressof(buffer)
    query = "vkGetPipelineExecutableInternalRepresentationsKHR"
    driver.check(query, driver.device, byref(executable), byref(c_uint32(len(texts))), texts)
    return {
        each.name.decode(): buffer.value.decode(errors="replace") for each, buffer in zip(texts, buffers, strict=True)
    }


def _list(driver: Driver, what: str, kind: Any, owner: Any) -> Any:
    query, count = f"vkGetPipelineExecutable{what}KHR", c_uint32()
    driver.check(query, driver.device, byref(owner), byref(count), None)
    items = vk.array([kind() for _ in range(count.value)])
    driver.check(query, driver.device, byref(owner), byref(count), items)
    return items
