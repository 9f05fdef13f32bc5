"""A launch laid out in memory as a driver would do it, and the registers with which each wave starts."""

import math
import operator
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from attrs import define, field, frozen

from ..lang.lane_integers import Lanes
from ..nir.abi import TTMP8_WAVE_INDEX, Argument
from ..nir.shader import Shader
from ..support.errors import InputError, Location
from .bindings import Buffer
from .description import Launch
from .errors import OutOfSteps
from .images.fmask import from_memory, to_memory
from .images.resources import Image
from .memory import UNDEFINED, GlobalMemory, LocalMemory, OnLoad, Page, Store
from .tables import DYNAMIC_DESCRIPTORS, GROUP_COUNTS, PUSH_CONSTANTS, SET_POINTERS, Tables, set_pointer, table_region

CODE_ADDRESS = 0x7000_0000_0000
SCRATCH = range(0x7100_0000_0000, 0x7100_4000_0000)
WAVE_SCRATCH_SIZE = 1 << 25
_BUFFERS, _BUFFER_SPACING = 0x3200_0000_0000, 0x2_0001_0000  # Mesa 26 clears bit 46 before a scalar load
_LDS_GRANULE = 1024  # the largest of any chip
SCRATCH_BASE = SCRATCH.start | 1 << 63  # RADV passes a descriptor's first two words, swizzled (radv_queue.c)
# The bits that are left undefined: all but the count of waves and the wave's index.
_OTHER_FIELDS = {"tg_size": 0xFE0FF000, "wave_id": 0xC1FFFFFF}
_GARBAGE = 0xDEADBEEF
_WORD = np.uint64(0xFFFFFFFF)
_INDEXED = re.compile(r"(descriptor_set|push_constant)\[(\d{1,5})\]")


def scratch_address(wave: int) -> int:
    return SCRATCH.start + wave * WAVE_SCRATCH_SIZE


def resource_at(launch: Launch, address: int) -> Buffer | Image | None:
    index = (address - _BUFFERS) // _BUFFER_SPACING
    return launch.resources[index] if 0 <= index < len(launch.resources) else None


class ArgumentWords(NamedTuple):
    """An argument's registers: a row for each, with one column for an SGPR and one for each lane for a VGPR."""

    values: Lanes
    poison: Lanes


@frozen(eq=False)
class WaveLaunch:
    workgroup: tuple[int, int, int]
    index: int  # in its workgroup
    lanes: int  # how many are active on entry, from lane 0
    arguments: Mapping[Argument, ArgumentWords]
    scratch_address: int  # of its scratch memory: `ring_offsets` plus `scratch_offset`, where the ABI has those

    def __str__(self) -> str:
        return f"wave {self.index} of workgroup {self.workgroup}"


@frozen(eq=False)
class Workgroup:
    id: tuple[int, int, int]
    waves: tuple[WaveLaunch, ...]  # to be run in this order, each until its next barrier or its end
    shared: LocalMemory


