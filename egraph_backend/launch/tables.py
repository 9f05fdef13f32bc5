"""The memory that the driver fills for a dispatch: push constants, descriptor sets and the workgroup counts.

Each table ends where the driver may let it end, and a load past that is a fault.
"""

import struct
from collections.abc import Callable, Iterator

from ..nir.abi import Abi, Binding
from ..nir.shader import Constant, Shader, instructions
from ..nir.tables import table_loads
from .bindings import Buffer
from .description import Launch
from .errors import Fault
from .images.buffers import texel_buffer_descriptor
from .images.descriptors import descriptor_size, image_descriptors, sampler_descriptor
from .images.resources import SAMPLER_TYPES, Image, Sampler, Slot
from .images.uses import require_fitting_resources
from .memory import ADDRESS_MASK, GlobalMemory

# What 32-bit pointers reach. RADV passes a table of pointers when the sets are too many for SGPRs.
PUSH_CONSTANTS, SET_POINTERS = 0x1001_0000, 0x1004_0000
DYNAMIC_DESCRIPTORS, VERTEX_BUFFERS = 0x1005_0000, 0x1006_0000
_SETS, _SET_SPACING, _MOST_SETS = 0x2000_0000, 0x0400_0000, 32
# RADV passes all 64 bits of their address (radv_device_generated_commands.c), so code may assume nothing about it.
GROUP_COUNTS = range(0x31A5_C3F1_0004, 0x31A5_C3F1_0010)

_DESCRIPTOR = struct.Struct("<QII")


def set_pointer(number: int) -> int:
    return _SETS + number * _SET_SPACING


def table_region(abi: Abi) -> range:
    """Where the push constants and the descriptor sets lie."""
    base = abi.address32_hi << 32 & ADDRESS_MASK
    return range(base + PUSH_CONSTANTS, base + set_pointer(_MOST_SETS))


