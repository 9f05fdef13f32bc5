"""A Vulkan device.

The driver is opened without the Vulkan loader, so no layer and no other driver takes part.
"""

import ctypes
import pickle
import re
import sys
from collections.abc import Collection
from ctypes import byref, c_char_p, c_float, c_uint32, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from ..messages import DeviceFacts
from . import structures as vk

_ICD_INTERFACE_VERSION = 5
_MOST_DEVICES = 64
# Each is enabled where the device has it.
_EXTENSIONS = (
    b"VK_KHR_pipeline_executable_properties",
    b"VK_EXT_descriptor_buffer",  # only to ask where each binding lies in its set
    b"VK_EXT_robustness2",
    b"VK_KHR_cooperative_matrix",
    b"VK_KHR_shader_clock",
    b"VK_KHR_fragment_shader_barycentric",
)


class DriverError(Exception):
    pass


class FormatFeatures(NamedTuple):
    """VkFormatProperties."""

    linear_images: int
    optimal_images: int
    buffers: int


class Driver:
    def __init__(self, library: str, families: Collection[str]) -> None:
        """Takes the first device of one of the families, or of any if there are none."""
        self._library = ctypes.CDLL(library)
        self._library.vk_icdNegotiateLoaderICDInterfaceVersion(byref(c_uint32(_ICD_INTERFACE_VERSION)))
        self._library.vk_icdGetInstanceProcAddr.restype = c_void_p
        self._instance, self.device = c_void_p(), c_void_p()
        create = vk.InstanceCreateInfo(pApplicationInfo=vk.ApplicationInfo(apiVersion=vk.API_VERSION_1_3))
        self.check("vkCreateInstance", byref(create), None, byref(self._instance))
        devices, count = (c_void_p * _MOST_DEVICES)(), c_uint32(_MOST_DEVICES)
        self.check("vkEnumeratePhysicalDevices", self._instance, byref(count), devices)
        for handle in devices[: count.value]:
            self.physical = c_void_p(handle)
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
        self.call("vkGetPhysicalDeviceFeatures2", self.physical, byref(self._features))

    def facts(self) -> DeviceFacts:
        has = {
            "Float16": self._v12.shaderFloat16,
            "Int16": self._features.shaderInt16,
            "Int8": self._v12.shaderInt8,
            "CooperativeMatrixKHR": self._matrices.cooperativeMatrix,
            "shaderDeviceClock": self._clocks.shaderDeviceClock,
        }
        return DeviceFacts(self._driver, self._family, tuple(name for name in has if not has[name]))

    def create_device(self, robust: bool, *, null_descriptors: bool = False) -> None:
        """With every feature but robustness, which changes the code. That is for buffers only, and on request."""
        self._features.robustBufferAccess = self._robustness.robustBufferAccess2 = robust
        self._matrices.cooperativeMatrixRobustBufferAccess &= robust
        self._v13.robustImageAccess = self._robustness.robustImageAccess2 = False
        self._robustness.nullDescriptor = null_descriptors
        extensions = self._extensions()
        create = vk.DeviceCreateInfo(
            pNext=self._features,
            queueCreateInfoCount=1,
            pQueueCreateInfos=vk.DeviceQueueCreateInfo(queueCount=1, pQueuePriorities=[c_float(1)]),
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=extensions,
        )
        self.check("vkCreateDevice", self.physical, byref(create), None, byref(self.device))

    def format_features(self, number: int) -> FormatFeatures:
        features = (c_uint32 * 3)()
        self.call("vkGetPhysicalDeviceFormatProperties", self.physical, number, features)
        return FormatFeatures(*features)

    def create(self, what: str, create: Any) -> vk.Handle:
        handle = vk.Handle()
        self.check(f"vkCreate{what}", self.device, byref(create), None, byref(handle))
        return handle

    def check(self, name: str, *arguments: object) -> int:
        if (result := self.call(name, *arguments)) < 0:
            raise DriverError(f"{name} gave VkResult {result}")
        return result

    def call(self, name: str, *arguments: object, returns: Any = ctypes.c_int) -> int:
        address = self._library.vk_icdGetInstanceProcAddr(self._instance, name.encode())
        if not address:
            raise DriverError(f"it lacks {name}")
        return int(ctypes.CFUNCTYPE(returns)(address)(*arguments))

    def _names(self) -> tuple[str, str]:
        """The driver's, and the family's, which ends the device's name: `AMD Custom GPU 0405 (RADV VANGOGH)`."""
        driver = vk.PhysicalDeviceDriverProperties()
        properties = vk.PhysicalDeviceProperties2(pNext=driver)
        self.call("vkGetPhysicalDeviceProperties2", self.physical, byref(properties))
        family = re.search(r"RADV (\w+)", properties.deviceName.decode(errors="replace"))
        return driver.driverInfo.decode(), family[1].lower() if family else ""

    def _extensions(self) -> list[c_char_p]:
        query, count = "vkEnumerateDeviceExtensionProperties", c_uint32()
        self.check(query, self.physical, None, byref(count), None)
        offered = (vk.ExtensionProperties * count.value)()
        self.check(query, self.physical, None, byref(count), offered)
        return [c_char_p(each.extensionName) for each in offered if each.extensionName in _EXTENSIONS]


def main(library: str, answer_file: str, *families: str) -> None:
    """Standard input has the job, which is a function of the `Driver`."""
    job = pickle.load(sys.stdin.buffer)
    try:
        Path(answer_file).write_bytes(pickle.dumps(job(Driver(library, families))))
    except (DriverError, OSError, AttributeError) as error:  # the last: a library that is no Vulkan driver
        sys.exit(str(error))
