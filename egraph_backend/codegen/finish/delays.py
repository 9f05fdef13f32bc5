"""s_delay_alu (GFX11): tells the scheduler that a VALU instruction would stall, so that it runs another wave.

It affects speed only, so each block is taken by itself.
"""

from collections import deque

from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import Unit
from ..ir.program import Block
from ..ir.register_sets import VGPRS, read_by, written_by
from ..ir.timing import issue_cycles
from .control import control
from .forwarding import awaits_valu

# A condition names the nth last instruction of a kind, or a number of SALU cycles: its code is this plus n.
_VALU, _TRANSCENDENTAL, _SALU_CYCLES = 0, 4, 8
_SKIP_SHIFT, _SECOND_SHIFT = 4, 7
_FARTHEST_SECOND = 5


class _Pipelines:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._now = 0
        # Newest first: the registers written, and when they can be read.
        self._recent: dict[int, deque[tuple[int, int]]] = {
            _TRANSCENDENTAL: deque(maxlen=3),
            _VALU: deque(maxlen=4),
            _SALU_CYCLES: deque(maxlen=1),
        }

    def stall(self, read: int) -> list[int]:
        """The conditions to wait for before reading these registers."""
        conditions, until = [], self._now
        for kind, recent in self._recent.items():
            for age, (written, ready) in enumerate(recent, 1):
                if written & read and ready > self._now:
                    conditions.append(kind + age)
                    until = max(until, ready)
                    break
        self._now = until
        return conditions[:2]

    def issue(self, instruction: Instruction) -> None:
        spec = instruction.spec
        cycles = issue_cycles(instruction, self._machine)
        ready = self._now + max(spec.latency, cycles)
        if spec.unit is Unit.SALU:
            self._recent[_SALU_CYCLES].appendleft((written_by(instruction), ready))
        elif "transcendental" in spec.traits:
            self._recent[_TRANSCENDENTAL].appendleft((written_by(instruction), ready))
            self._recent[_VALU].appendleft((0, ready))
        elif spec.unit is Unit.VALU:
            # Lane masks have a forwarding path of their own.
            written = written_by(instruction)
            self._recent[_VALU].appendleft((written if "scalar_result" in spec.traits else written & VGPRS, ready))
        elif awaits_valu(instruction):
            self._recent[_VALU].clear()
            self._recent[_TRANSCENDENTAL].clear()
        self._now += cycles


def insert_delays(block: Block, machine: Machine) -> None:
    pipelines = _Pipelines(machine)
    code: list[Instruction] = []
    half_used: int | None = None  # where the last hint is, if it has room for a second condition
    for instruction in block.instructions:
        conditions = pipelines.stall(read_by(instruction)) if instruction.spec.unit is Unit.VALU else []
        if len(conditions) == 1 and half_used is not None and (skip := len(code) - half_used - 1) <= _FARTHEST_SECOND:
            code[half_used].fields["imm"] |= skip << _SKIP_SHIFT | conditions[0] << _SECOND_SHIFT
            half_used = None
        elif conditions:
            half_used = len(code) if len(conditions) == 1 else None
            imm = sum(condition << _SECOND_SHIFT * index for index, condition in enumerate(conditions))
            code.append(control(machine, "s_delay_alu", imm))
        code.append(instruction)
        pipelines.issue(instruction)
    block.instructions = code
