"""An estimate of when each instruction of finished code issues, for one wave that has its SIMD to itself."""

from collections import defaultdict, deque

from ..machine.instruction import Instruction
from ..machine.machine import Machine
from ..machine.specs import Unit
from .ir.register_sets import read_by, written_by
from .ir.timing import is_access, is_load, issue_cycles


class Timeline:
    def __init__(self, machine: Machine) -> None:
        self.now = 0
        self._machine = machine
        self._accesses: dict[str, deque[int]] = defaultdict(deque)  # by counter: when they finish
        self._results: list[tuple[int, int]] = []  # of the ALUs: the registers, and when they are ready

    def issue(self, instruction: Instruction) -> int:
        """Returns the cycles for which it occupies its unit."""
        spec, machine = instruction.spec, self._machine
        self._stall(instruction)
        cycles = issue_cycles(instruction, machine)
        if is_access(instruction):
            counter, *_ = machine.chip.memory.counters_of(spec, returns=is_load(instruction))
            self._accesses[counter].append(self.now + cycles + spec.latency)
        elif spec.latency > cycles and spec.unit in (Unit.VALU, Unit.SALU):
            self._results.append((written_by(instruction), self.now + spec.latency))
        self.now += (1 if machine.has("simd32") else 4) if spec.unit is Unit.CONTROL else cycles
        return cycles

    def _stall(self, instruction: Instruction) -> None:
        if self._results:
            read = read_by(instruction)
            self.now = max([self.now, *(ready for written, ready in self._results if written & read)])
            self._results = [each for each in self._results if each[1] > self.now]
        for counter, count in self._awaited(instruction).items():
            pending = self._accesses.get(counter, ())
            while len(pending) > count:
                self.now = max(self.now, self._accesses[counter].popleft())

    def _awaited(self, instruction: Instruction) -> dict[str, int]:
        if instruction.spec.name == "s_endpgm":
            return dict.fromkeys(self._accesses, 0)
        return counts_awaited(instruction, self._machine)


def counts_awaited(instruction: Instruction, machine: Machine) -> dict[str, int]:
    if instruction.form and instruction.form.encoding == "vinterp":
        return {"exp": instruction.fields.get("wait_exp", 0)}
    return machine.chip.awaited(instruction.spec.name, instruction.fields.get("imm", 0))
