"""Keeps a helper lane that has never run from passing off what it started with as a result.

Once it has run, a write that leaves it out looks just like one side of a branch, and its old value may be meant.
"""

import numpy as np

from ..machine.locations import File, Reg
from .cfg import Decoded
from .lane_sets import lane_set
from .vgprs import GARBAGE
from .wave import Wave

_UNDEFINED = np.array([GARBAGE], np.uint64), np.array([0xFFFFFFFF], np.uint64)
# They leave other lanes as they are on purpose: a swap of whole registers is done under exec and then its inverse.
_KEEPING = ("v_writelane", "v_swap", "v_xor_b32")


def outdate_idle_lanes(decoded: Decoded, wave: Wave) -> None:
    """After an instruction that writes some of `wave.preloaded`, or adds to them."""
    if "parameter" in decoded.spec.traits:
        wave.preloaded |= decoded.writes
        return
    halves = (decoded.instruction, decoded.instruction.partner)
    for result in (
        each for half in halves if half and not half.spec.name.startswith(_KEEPING) for each in half.results
    ):
        if isinstance(target := result.target, Reg) and target.file is File.VGPR:
            for start in range(0, target.size, 4):
                word = target.part(start, min(target.size - start, 4))
                wave.vgprs.write(word, lane_set(wave.idle, wave.machine.wave_size), _UNDEFINED)
