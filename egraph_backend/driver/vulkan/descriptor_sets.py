"""The descriptor sets of a pipeline."""

from ctypes import byref, c_uint32, c_void_p
from typing import Any

from ..messages import DESCRIPTOR_TYPES
from . import structures as vk
from .pipelines import Recipe

Slot = tuple[int, int, int]  # a set, a binding and an element

_GRAPHICS, _COMPUTE = 0, 1  # VkPipelineBindPoint


class DescriptorSets:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        driver, layouts, descriptors = recipe.driver, recipe.set_layouts, recipe.request.descriptors
        self.types = {(each.set, each.binding): each.type for each in descriptors}
        self._sets = (vk.Handle * len(layouts))()
        if not layouts:
            return
        sizes = [
            vk.DescriptorPoolSize(type=DESCRIPTOR_TYPES.index(each.type), descriptorCount=each.count)
            for each in descriptors
        ]
        create = vk.DescriptorPoolCreateInfo(maxSets=len(layouts), poolSizeCount=len(sizes), pPoolSizes=sizes)
        allocate = vk.DescriptorSetAllocateInfo(
            descriptorPool=driver.create("DescriptorPool", create), descriptorSetCount=len(layouts), pSetLayouts=layouts
        )
        driver.check("vkAllocateDescriptorSets", driver.device, byref(allocate), self._sets)

    def write(self, slot: Slot, **info: Any) -> None:
        write = vk.WriteDescriptorSet(
            dstSet=self._sets[slot[0]],
            dstBinding=slot[1],
            dstArrayElement=slot[2],
            descriptorCount=1,
            descriptorType=DESCRIPTOR_TYPES.index(self.types[slot[:2]]),
            **info,
        )
        self._recipe.driver.call("vkUpdateDescriptorSets", self._recipe.driver.device, 1, byref(write), 0, None)

    def bind(self, commands: c_void_p, pipeline: vk.Handle, push_constants: bytes) -> None:
        """Together with the pipeline and its push constants. Dynamic offsets are zero."""
        recipe, call, request, sets = self._recipe, self._recipe.driver.call, self._recipe.request, self._sets
        point = _GRAPHICS if request.graphics else _COMPUTE
        call("vkCmdBindPipeline", commands, point, pipeline)
        if len(sets):
            count = sum(each.count for each in request.descriptors if each.type.endswith("_dynamic"))
            offsets = (c_uint32 * count)()
            call("vkCmdBindDescriptorSets", commands, point, recipe.layout, 0, len(sets), sets, count, offsets)
        if size := request.push_constant_size:
            pushed = push_constants.ljust(size, b"\0")
            call("vkCmdPushConstants", commands, recipe.layout, recipe.stage_bits, 0, size, pushed)
