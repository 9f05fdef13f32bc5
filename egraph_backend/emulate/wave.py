"""Everything that a running wave has, and the memory that it can reach."""

from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property

import numpy as np
from attrs import frozen

from ..lang.lane_integers import Lanes
from ..launch.dispatch import Dispatch, WaveLaunch
from ..launch.draw.fragments import PixelWave
from ..launch.errors import Fault
from ..launch.memory import GlobalMemory, LocalMemory
from ..machine.locations import EXEC, NULL, File, Reg, sgpr
from ..machine.machine import Machine
from .in_flight import LoadsInFlight
from .lane_sets import lane_set, pack
from .vgprs import GARBAGE, Vgprs

_WORD = 0xFFFFFFFF
_SGPR_COUNT = 128
LDS_SIZE = 65536
# From GFX10 this is a hardware register, kept here behind the SGPRs.
_FLAT_SCRATCH = _SGPR_COUNT


class State(Enum):
    RUNNING = auto()
    AT_BARRIER = auto()
    ENDED = auto()


@frozen(eq=False)
class WaveContext:
    memory: GlobalMemory
    lds: LocalMemory
    workgroup: tuple[int, int, int] = (0, 0, 0)
    index: int = 0  # of the wave in its workgroup
    dispatch: Dispatch | None = None
    start: WaveLaunch | None = None


class Wave:
    def __init__(self, machine: Machine, float_mode: int, context: WaveContext, first_shared_vgpr: int) -> None:
        self.machine = machine
        self.float_mode = float_mode
        self.context = context
        self.state = State.RUNNING
        self.has_signalled = False  # a split barrier, and not yet waited for it
        self.pc = 0  # a byte offset in the code
        self.all_lanes = self.active = lane_set((1 << machine.wave_size) - 1, machine.wave_size)
        self.pixels = context.start.pixels if isinstance(context.start, PixelWave) else None
        self.uncovered = self.all_lanes.mask & ~pack(self.pixels.covered) if self.pixels else 0
        # For helper_lanes.py: the lanes of its quads that have never been active, and the VGPRs defined in them.
        self.idle = self.preloaded = 0
        self.flat_scratch = sgpr(machine.chip.flat_scratch or _FLAT_SCRATCH, 2)
        self.loads = LoadsInFlight(lanes_are_independent=not machine.has("loads_lock_all_lanes"))
        self.vgprs = Vgprs(machine.wave_size, first_shared_vgpr)
        # For swaps.py: the poison that a register had at an offset in the code.
        self.saved_lane_poison: dict[tuple[int, Reg], Lanes | None] = {}
        self.saved_scalar_poison: dict[tuple[int, Reg], int] = {}
        self._sgprs = [(GARBAGE, _WORD)] * (_SGPR_COUNT + 2)  # value and poison
        self._scc = (1, 1)
        self.write_scalar(sgpr(EXEC, 2), self.all_lanes.mask)

    @cached_property
    def spill_lds(self) -> LocalMemory:
        """What ACO spills to behind the shader's own LDS. Only the driver is told its size."""
        return LocalMemory(LDS_SIZE)

    def read_scalar(self, reg: Reg) -> tuple[int, int]:
        """The value and the poison of SCC, of part of an SGPR, or of any number of them."""
        file, start, size = reg
        if file is File.SCC:
            return self._scc
        if start >> 2 == NULL:
            return 0, 0
        if size == 4:
            return self._sgprs[start >> 2]
        value = poison = 0
        for word, undefined in reversed(self._sgprs[start >> 2 : start + size + 3 >> 2]):
            value, poison = value << 32 | word, poison << 32 | undefined
        shift, ones = 8 * (start & 3), (1 << 8 * size) - 1
        return value >> shift & ones, poison >> shift & ones

    def write_scalar(self, reg: Reg, value: int, poison: int = 0) -> None:
        file, start, size = reg
        if file is File.SCC:
            self._scc = value, poison
            return
        first = start >> 2
        if first == NULL:
            return
        for number in range(first, first + (size >> 2)):
            self._sgprs[number] = value & _WORD, poison & _WORD
            value, poison = value >> 32, poison >> 32
        if first >> 1 == EXEC >> 1:
            mask, poison = self.read_scalar(self.machine.exec)
            if poison & ~self.uncovered:
                raise Fault("exec gets undefined bits")
            if poison:  # a helper lane gets no result from an atomic, and may still branch on it
                self.write_scalar(self.machine.exec, mask & ~poison)
            self.active = lane_set(mask & ~poison, self.machine.wave_size)
            self.idle &= ~self.active.mask

    def forget_exec(self) -> None:
        """Until the shader sets it, no lane computes anything."""
        self._sgprs[EXEC] = self._sgprs[EXEC + 1] = GARBAGE, _WORD
        self.active = lane_set(0, self.machine.wave_size)

    def inspect(self, reg: Reg) -> tuple[Lanes, Lanes]:
        """The values and the poison of up to 8 bytes: an element for each lane of a VGPR, or else just one."""
        if reg.file is File.VGPR:
            values, poison = self.vgprs.read(reg, self.all_lanes)
            return values, np.zeros_like(values) if poison is None else poison
        value, undefined = self.read_scalar(reg)
        return np.array([value], np.uint64), np.array([undefined], np.uint64)

    def values(self, reg: Reg) -> list[int | None]:
        """Like `inspect`, with None for a value that has undefined bits."""
        values, poison = self.inspect(reg)
        return [None if undefined else value for value, undefined in zip(values.tolist(), poison, strict=True)]


Executor = Callable[[Wave], None]  # runs one instruction
