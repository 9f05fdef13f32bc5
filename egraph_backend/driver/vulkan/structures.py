"""Vulkan's structures for a capture, a dispatch and a draw, for ctypes. The names are those of the specification."""

import ctypes
from collections.abc import Sequence
from ctypes import c_char, c_char_p, c_float, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, ClassVar

API_VERSION_1_3 = 1 << 22 | 3 << 12
STAGE_BITS = {"vertex": 0x1, "fragment": 0x10, "compute": 0x20}
CAPTURE_STATISTICS, CAPTURE_INTERNAL_REPRESENTATIONS, FAIL_ON_PIPELINE_COMPILE_REQUIRED = 0x40, 0x80, 0x100
ALL_COMMANDS, HOST = 0x10000, 0x4000  # VkPipelineStageFlagBits
MEMORY_READ, MEMORY_WRITE = 0x8000, 0x10000  # VkAccessFlagBits

Handle = c_uint64  # of an object that belongs to a device
_Text = c_char * 256


class Structure(ctypes.Structure):
    """Keeps alive what its pointers were given: a structure, an array, or a list of structures."""

    s_type: ClassVar[int | None] = None

    def __init__(self, **members: Any) -> None:
        super().__init__()
        self._kept = {name: array(each) if isinstance(each, list) else each for name, each in members.items()}
        if self.s_type is not None:
            self.sType = self.s_type
        for name, each in self._kept.items():
            is_pointer = isinstance(each, ctypes.Structure | ctypes.Array)
            setattr(self, name, ctypes.addressof(each) if is_pointer and name.startswith("p") else each)


def array(items: Sequence[Any]) -> Any:
    return (type(items[0]) * len(items))(*items) if items else None


def _structure(s_type: int | None, /, **members: Any) -> Any:
    head = [] if s_type is None else [("sType", c_uint32), ("pNext", c_void_p)]
    return type("Vk", (Structure,), {"s_type": s_type, "_fields_": [*head, *members.items()]})


_u32, _pointer = c_uint32, c_void_p

ApplicationInfo = _structure(
    0, pApplicationName=c_char_p, applicationVersion=_u32, pEngineName=c_char_p, engineVersion=_u32, apiVersion=_u32
)
_EXTENSIONS = {
    "enabledLayerCount": _u32,
    "ppEnabledLayerNames": _pointer,
    "enabledExtensionCount": _u32,
    "ppEnabledExtensionNames": _pointer,
}
InstanceCreateInfo = _structure(1, flags=_u32, pApplicationInfo=_pointer, **_EXTENSIONS)
DeviceQueueCreateInfo = _structure(2, flags=_u32, queueFamilyIndex=_u32, queueCount=_u32, pQueuePriorities=_pointer)
DeviceCreateInfo = _structure(
    3, flags=_u32, queueCreateInfoCount=_u32, pQueueCreateInfos=_pointer, **_EXTENSIONS, pEnabledFeatures=_pointer
)

ExtensionProperties = _structure(None, extensionName=_Text, specVersion=_u32)

PhysicalDeviceProperties2 = _structure(1000059001, before=_u32 * 5, deviceName=_Text, after=_u32 * 137)
PhysicalDeviceDriverProperties = _structure(
    1000196000, driverID=_u32, driverName=_Text, driverInfo=_Text, conformanceVersion=_u32
)

# Features are rows of booleans; only those that a capture looks at have their names.
PhysicalDeviceFeatures2 = _structure(
    1000059000, robustBufferAccess=_u32, before=_u32 * 40, shaderInt16=_u32, after=_u32 * 13
)
PhysicalDeviceVulkan11Features = _structure(49, features=_u32 * 12)
PhysicalDeviceVulkan12Features = _structure(51, before=_u32 * 7, shaderFloat16=_u32, shaderInt8=_u32, after=_u32 * 38)
PhysicalDeviceVulkan13Features = _structure(53, robustImageAccess=_u32, after=_u32 * 14)
PhysicalDevicePipelineExecutablePropertiesFeatures = _structure(1000269000, pipelineExecutableInfo=_u32)
PhysicalDeviceShaderClockFeatures = _structure(1000181000, shaderSubgroupClock=_u32, shaderDeviceClock=_u32)
PhysicalDeviceRobustness2Features = _structure(
    1000286000, robustBufferAccess2=_u32, robustImageAccess2=_u32, nullDescriptor=_u32
)
PhysicalDeviceCooperativeMatrixFeatures = _structure(
    1000506000, cooperativeMatrix=_u32, cooperativeMatrixRobustBufferAccess=_u32
)