class Tables:
    def __init__(
        self, shader: Shader, launch: Launch, memory: GlobalMemory, address_of: Callable[[Buffer | Image], int]
    ) -> None:
        if not launch.background:
            require_fitting_resources(shader, launch)
        self._shader, self._launch, self._memory, self._address_of = shader, launch, memory, address_of
        self._base = shader.abi.address32_hi << 32 & ADDRESS_MASK
        self.regions = table_region(shader.abi), GROUP_COUNTS
        # By pointer, with the table's name.
        self._sizes = {set_pointer(number): (0, f"descriptor set {number}") for number in range(_MOST_SETS)}
        self._last: dict[int, Binding] = {}  # by the pointer of its set

        pushed, dynamic = launch.push_constants, self._dynamic_descriptors()
        if (start := shader.abi.dynamic_descriptors_at) is not None:
            pushed = pushed[:start].ljust(start, b"\0") + dynamic
        self.put(DYNAMIC_DESCRIPTORS, "the dynamic descriptors", dynamic)
        self.put(PUSH_CONSTANTS, "the push constants", pushed, len(pushed) + -len(pushed) % 16)
        memory.put(GROUP_COUNTS.start, struct.pack("<3I", *launch.groups))
        if shader.abi.argument("descriptor_sets_ptr"):
            pointers = struct.pack(f"<{_MOST_SETS}I", *map(set_pointer, range(_MOST_SETS)))
            self.put(SET_POINTERS, "the pointers to the descriptor sets", pointers)
        for number in {each.set for each in shader.abi.bindings if not each.is_dynamic}:
            self._put_set(number)

    def require(self, address: int, length: int, *, by_nir: bool = False) -> None:
        """Before a scalar load. On random inputs, an array that ends a set has only what the NIR has loaded."""
        if address in GROUP_COUNTS and address + length > GROUP_COUNTS.stop:
            raise Fault("it reads past the end of the workgroup counts")
        if address & ADDRESS_MASK not in self.regions[0]:
            return
        low = address & 0xFFFFFFFF
        pointer = max(each for each in self._sizes if each <= low)
        (size, name), end = self._sizes[pointer], low - pointer + length
        if end <= size:
            return
        if by_nir and self._launch.background and (last := self._last.get(pointer)) and end <= self._end(last):
            self._sizes[pointer] = end, name
            self._launch.set_sizes[last.set] = end
        elif pointer != PUSH_CONSTANTS or end > _widened_by_mesa(self._shader, size):
            raise Fault(f"it reads bytes {end - length} to {end - 1} of {name}, past the end at {size}")

    def put(self, pointer: int, name: str, content: bytes, size: int | None = None) -> None:
        self._memory.put(self._base + pointer, content)
        self._sizes[pointer] = len(content) if size is None else size, name

    def _end(self, binding: Binding) -> int:
        return binding.offset + descriptor_size(self._shader.abi, binding.type) * binding.count

    def _descriptor(self, buffer: Buffer) -> bytes:
        chip, address = self._shader.abi.chip, self._address_of(buffer)
        if buffer.format:
            return texel_buffer_descriptor(chip, address, buffer.size, buffer.format)
        return _DESCRIPTOR.pack(address, buffer.size + -buffer.size % 4, chip.checked.buffer_descriptor)

    def _dynamic_descriptors(self) -> bytes:
        """The driver has added each dynamic offset to the address. A launch's files start there."""
        bindings = {(each.set, each.binding): each for each in self._shader.abi.bindings if each.is_dynamic}
        table = bytearray(max(map(self._end, bindings.values()), default=0))
        for buffer in self._launch.buffers:
            if binding := bindings.get((buffer.set, buffer.binding)):
                start = binding.offset + _DESCRIPTOR.size * buffer.element
                table[start : start + _DESCRIPTOR.size] = self._descriptor(buffer)
        return bytes(table)

    def _put_set(self, number: int) -> None:
        abi, launch, pointer = self._shader.abi, self._launch, set_pointer(number)
        bindings = {each.binding: each for each in abi.bindings if each.set == number and not each.is_dynamic}
        last = self._last[pointer] = max(bindings.values(), key=lambda each: each.offset)
        # If it is an array, it may have been allocated with fewer elements than its count (radv_descriptor_set.c).
        size = max(self._end(last) if last.count == 1 else last.offset, launch.set_sizes.get(number, 0))
        for binding in bindings.values():
            stride = descriptor_size(abi, binding.type)
            for slot, offset, content in self._descriptors(binding, stride):
                start = binding.offset + stride * slot.element
                self._memory.put(self._base + pointer + start + offset, content)
                size = size if launch.background else max(size, start + stride)
        self._sizes[pointer] = size, self._sizes[pointer][1]

    def _descriptors(self, binding: Binding, stride: int) -> Iterator[tuple[Slot, int, bytes]]:
        """Each with its offset in its element. A sampler comes last in a combined one."""
        abi, launch = self._shader.abi, self._launch
        sampler_at = stride - _DESCRIPTOR.size if binding.type in SAMPLER_TYPES else stride
        for slot in (*launch.resources, *launch.samplers, *launch.null_descriptors):
            if (slot.set, slot.binding) != (binding.set, binding.binding):
                continue
            match slot:
                case Buffer():
                    yield slot, 0, self._descriptor(slot)
                case Image():
                    yield slot, 0, image_descriptors(abi, binding.type, slot, self._address_of(slot))[:sampler_at]
                case Sampler():
                    yield slot, sampler_at, sampler_descriptor(abi.chip, slot)
                case _:
                    yield slot, 0, bytes(sampler_at)


def _widened_by_mesa(shader: Shader, size: int) -> int:
    """Mesa itself rounds a load of push constants up to a power of two, which may take it past their `size`
    (radv_nir_apply_pipeline_layout.c). Returns how far."""
    constants = {each.result: each.values for each in instructions(shader.body) if isinstance(each, Constant)}
    ends = [size]
    for load, table in table_loads(shader).items():
        offset = load.roles["offset"]
        if table.name == "push_constants_ptr" and load.result and offset.value in constants:
            start = load.number("base") + constants[offset.value][offset.swizzle[0]]
            if start < size:
                ends.append(start + 4 * load.result.components)
    return max(ends)
