"""Dispatches or draws with a pipeline, on any Vulkan device."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_uint64, c_void_p

from . import structures as vk
from .device import Driver, DriverError
from .pipelines import EXTENT, Recipe
from .resources import Resources, Work

LOST, HUNG = "the device was lost", "the device did not finish"
SUBMIT_TIMEOUT = 30.0  # in seconds

_VK_TIMEOUT, _VK_DEVICE_LOST = 2, -4  # VkResult


def record_work(commands: c_void_p, recipe: Recipe, work: Work, resources: Resources, pipeline: vk.Handle) -> None:
    call = recipe.driver.call
    resources.sets.bind(commands, pipeline, work.push_constants)
    if not recipe.request.graphics:
        call("vkCmdDispatch", commands, *work.groups)
        return
    call("vkCmdBeginRendering", commands, byref(vk.RenderingInfo(renderArea=vk.Rect2D(**EXTENT), layerCount=1)))
    call("vkCmdDraw", commands, work.groups[0], 1, 0, 0)
    call("vkCmdEndRendering", commands)


@contextmanager
def submitted(driver: Driver, timeout: float = SUBMIT_TIMEOUT) -> Iterator[c_void_p]:
    """Gives a command buffer to record into. Afterwards it has run, and the host and later ones see what it wrote."""
    commands, queue, pool = c_void_p(), c_void_p(), driver.create("CommandPool", vk.CommandPoolCreateInfo())
    allocate = vk.CommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
    driver.check("vkAllocateCommandBuffers", driver.device, byref(allocate), byref(commands))
    driver.check("vkBeginCommandBuffer", commands, byref(vk.CommandBufferBeginInfo()))
    yield commands
    barrier = vk.MemoryBarrier(srcAccessMask=vk.MEMORY_WRITE, dstAccessMask=vk.MEMORY_READ | vk.MEMORY_WRITE)
    stages = vk.ALL_COMMANDS, vk.ALL_COMMANDS | vk.HOST
    driver.call("vkCmdPipelineBarrier", commands, *stages, 0, 1, byref(barrier), 0, None, 0, None)
    driver.check("vkEndCommandBuffer", commands)
    driver.call("vkGetDeviceQueue", driver.device, 0, 0, byref(queue))
    submit = vk.SubmitInfo(commandBufferCount=1, pCommandBuffers=[commands])
    fence = driver.create("Fence", vk.FenceCreateInfo())
    result = driver.call("vkQueueSubmit", queue, 1, byref(submit), fence)
    result = result or driver.call("vkWaitForFences", driver.device, 1, byref(fence), 1, c_uint64(int(timeout * 1e9)))
    if result:
        causes = {_VK_TIMEOUT: f"{HUNG} within {timeout:g} seconds", _VK_DEVICE_LOST: LOST}
        raise DriverError(causes.get(result, f"a submission gave VkResult {result}"))
    driver.call("vkDestroyFence", driver.device, fence, None)
    driver.call("vkDestroyCommandPool", driver.device, pool, None)
