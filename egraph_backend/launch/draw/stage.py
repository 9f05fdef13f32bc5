"""What the waves of vertex and fragment shaders have in common: the driver's rings, and how they start."""

import struct
from collections.abc import Mapping

import numpy as np
from attrs import define, frozen

from ...lang.lane_integers import Lanes
from ...nir.abi import Argument
from ...support.errors import InputError, Location
from ..dispatch import SCRATCH, SCRATCH_BASE, ArgumentWords, Dispatch, WaveLaunch, Workgroup
from ..images.buffers import attribute_ring_descriptor
from ..memory import UNDEFINED, LocalMemory, Page
from .exports import Exports
from .words import Words

ATTRIBUTE_RING = range(0x7200_0000_0000, 0x7200_0004_0000)
# The table that `ring_offsets` points to. Mesa 26 clears bit 46 of that pointer.
RINGS = range(0x3000_0000_0000, 0x3000_0000_0400)
_SCRATCH_RING, _PS_ATTR_RING, _SAMPLE_POSITIONS = 0, 0xA0, 0xB0  # in it (radv_constants.h)


@frozen(eq=False)
class StageWave(WaveLaunch):
    exports: Exports


@define(eq=False)
class StageDispatch(Dispatch):
    """Runs in `emulate` and `interpret` like any dispatch. Its workgroups are numbered along x."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        chip = self.shader.abi.chip
        self.memory.put(RINGS.start + _SCRATCH_RING, struct.pack("<Q", SCRATCH_BASE))
        self.memory.put(RINGS.start + _SAMPLE_POSITIONS, struct.pack("<2f", 0.5, 0.5))
        if chip.has("attribute_ring"):  # the shader adds the stride
            ring = attribute_ring_descriptor(chip, ATTRIBUTE_RING.start, len(ATTRIBUTE_RING), 0)
            self.memory.put(RINGS.start + _PS_ATTR_RING, ring)

    def _background(self, address: int) -> Page | None:
        return UNDEFINED if address in ATTRIBUTE_RING else super()._background(address)

    def describe(self, address: int) -> str:
        if address in ATTRIBUTE_RING:
            return f"byte {address - ATTRIBUTE_RING.start:#x} of the attribute ring"
        return super().describe(address)

    def _workgroup(self, number: int, waves: list[WaveLaunch]) -> Workgroup:
        self.memory.reset(range(SCRATCH.start, ATTRIBUTE_RING.stop))
        shared = LocalMemory(self.shader.shared_size)
        shared.stores, shared.on_load = self.shared_stores, self.on_shared_load
        return Workgroup((number, 0, 0), tuple(waves), shared)

    def _entry(self, index: int, given: Mapping[str, Words]) -> Mapping[Argument, ArgumentWords]:
        """`given` has a row for each register of an argument, and a column for each of the first lanes."""
        known: dict[str, int | Lanes] = {**self._pointers(index), "ring_offsets": RINGS.start, "view_index": 0}
        arguments = {each: self._words(each, known) for each in self.shader.abi.entry_registers}
        for argument, (values, poison) in arguments.items():
            if words := given.get(argument.name):
                if (size := len(np.atleast_2d(words.values))) != argument.size:
                    cause = f"its ABI file gives `{argument.name}` {argument.size} registers, but it has {size}"
                    raise InputError(cause, Location(self.shader.file))
                place = np.s_[:, : words.values.shape[-1] if words.values.ndim else 1]
                values[place], poison[place] = words.values, words.poison
        return arguments
