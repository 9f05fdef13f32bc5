"""A probe: a few instructions on fixed registers, and the cases to run them on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from ...lang.lane_integers import Lanes
from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import File, Reg, Source, Storage
from ...machine.machine import Machine

Words = NDArray[np.uint32]  # a row for each case, and a column for each register

ROUND = 64  # the number of cases is a multiple of this, so that they fill whole waves
FIRST_VGPR, FIRST_SGPR = 8, 32  # the harness has those below

# Values of the MODE register. RADV's default flushes only singles.
DEFAULT_MODE = 0xC0
FLOAT_MODES = (DEFAULT_MODE, 0xF0, 0x00, 0xCF, 0xFF)
CONVERSION_MODES = (*FLOAT_MODES, 0xC5, 0xCA)


class Input(NamedTuple):
    name: str
    reg: Reg  # whole registers
    words: Words


class Output(NamedTuple):
    name: str
    reg: Reg
    float_size: int = 0  # in bits, if it holds floats of which any NaN is as good as another


@frozen(eq=False)
class Probe:
    """With an output in SGPRs, its code runs once for each case, with one lane on. Otherwise each lane has a case, and
    an input in SGPRs must be the same throughout a round. The code leaves exec as it found it."""

    name: str
    subject: Instruction  # the one of its code that is on trial
    code: Sequence[Instruction] = field(repr=False)
    inputs: Sequence[Input] = field(repr=False)
    outputs: Sequence[Output]
    modes: tuple[int, ...] = (DEFAULT_MODE,)
    question: str = ""  # that it decides. Then nothing is excused that the emulator defines
    unguarded: Sequence[Instruction] = field(default=(), repr=False)  # no wait for a hazard may come between these

    @property
    def cases(self) -> int:
        return len(self.inputs[0].words)

    @property
    def is_scalar(self) -> bool:
        return any(each.reg.file is File.SGPR for each in self.outputs)


def make(
    machine: Machine, name: str, results: Sequence[Storage], operands: Sequence[Source | None], **fields: int
) -> Instruction:
    return Instruction(machine.specs[name], [*map(Result, results)], [*map(Operand, operands)], fields)


def as_words(values: Lanes | Sequence[int], size: int = 4) -> Words:
    """From values of 4 or 8 bytes, which are repeated to fill the last round."""
    filled = np.resize(np.array(values, np.uint64), len(values) + -len(values) % ROUND)
    return filled.astype(f"<u{size}").view("<u4").reshape(len(filled), -1)


def as_values(words: Words) -> Lanes:
    """Of one or two registers."""
    return np.ascontiguousarray(words).view(f"<u{4 * words.shape[1]}")[:, 0].astype(np.uint64)


def mode_text(mode: int) -> str:
    flushing = {0xC: "f32 denormals flushed", 0xF: "denormals kept", 0x0: "denormals flushed"}[mode >> 4]
    return f"{flushing}, rounding {('to nearest', 'up', 'down', 'toward zero')[mode & 3]}"
