"""Buffers, and memory for them and for images."""

import ctypes
from ctypes import byref, c_uint64, c_void_p
from typing import NamedTuple

from . import structures as vk
from .device import Driver, DriverError

_BUFFER_USAGE = 0x3F | 0x20000  # for copies, texels, uniforms and storage, and by its address
_DEVICE_LOCAL, _HOST_MEMORY = 0x1, 0x2 | 0x4  # the second: visible and coherent
_DEVICE_ADDRESS = 0x2  # VkMemoryAllocateFlagBits


class Buffer(NamedTuple):
    """In memory that the host can read."""

    handle: vk.Handle
    size: int
    host_address: int
    device_address: int

    def read(self) -> bytes:
        return ctypes.string_at(self.host_address, self.size)


def create_buffer(driver: Driver, content: bytes) -> Buffer:
    """Zeros fill its last word, since RADV's descriptors end on one."""
    padded = content + bytes(-len(content) % 4)
    handle, mapped = driver.create("Buffer", vk.BufferCreateInfo(size=len(padded), usage=_BUFFER_USAGE)), c_void_p()
    memory = bind_memory(driver, "Buffer", handle, _HOST_MEMORY)
    driver.check("vkMapMemory", driver.device, memory, c_uint64(0), c_uint64(len(padded)), 0, byref(mapped))
    ctypes.memmove(mapped, padded, len(padded))
    which = vk.BufferDeviceAddressInfo(buffer=handle)
    address = driver.call("vkGetBufferDeviceAddress", driver.device, byref(which), returns=c_uint64)
    return Buffer(handle, len(content), mapped.value or 0, address)


class LocalBuffer:
    """A copy in the device's own memory, where an application would have it."""

    def __init__(self, driver: Driver, staging: Buffer) -> None:
        self._driver, self._staging, self._whole = driver, staging, vk.BufferCopy(size=staging.size + -staging.size % 4)
        self.handle = driver.create("Buffer", vk.BufferCreateInfo(size=self._whole.size, usage=_BUFFER_USAGE))
        bind_memory(driver, "Buffer", self.handle)

    def upload(self, commands: c_void_p) -> None:
        self._driver.call("vkCmdCopyBuffer", commands, self._staging.handle, self.handle, 1, byref(self._whole))

    def download(self, commands: c_void_p) -> None:
        self._driver.call("vkCmdCopyBuffer", commands, self.handle, self._staging.handle, 1, byref(self._whole))


def bind_memory(driver: Driver, kind: str, handle: vk.Handle, properties: int = _DEVICE_LOCAL) -> vk.Handle:
    """`kind` is Buffer or Image."""
    needs, offered = vk.MemoryRequirements(), vk.PhysicalDeviceMemoryProperties()
    driver.call(f"vkGet{kind}MemoryRequirements", driver.device, handle, byref(needs))
    driver.call("vkGetPhysicalDeviceMemoryProperties", driver.physical, byref(offered))
    types = enumerate(offered.memoryTypes[: offered.memoryTypeCount])
    fitting = [n for n, each in types if needs.memoryTypeBits >> n & 1 and not properties & ~each.propertyFlags]
    if not fitting:
        raise DriverError(f"it has no memory with the properties {properties:#x}")
    flags, memory = vk.MemoryAllocateFlagsInfo(flags=_DEVICE_ADDRESS), vk.Handle()
    allocate = vk.MemoryAllocateInfo(pNext=flags, allocationSize=needs.size, memoryTypeIndex=fitting[0])
    driver.check("vkAllocateMemory", driver.device, byref(allocate), None, byref(memory))
    driver.check(f"vkBind{kind}Memory", driver.device, handle, memory, c_uint64(0))
    return memory
