"""Drives RADV through Vulkan. This runs in a process of its own, since a driver may crash.

The driver is opened without the Vulkan loader, so no layer and no other driver takes part.
"""

import ctypes
import pickle
import re
import sys
import time
from collections.abc import Collection
from ctypes import byref, c_char_p, c_float, c_size_t, c_uint32, c_void_p, create_string_buffer
from pathlib import Path
from typing import Any

from . import vulkan as vk
from .messages import DESCRIPTOR_TYPES, Descriptor, DeviceFacts, Pipeline, Request

_ICD_INTERFACE_VERSION = 5
_MOST_DEVICES = 64
# Each is enabled where the device has it.
_EXTENSIONS = (
    b"VK_KHR_pipeline_executable_properties",
    b"VK_EXT_descriptor_buffer",  # only to ask where each binding lies in its set
    b"VK_EXT_robustness2",
    b"VK_KHR_cooperative_matrix",
    b"VK_KHR_shader_clock",
)
_DYNAMIC_DESCRIPTOR_SIZE = 16


class DriverError(Exception):
    pass


class Driver:
    def __init__(self, library: str, families: Collection[str]) -> None:
        """Takes the first device of one of the families, or of any if there are none."""
        self._library = ctypes.CDLL(library)
        self._library.vk_icdNegotiateLoaderICDInterfaceVersion(byref(c_uint32(_ICD_INTERFACE_VERSION)))
        self._library.vk_icdGetInstanceProcAddr.restype = c_void_p
        self._instance, self._device = c_void_p(), c_void_p()
        create = vk.InstanceCreateInfo(pApplicationInfo=vk.ApplicationInfo(apiVersion=vk.API_VERSION_1_3))
        self._check("vkCreateInstance", byref(create), None, byref(self._instance))
        devices, count = (c_void_p * _MOST_DEVICES)(), c_uint32(_MOST_DEVICES)
        self._check("vkEnumeratePhysicalDevices", self._instance, byref(count), devices)
        for handle in devices[: count.value]:
            self._physical = c_void_p(handle)
            self._driver, self._family = self._names()
            if self._family in families or not families:
                break
        else:
            raise DriverError("it has no device")

        self._clocks = vk.PhysicalDeviceShaderClockFeatures()
        self._robustness = vk.PhysicalDeviceRobustness2Features(pNext=self._clocks)
        self._matrices = vk.PhysicalDeviceCooperativeMatrixFeatures(pNext=self._robustness)
        executables = vk.PhysicalDevicePipelineExecutablePropertiesFeatures(pNext=self._matrices)
        self._v13 = vk.PhysicalDeviceVulkan13Features(pNext=executables)
        self._v12 = vk.PhysicalDeviceVulkan12Features(pNext=self._v13)
        self._features = vk.PhysicalDeviceFeatures2(pNext=vk.PhysicalDeviceVulkan11Features(pNext=self._v12))
        self._call("vkGetPhysicalDeviceFeatures2", self._physical, byref(self._features))

    def facts(self) -> DeviceFacts:
        has = {
            "Float16": self._v12.shaderFloat16,
            "Int16": self._features.shaderInt16,
            "Int8": self._v12.shaderInt8,
            "CooperativeMatrixKHR": self._matrices.cooperativeMatrix,
            "shaderDeviceClock": self._clocks.shaderDeviceClock,
        }
        return DeviceFacts(self._driver, self._family, tuple(name for name in has if not has[name]))

    def compile(self, request: Request) -> Pipeline:
        self._create_device(request.robust_buffer_access)
        layout, offsets = self._layout(request)
        create = vk.ComputePipelineCreateInfo(stage=self._stage(request), layout=layout)
        # RADV keeps a pipeline whose texts are captured out of every cache, so this takes two compiles.
        cache = self._create("PipelineCache", vk.PipelineCacheCreateInfo())
        self._pipeline(create, cache)
        seconds = tuple(self._timed(create) for _ in range(request.timed_runs))
        create.flags = vk.CAPTURE_STATISTICS | vk.CAPTURE_INTERNAL_REPRESENTATIONS
        pipeline = self._pipeline(create, vk.Handle())
        (executable,) = self._list("Properties", vk.PipelineExecutableProperties, vk.PipelineInfo(pipeline=pipeline))
        first = vk.PipelineExecutableInfo(pipeline=pipeline)
        listed = self._list("Statistics", vk.PipelineExecutableStatistic, first)
        statistics = {each.name.decode(): each.value for each in listed}
        return Pipeline(executable.subgroupSize, statistics, self._texts(first), offsets, self._data(cache), seconds)

    def _names(self) -> tuple[str, str]:
        """The driver's, and the family's, which ends the device's name: `AMD Custom GPU 0405 (RADV VANGOGH)`."""
        driver = vk.PhysicalDeviceDriverProperties()
        properties = vk.PhysicalDeviceProperties2(pNext=driver)
        self._call("vkGetPhysicalDeviceProperties2", self._physical, byref(properties))
        family = re.search(r"RADV (\w+)", properties.deviceName.decode(errors="replace"))
        return driver.driverInfo.decode(), family[1].lower() if family else ""

    def _extensions(self) -> list[c_char_p]:
        query, count = "vkEnumerateDeviceExtensionProperties", c_uint32()
        self._check(query, self._physical, None, byref(count), None)
        offered = (vk.ExtensionProperties * count.value)()
        self._check(query, self._physical, None, byref(count), offered)
        return [c_char_p(each.extensionName) for each in offered if each.extensionName in _EXTENSIONS]

    def _create_device(self, robust: bool) -> None:
        """With every feature but robustness, which changes the code. That is for buffers only, and on request."""
        self._features.robustBufferAccess = self._robustness.robustBufferAccess2 = robust
        self._matrices.cooperativeMatrixRobustBufferAccess &= robust
        self._v13.robustImageAccess = self._robustness.robustImageAccess2 = self._robustness.nullDescriptor = False
        extensions = self._extensions()
        create = vk.DeviceCreateInfo(
            pNext=self._features,
            queueCreateInfoCount=1,
            pQueueCreateInfos=vk.DeviceQueueCreateInfo(queueCount=1, pQueuePriorities=[c_float(1)]),
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=extensions,
        )
        self._check("vkCreateDevice", self._physical, byref(create), None, byref(self._device))

    def _layout(self, request: Request) -> tuple[vk.Handle, dict[Descriptor, int]]:
        """Dynamic descriptors are in no set, but in one table, in order (radv_descriptor_set.c)."""
        sets, offsets, dynamic_size = [], {}, 0
        for index in range(max((each.set + 1 for each in request.descriptors), default=0)):
            members = [each for each in request.descriptors if each.set == index]
            bindings = [
                vk.DescriptorSetLayoutBinding(
                    binding=each.binding,
                    descriptorType=DESCRIPTOR_TYPES.index(each.type),
                    descriptorCount=each.count,
                    stageFlags=vk.COMPUTE_STAGE,
                )
                for each in members
            ]
            create = vk.DescriptorSetLayoutCreateInfo(bindingCount=len(bindings), pBindings=bindings)
            sets.append(self._create("DescriptorSetLayout", create))
            for each in members:
                if each.type.endswith("_dynamic"):
                    offsets[each] = dynamic_size
                    dynamic_size += _DYNAMIC_DESCRIPTOR_SIZE * each.count
                    continue
                offset = ctypes.c_uint64()
                query = "vkGetDescriptorSetLayoutBindingOffsetEXT"
                self._call(query, self._device, sets[-1], c_uint32(each.binding), byref(offset))
                offsets[each] = offset.value
        create = vk.PipelineLayoutCreateInfo(
            setLayoutCount=len(sets),
            pSetLayouts=sets,
            pushConstantRangeCount=request.push_constant_size > 0,
            pPushConstantRanges=vk.PushConstantRange(stageFlags=vk.COMPUTE_STAGE, size=request.push_constant_size),
        )
        return self._create("PipelineLayout", create), offsets

    def _stage(self, request: Request) -> Any:
        entries, data = [], b""
        for identifier, bits in request.constants.items():
            entries.append(vk.SpecializationMapEntry(constantID=identifier, offset=len(data), size=len(bits)))
            data += bits.ljust(8, b"\0")
        module = vk.ShaderModuleCreateInfo(codeSize=len(request.spirv), pCode=create_string_buffer(request.spirv))
        wave = request.wave_size
        return vk.PipelineShaderStageCreateInfo(
            pNext=wave and vk.PipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=wave),
            stage=vk.COMPUTE_STAGE,
            module=self._create("ShaderModule", module),
            pName=request.entry.encode(),
            pSpecializationInfo=vk.SpecializationInfo(
                mapEntryCount=len(entries), pMapEntries=entries, dataSize=len(data), pData=create_string_buffer(data)
            ),
        )

    def _pipeline(self, create: Any, cache: vk.Handle) -> vk.Handle:
        pipeline = vk.Handle()
        self._check("vkCreateComputePipelines", self._device, cache, 1, byref(create), None, byref(pipeline))
        return pipeline

    def _timed(self, create: Any) -> float:
        """The cache is new each time: without one, RADV would look in its own."""
        cache = self._create("PipelineCache", vk.PipelineCacheCreateInfo())
        start = time.thread_time()
        self._pipeline(create, cache)
        return time.thread_time() - start

    def _texts(self, executable: Any) -> dict[str, str]:
        texts = self._list("InternalRepresentations", vk.PipelineExecutableInternalRepresentation, executable)
        buffers = [create_string_buffer(each.dataSize + 1) for each in texts]
        for each, buffer in zip(texts, buffers, strict=True):
            each.pData = ctypes.addressof(buffer)
        query = "vkGetPipelineExecutableInternalRepresentationsKHR"
        self._check(query, self._device, byref(executable), byref(c_uint32(len(texts))), texts)
        return {
            each.name.decode(): buffer.value.decode(errors="replace")
            for each, buffer in zip(texts, buffers, strict=True)
        }

    def _data(self, cache: vk.Handle) -> bytes:
        size = c_size_t()
        self._check("vkGetPipelineCacheData", self._device, cache, byref(size), None)
        data = create_string_buffer(size.value)
        self._check("vkGetPipelineCacheData", self._device, cache, byref(size), data)
        return data.raw[: size.value]

    def _list(self, what: str, kind: Any, owner: Any) -> Any:
        query, count = f"vkGetPipelineExecutable{what}KHR", c_uint32()
        self._check(query, self._device, byref(owner), byref(count), None)
        items = vk.array([kind() for _ in range(count.value)])
        self._check(query, self._device, byref(owner), byref(count), items)
        return items

    def _create(self, what: str, create: Any) -> vk.Handle:
        handle = vk.Handle()
        self._check(f"vkCreate{what}", self._device, byref(create), None, byref(handle))
        return handle

    def _check(self, name: str, *arguments: object) -> None:
        if (result := self._call(name, *arguments)) < 0:
            raise DriverError(f"{name} gave VkResult {result}")

    def _call(self, name: str, *arguments: object) -> int:
        address = self._library.vk_icdGetInstanceProcAddr(self._instance, name.encode())
        if not address:
            raise DriverError(f"it lacks {name}")
        return int(ctypes.CFUNCTYPE(ctypes.c_int)(address)(*arguments))


def main(library: str, answer_file: str, *families: str) -> None:
    """Standard input has a request, or None to ask for the device's facts."""
    request = pickle.load(sys.stdin.buffer)
    try:
        driver = Driver(library, families)
        Path(answer_file).write_bytes(pickle.dumps(driver.compile(request) if request else driver.facts()))
    except (DriverError, OSError, AttributeError) as error:  # the last: a library that is no Vulkan driver
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