ShaderModuleCreateInfo = _structure(16, flags=_u32, codeSize=c_size_t, pCode=_pointer)
DescriptorSetLayoutBinding = _structure(
    None, binding=_u32, descriptorType=_u32, descriptorCount=_u32, stageFlags=_u32, pImmutableSamplers=_pointer
)
DescriptorSetLayoutCreateInfo = _structure(32, flags=_u32, bindingCount=_u32, pBindings=_pointer)
PushConstantRange = _structure(None, stageFlags=_u32, offset=_u32, size=_u32)
PipelineLayoutCreateInfo = _structure(
    30, flags=_u32, setLayoutCount=_u32, pSetLayouts=_pointer, pushConstantRangeCount=_u32, pPushConstantRanges=_pointer
)
SpecializationMapEntry = _structure(None, constantID=_u32, offset=_u32, size=c_size_t)
SpecializationInfo = _structure(None, mapEntryCount=_u32, pMapEntries=_pointer, dataSize=c_size_t, pData=_pointer)
PipelineShaderStageRequiredSubgroupSizeCreateInfo = _structure(1000225001, requiredSubgroupSize=_u32)
PipelineShaderStageCreateInfo = _structure(
    18, flags=_u32, stage=_u32, module=Handle, pName=c_char_p, pSpecializationInfo=_pointer
)
ComputePipelineCreateInfo = _structure(
    29,
    flags=_u32,
    stage=PipelineShaderStageCreateInfo,
    layout=Handle,
    basePipelineHandle=Handle,
    basePipelineIndex=_u32,
)

VertexInputBindingDescription = _structure(None, binding=_u32, stride=_u32, inputRate=_u32)
VertexInputAttributeDescription = _structure(None, location=_u32, binding=_u32, format=_u32, offset=_u32)
PipelineVertexInputStateCreateInfo = _structure(
    19,
    flags=_u32,
    vertexBindingDescriptionCount=_u32,
    pVertexBindingDescriptions=_pointer,
    vertexAttributeDescriptionCount=_u32,
    pVertexAttributeDescriptions=_pointer,
)
PipelineInputAssemblyStateCreateInfo = _structure(20, flags=_u32, topology=_u32, primitiveRestartEnable=_u32)
Viewport = _structure(None, x=c_float, y=c_float, width=c_float, height=c_float, minDepth=c_float, maxDepth=c_float)
Rect2D = _structure(None, x=_u32, y=_u32, width=_u32, height=_u32)
PipelineViewportStateCreateInfo = _structure(
    22, flags=_u32, viewportCount=_u32, pViewports=_pointer, scissorCount=_u32, pScissors=_pointer
)
PipelineRasterizationStateCreateInfo = _structure(23, before=_u32 * 10, lineWidth=c_float)
PipelineMultisampleStateCreateInfo = _structure(24, flags=_u32, rasterizationSamples=_u32, after=_u32 * 6)
PipelineDepthStencilStateCreateInfo = _structure(
    25, flags=_u32, depthTestEnable=_u32, depthWriteEnable=_u32, depthCompareOp=_u32, after=_u32 * 18
)
PipelineColorBlendAttachmentState = _structure(
    None, blendEnable=_u32, srcColorBlendFactor=_u32, dstColorBlendFactor=_u32, between=_u32 * 4, colorWriteMask=_u32
)
PipelineColorBlendStateCreateInfo = _structure(
    26, before=_u32 * 3, attachmentCount=_u32, pAttachments=_pointer, blendConstants=c_float * 4
)
PipelineDynamicStateCreateInfo = _structure(27, flags=_u32, dynamicStateCount=_u32, pDynamicStates=_pointer)
PipelineRenderingCreateInfo = _structure(
    1000044002,
    viewMask=_u32,
    colorAttachmentCount=_u32,
    pColorAttachmentFormats=_pointer,
    depthAttachmentFormat=_u32,
    stencilAttachmentFormat=_u32,
)
_STATES = "VertexInput InputAssembly Tessellation Viewport Rasterization Multisample DepthStencil ColorBlend Dynamic"
GraphicsPipelineCreateInfo = _structure(
    28,
    flags=_u32,
    stageCount=_u32,
    pStages=_pointer,
    **{f"p{each}State": _pointer for each in _STATES.split()},
    layout=Handle,
    renderPass=Handle,
    subpass=_u32,
    basePipelineHandle=Handle,
    basePipelineIndex=_u32,
)
PipelineCacheCreateInfo = _structure(17, flags=_u32, initialDataSize=c_size_t, pInitialData=_pointer)

PipelineInfo = _structure(1000269001, pipeline=Handle)
PipelineExecutableProperties = _structure(1000269002, stages=_u32, name=_Text, description=_Text, subgroupSize=_u32)
PipelineExecutableInfo = _structure(1000269003, pipeline=Handle, executableIndex=_u32)
PipelineExecutableStatistic = _structure(1000269004, name=_Text, description=_Text, format=_u32, value=c_uint64)
PipelineExecutableInternalRepresentation = _structure(
    1000269005, name=_Text, description=_Text, isText=_u32, dataSize=c_size_t, pData=_pointer
)

