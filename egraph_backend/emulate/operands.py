"""Reading the operands of decoded instructions."""

from collections.abc import Callable

import numpy as np

from ..lang.lane_integers import Lanes
from ..launch.errors import Fault
from ..machine.locations import Const, File, Reg, Source
from .lane_sets import unpack
from .vgprs import Bits
from .wave import Wave

Reader = Callable[[Wave], Bits]


def register(source: Source | None) -> Reg:
    assert isinstance(source, Reg)
    return source


def scalar(wave: Wave, source: Source | None) -> tuple[int, int]:
    """Its value and poison. An absent operand is zero."""
    if isinstance(source, Reg):
        return wave.read_scalar(source)
    return source.value if isinstance(source, Const) else 0, 0


def defined_scalar(wave: Wave, source: Source | None, role: str) -> int:
    value, poison = scalar(wave, source)
    if poison:
        raise Fault(f"{role} has undefined bits")
    return value


def defined_lanes(wave: Wave, source: Source | None, role: str) -> Lanes:
    """A VGPR operand's values in the active lanes. An absent operand is zero."""
    if source is None:
        return np.zeros(len(wave.active.indices), np.uint64)
    values, poison = wave.vgprs.read(register(source), wave.active)
    if poison is not None:
        raise Fault(f"{role} has undefined bits in lane {np.flatnonzero(poison * wave.active.flags)[0]}")
    return values if wave.active.is_full else values[wave.active.indices]


def vector_reader(source: Source | None) -> Reader:
    if isinstance(source, Const):
        constant = np.array([source.value], np.uint64), None
        return lambda wave: constant
    reg = register(source)
    if reg.file is File.VGPR:
        return lambda wave: wave.vgprs.read(reg, wave.active)
    return lambda wave: as_bits(*wave.read_scalar(reg))


def mask_reader(source: Source | None) -> Reader:
    """Gives each lane its own bit."""

    def read(wave: Wave) -> Bits:
        mask, poison = scalar(wave, source)
        return _bit_of_each_lane(wave, mask), _bit_of_each_lane(wave, poison) if poison & wave.active.mask else None

    return read


def as_bits(value: int, poison: int) -> Bits:
    return np.array([value], np.uint64), np.array([poison], np.uint64) if poison else None


def _bit_of_each_lane(wave: Wave, mask: int) -> Lanes:
    return unpack(mask & wave.all_lanes.mask, wave.machine.wave_size).astype(np.uint64)
