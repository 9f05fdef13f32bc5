"""Dispatches or draws with a pipeline, on any Vulkan device. This runs in the driver's process."""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ctypes import byref, c_uint32, c_uint64, c_void_p
from typing import NamedTuple

from attrs import field, frozen

from . import vulkan as vk
from .device import Driver, DriverError
from .messages import DESCRIPTOR_TYPES
from .pipelines import EXTENT, Recipe

Slot = tuple[int, int, int]  # a set, a binding and an element

_GRAPHICS, _COMPUTE = 0, 1  # VkPipelineBindPoint
_BUFFER_USAGE = 0x10 | 0x20 | 0x20000  # uniform, storage, and by its address
_HOST_MEMORY = 0x2 | 0x4  # visible and coherent
_DEVICE_ADDRESS = 0x2  # VkMemoryAllocateFlagBits
_ALL_COMMANDS, _HOST = 0x10000, 0x4000  # VkPipelineStageFlagBits
_MEMORY_WRITE, _HOST_READ = 0x10000, 0x2000  # VkAccessFlagBits


@frozen
class Work:
    """A dispatch. For a graphics pipeline it is a draw into no target, and `groups` starts with its vertex count."""

    groups: tuple[int, int, int]
    push_constants: bytes = b""
    buffers: Mapping[Slot, bytes] = field(factory=dict, repr=False)


class Buffer(NamedTuple):
    handle: vk.Handle
    size: int
    host_address: int
    device_address: int

    def read(self) -> bytes:
        return ctypes.string_at(self.host_address, self.size)


class Resources:
    """The buffers of some work, in descriptor sets."""

    def __init__(self, recipe: Recipe, work: Work) -> None:
        self._recipe, self._driver, self._work = recipe, recipe.driver, work
        self.buffers = {slot: create_buffer(recipe.driver, content) for slot, content in work.buffers.items()}
        self.sets = self._allocate_sets()
        types = {(each.set, each.binding): each.type for each in recipe.request.descriptors}
        for (number, binding, element), buffer in self.buffers.items():
            write = vk.WriteDescriptorSet(
                dstSet=self.sets[number],
                dstBinding=binding,
                dstArrayElement=element,
                descriptorCount=1,
                descriptorType=DESCRIPTOR_TYPES.index(types[number, binding]),
                pBufferInfo=vk.DescriptorBufferInfo(buffer=buffer.handle, range=buffer.size),
            )
            self._driver.call("vkUpdateDescriptorSets", self._driver.device, 1, byref(write), 0, None)

    def record(self, commands: c_void_p, pipeline: vk.Handle) -> None:
        recipe, call, request = self._recipe, self._driver.call, self._recipe.request
        point = _GRAPHICS if request.graphics else _COMPUTE
        call("vkCmdBindPipeline", commands, point, pipeline)
        if self.sets:
            count = sum(each.count for each in request.descriptors if each.type.endswith("_dynamic"))
            sets, offsets = vk.array(self.sets), (c_uint32 * count)()
            call("vkCmdBindDescriptorSets", commands, point, recipe.layout, 0, len(sets), sets, count, offsets)
        if size := request.push_constant_size:
            pushed = self._work.push_constants.ljust(size, b"\0")
            call("vkCmdPushConstants", commands, recipe.layout, recipe.stage_bits, 0, size, pushed)
        if not request.graphics:
            call("vkCmdDispatch", commands, *self._work.groups)
            return
        call("vkCmdBeginRendering", commands, byref(vk.RenderingInfo(renderArea=vk.Rect2D(**EXTENT), layerCount=1)))
        call("vkCmdDraw", commands, self._work.groups[0], 1, 0, 0)
        call("vkCmdEndRendering", commands)

    def _allocate_sets(self) -> list[vk.Handle]:
        driver, layouts = self._driver, self._recipe.set_layouts
        if not layouts:
            return []
        sizes = [
            vk.DescriptorPoolSize(type=DESCRIPTOR_TYPES.index(each.type), descriptorCount=each.count)
            for each in self._recipe.request.descriptors
        ]
        create = vk.DescriptorPoolCreateInfo(maxSets=len(layouts), poolSizeCount=len(sizes), pPoolSizes=sizes)
        allocate = vk.DescriptorSetAllocateInfo(
            descriptorPool=driver.create("DescriptorPool", create), descriptorSetCount=len(layouts), pSetLayouts=layouts
        )
        sets = (vk.Handle * len(layouts))()
        driver.check("vkAllocateDescriptorSets", driver.device, byref(allocate), sets)
        return list(map(vk.Handle, sets))