MemoryType = _structure(None, propertyFlags=_u32, heapIndex=_u32)
PhysicalDeviceMemoryProperties = _structure(
    None, memoryTypeCount=_u32, memoryTypes=MemoryType * 32, memoryHeapCount=_u32, memoryHeaps=c_uint64 * 32
)
MemoryRequirements = _structure(None, size=c_uint64, alignment=c_uint64, memoryTypeBits=_u32)
MemoryAllocateFlagsInfo = _structure(1000060000, flags=_u32, deviceMask=_u32)
MemoryAllocateInfo = _structure(5, allocationSize=c_uint64, memoryTypeIndex=_u32)
BufferCreateInfo = _structure(12, flags=_u32, size=c_uint64, usage=_u32, after=_u32 * 5)
BufferDeviceAddressInfo = _structure(1000244001, buffer=Handle)

DescriptorPoolSize = _structure(None, type=_u32, descriptorCount=_u32)
DescriptorPoolCreateInfo = _structure(33, flags=_u32, maxSets=_u32, poolSizeCount=_u32, pPoolSizes=_pointer)
DescriptorSetAllocateInfo = _structure(34, descriptorPool=Handle, descriptorSetCount=_u32, pSetLayouts=_pointer)
DescriptorBufferInfo = _structure(None, buffer=Handle, offset=c_uint64, range=c_uint64)
WriteDescriptorSet = _structure(
    35,
    dstSet=Handle,
    dstBinding=_u32,
    dstArrayElement=_u32,
    descriptorCount=_u32,
    descriptorType=_u32,
    pImageInfo=_pointer,
    pBufferInfo=_pointer,
    pTexelBufferView=_pointer,
)

CommandPoolCreateInfo = _structure(39, flags=_u32, queueFamilyIndex=_u32)
CommandBufferAllocateInfo = _structure(40, commandPool=Handle, level=_u32, commandBufferCount=_u32)
CommandBufferBeginInfo = _structure(42, flags=_u32, pInheritanceInfo=_pointer)
MemoryBarrier = _structure(46, srcAccessMask=_u32, dstAccessMask=_u32)
RenderingInfo = _structure(1000044000, flags=_u32, renderArea=Rect2D, layerCount=_u32, after=_u32 * 8)
SubmitInfo = _structure(4, before=_u32 * 6, commandBufferCount=_u32, pCommandBuffers=_pointer, after=_u32 * 4)
FenceCreateInfo = _structure(8, flags=_u32)
QueryPoolCreateInfo = _structure(11, flags=_u32, queryType=_u32, queryCount=_u32, pipelineStatistics=_u32)

# With the limits that a run looks at.
PhysicalDeviceProperties = _structure(
    None,
    before=_u32 * 5,
    deviceName=_Text,
    to_workgroups=_u32 * 60,
    maxComputeWorkGroupCount=_u32 * 3,
    to_timestamps=_u32 * 48,
    timestampPeriod=c_float,
    after=_u32 * 25,
)

BufferCopy = _structure(None, srcOffset=c_uint64, dstOffset=c_uint64, size=c_uint64)
BufferViewCreateInfo = _structure(13, flags=_u32, buffer=Handle, format=_u32, offset=c_uint64, range=c_uint64)
ImageFormatProperties = _structure(
    None, maxExtent=_u32 * 3, maxMipLevels=_u32, maxArrayLayers=_u32, sampleCounts=_u32, maxResourceSize=c_uint64
)
ImageCreateInfo = _structure(
    14,
    flags=_u32,
    imageType=_u32,
    format=_u32,
    extent=_u32 * 3,
    mipLevels=_u32,
    arrayLayers=_u32,
    samples=_u32,
    tiling=_u32,
    usage=_u32,
    after=_u32 * 7,
)
ImageSubresourceRange = _structure(
    None, aspectMask=_u32, baseMipLevel=_u32, levelCount=_u32, baseArrayLayer=_u32, layerCount=_u32
)
ImageViewCreateInfo = _structure(
    15,
    flags=_u32,
    image=Handle,
    viewType=_u32,
    format=_u32,
    components=_u32 * 4,
    subresourceRange=ImageSubresourceRange,
)
ImageViewUsageCreateInfo = _structure(1000117002, usage=_u32)
ImageMemoryBarrier = _structure(
    45,
    srcAccessMask=_u32,
    dstAccessMask=_u32,
    oldLayout=_u32,
    newLayout=_u32,
    queueFamilyIndices=_u32 * 2,
    image=Handle,
    subresourceRange=ImageSubresourceRange,
)
BufferImageCopy = _structure(
    None,
    bufferOffset=c_uint64,
    bufferExtent=_u32 * 2,
    aspectMask=_u32,
    mipLevel=_u32,
    baseArrayLayer=_u32,
    layerCount=_u32,
    imageOffset=_u32 * 3,
    imageExtent=_u32 * 3,
)
SamplerCreateInfo = _structure(
    31,
    flags=_u32,
    magFilter=_u32,
    minFilter=_u32,
    mipmapMode=_u32,
    addressModes=_u32 * 3,
    mipLodBias=c_float,
    anisotropy=_u32 * 2,
    compareEnable=_u32,
    compareOp=_u32,
    minLod=c_float,
    maxLod=c_float,
    borderColor=_u32,
    unnormalizedCoordinates=_u32,
)
DescriptorImageInfo = _structure(None, sampler=Handle, imageView=Handle, imageLayout=_u32)