@define(eq=False)
class Dispatch:
    """The state of one run. Afterwards `memory` has the results."""

    shader: Shader
    launch: Launch = field()
    max_steps: int | None = None  # instructions, over all waves
    scratch_size: int | None = None  # the bytes for each lane that the code's compiler asked for, if known
    steps: int = field(default=0, init=False)
    memory: GlobalMemory = field(init=False)
    shared_stores: list[Store] | None = field(default=None, init=False)  # as `memory.stores`, for the LDS
    on_shared_load: OnLoad | None = field(default=None, init=False)  # as `memory.on_load`
    driver_tables: Tables = field(init=False)

    def __attrs_post_init__(self) -> None:
        self.memory = GlobalMemory(self._background)
        self.driver_tables = Tables(self.shader, self.launch, self.memory, self.address_of)
        for buffer in self.launch.buffers:
            if buffer.content is not None:
                self.memory.put(self.address_of(buffer), buffer.content + bytes(-buffer.size % 4))
        for image in self.launch.images:
            if image.content is not None:
                self.memory.put(self.address_of(image), to_memory(image, self.shader.abi, image.content))

    @launch.validator
    def _check_last_group(self, _: object, launch: Launch) -> None:
        shader, at = self.shader, Location(self.shader.file)
        if launch.last_group in ((), shader.workgroup_size):
            return
        if not shader.internal:
            raise InputError("the launch has a `last_group`, which needs a shader marked `internal: true`", at)
        if any(map(operator.gt, launch.last_group, shader.workgroup_size)):
            raise InputError("the launch's `last_group` is larger than the workgroup", at)

    @property
    def has_random_inputs(self) -> bool:
        """On random inputs a shader may well store undefined bits; that is then recorded, and no fault."""
        return self.launch.background is not None

    def count_steps(self, steps: int) -> None:
        self.steps += steps
        if self.max_steps is not None and self.steps > self.max_steps:
            raise OutOfSteps(f"the dispatch did not end within {self.max_steps:,} steps")

    def load_code(self, code: bytes) -> None:
        """ACO's code comes without the constant data that it expects behind itself."""
        abi = self.shader.abi
        if abi.constant_data and len(code) <= abi.constant_data_offset <= len(code) + 4096:
            code = code.ljust(abi.constant_data_offset, b"\0") + abi.constant_data
        self.memory.put(CODE_ADDRESS, code)

    def pointer(self, low: int) -> int:
        return self.shader.abi.address32_hi << 32 | low

    def address_of(self, resource: Buffer | Image) -> int:
        return _BUFFERS + self.launch.resources.index(resource) * _BUFFER_SPACING

    def content_of(self, resource: Buffer | Image) -> bytes:
        content = self.memory.get(self.address_of(resource), resource.size)
        return from_memory(resource, self.shader.abi, content) if isinstance(resource, Image) else content

    def resource_at(self, address: int) -> Buffer | Image | None:
        return resource_at(self.launch, address)

    def describe(self, address: int) -> str:
        if resource := self.resource_at(address):
            return f"byte {address - self.address_of(resource):#x} of {resource}"
        return f"address {address:#x}"

    def workgroups(self) -> Iterator[Workgroup]:
        """x counts fastest. Each is to be run to its end before the next is asked for, as they share scratch."""
        count_x, count_y, count_z = self.launch.groups
        every = ((x, y, z) for z in range(count_z) for y in range(count_y) for x in range(count_x))
        for group in self.launch.only or every:
            self.memory.reset(SCRATCH)
            size, shared_size = self._size_of(group), self.shader.shared_size
            shared = LocalMemory(shared_size, self.launch.shared_content, -shared_size % _LDS_GRANULE)
            shared.stores, shared.on_load = self.shared_stores, self.on_shared_load
            waves = -(-math.prod(size) // self.shader.abi.wave_size)
            yield Workgroup(group, tuple(self._wave(group, size, index, waves) for index in range(waves)), shared)

    def _size_of(self, group: tuple[int, int, int]) -> list[int]:
        full = self.shader.workgroup_size
        axes = zip(group, self.launch.groups, self.launch.last_group or full, full, strict=True)
        return [last if position == count - 1 else size for position, count, last, size in axes]

    def _background(self, address: int) -> Page | None:
        if address in SCRATCH:
            return UNDEFINED
        if address in table_region(self.shader.abi):
            # On random inputs, a descriptor that was not written is a null one.
            return Page(0) if self.has_random_inputs else UNDEFINED
        return self.launch.background(address) if self.launch.background else None

    def _wave(self, group: tuple[int, int, int], size: list[int], index: int, waves: int) -> WaveLaunch:
        abi, (size_x, size_y, size_z) = self.shader.abi, size
        first = index * abi.wave_size
        flat = np.arange(first, first + abi.wave_size, dtype=np.uint64)
        x, y, z = flat % size_x, flat // size_x % size_y, flat // (size_x * size_y) % size_z
        if self.shader.interleaves_quads:  # as Mesa's radv_nir_opt_tid_function.c takes it
            x, y = (flat // 4 * 2 + flat % 2) % size_x, (flat // size_x // 2 * 2 + flat // 2 % 2) % size_y
        ids = {f"workgroup_id.{axis}": value for axis, value in zip("xyz", group, strict=True)}
        id_y, id_z = (ids[name] if name in abi.enabled else 0 for name in ("workgroup_id.y", "workgroup_id.z"))
        known: dict[str, int | Lanes] = {
            **self._pointers(index),
            "ring_offsets": SCRATCH_BASE,
            "num_workgroups_ptr": GROUP_COUNTS.start,
            "num_workgroups": sum(count << 32 * axis for axis, count in enumerate(self.launch.groups)),
            "tg_size": waves | index << 6 | index << abi.chip.wave_index[0],  # Mesa reads the index from both places
            "wave_id": index << TTMP8_WAVE_INDEX[0],
            **ids,
            "workgroup_id.yz": id_y | id_z << 16,
            **{f"local_invocation_id.{axis}": value for axis, value in zip("xyz", (x, y, z), strict=True)},
            "local_invocation_id.packed": x | y << np.uint64(10) | z << np.uint64(20),
        }
        arguments = {each: self._words(each, known) for each in abi.entry_registers}
        lanes = min(abi.wave_size, size_x * size_y * size_z - first)
        return WaveLaunch(group, index, lanes, arguments, scratch_address(index))

    @staticmethod
    def _pointers(wave: int) -> dict[str, int]:
        """The arguments that are the same in every stage."""
        return {
            "scratch_offset": wave * WAVE_SCRATCH_SIZE,
            "push_constants_ptr": PUSH_CONSTANTS,
            "dynamic_descriptors_ptr": DYNAMIC_DESCRIPTORS,
            "descriptor_sets_ptr": SET_POINTERS,
        }

    def _words(self, argument: Argument, known: Mapping[str, int | Lanes]) -> ArgumentWords:
        shape = (argument.size, 1 if argument.file == "s" else self.shader.abi.wave_size)
        values, poison = np.zeros(shape, np.uint64), np.zeros(shape, np.uint64)
        value = known.get(argument.name)
        if argument.name in self.launch.variables:
            value, size = self.launch.variables[argument.name]
            poison[:] = _WORD >> size << size if size in (8, 16) else 0
        elif indexed := _INDEXED.fullmatch(argument.name):
            number = int(indexed[2])
            pushed = int.from_bytes(self.launch.push_constants[number : number + 4 * argument.size], "little")
            value = pushed if indexed[1] == "push_constant" else set_pointer(number)
        if value is None:
            poison[:] = _WORD
        else:
            for word in range(argument.size):
                values[word] = value >> 32 * word & 0xFFFFFFFF
        if argument.name in _OTHER_FIELDS:
            poison[:] = _OTHER_FIELDS[argument.name]
        return ArgumentWords(values | poison & np.uint64(_GARBAGE), poison)