def create_buffer(driver: Driver, content: bytes) -> Buffer:
    """In memory that the host can read."""
    handle = driver.create("Buffer", vk.BufferCreateInfo(size=len(content), usage=_BUFFER_USAGE))
    needs, offered = vk.MemoryRequirements(), vk.PhysicalDeviceMemoryProperties()
    driver.call("vkGetBufferMemoryRequirements", driver.device, handle, byref(needs))
    driver.call("vkGetPhysicalDeviceMemoryProperties", driver.physical, byref(offered))
    types = enumerate(offered.memoryTypes[: offered.memoryTypeCount])
    fitting = [n for n, each in types if needs.memoryTypeBits >> n & 1 and not _HOST_MEMORY & ~each.propertyFlags]
    if not fitting:
        raise DriverError("it has no memory that the host can read")
    flags, memory, mapped = vk.MemoryAllocateFlagsInfo(flags=_DEVICE_ADDRESS), vk.Handle(), c_void_p()
    allocate = vk.MemoryAllocateInfo(pNext=flags, allocationSize=needs.size, memoryTypeIndex=fitting[0])
    driver.check("vkAllocateMemory", driver.device, byref(allocate), None, byref(memory))
    driver.check("vkBindBufferMemory", driver.device, handle, memory, c_uint64(0))
    driver.check("vkMapMemory", driver.device, memory, c_uint64(0), c_uint64(needs.size), 0, byref(mapped))
    ctypes.memmove(mapped, content, len(content))
    which = vk.BufferDeviceAddressInfo(buffer=handle)
    address = driver.call("vkGetBufferDeviceAddress", driver.device, byref(which), returns=c_uint64)
    return Buffer(handle, len(content), mapped.value or 0, address)


@contextmanager
def submitted(driver: Driver) -> Iterator[c_void_p]:
    """Gives a command buffer to record into. Afterwards it has run, and the host sees what it wrote."""
    commands, queue, pool = c_void_p(), c_void_p(), driver.create("CommandPool", vk.CommandPoolCreateInfo())
    allocate = vk.CommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
    driver.check("vkAllocateCommandBuffers", driver.device, byref(allocate), byref(commands))
    driver.check("vkBeginCommandBuffer", commands, byref(vk.CommandBufferBeginInfo()))
    yield commands
    barrier = vk.MemoryBarrier(srcAccessMask=_MEMORY_WRITE, dstAccessMask=_HOST_READ)
    driver.call("vkCmdPipelineBarrier", commands, _ALL_COMMANDS, _HOST, 0, 1, byref(barrier), 0, None, 0, None)
    driver.check("vkEndCommandBuffer", commands)
    driver.call("vkGetDeviceQueue", driver.device, 0, 0, byref(queue))
    submit = vk.SubmitInfo(commandBufferCount=1, pCommandBuffers=[commands])
    driver.check("vkQueueSubmit", queue, 1, byref(submit), vk.Handle())
    driver.check("vkQueueWaitIdle", queue)
    driver.call("vkDestroyCommandPool", driver.device, pool, None)


def run_work(recipe: Recipe, work: Work, cache: vk.Handle, *, must_be_cached: bool) -> Resources:
    """With `must_be_cached`, it is an error if the driver would have to compile."""
    pipeline = recipe.pipeline(cache, vk.FAIL_ON_PIPELINE_COMPILE_REQUIRED * must_be_cached)
    resources = Resources(recipe, work)
    with submitted(recipe.driver) as commands:
        resources.record(commands, pipeline)
    return resources
