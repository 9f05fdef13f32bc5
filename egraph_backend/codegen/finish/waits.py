"""Waiting for memory: s_waitcnt before the first instruction that touches what a load will write, or overwrites what an
export is yet to read, and at fences."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import or_
from typing import Self

from attrs import define

from ...machine.instruction import Instruction
from ...machine.machine import Machine
from ...machine.specs import FENCE, KEEP, Unit
from ..ir.program import Block, Program
from ..ir.register_sets import EXEC_PAIR, REGISTER_BITS, SGPRS, VGPRS, read_by, written_by
from ..ir.timing import MEMORY_UNITS, is_access, is_load, issue_cycles
from .control import control
from .counters import Counter
from .dataflow import rewrite_forward
from .images import paths_of

# Above the registers that an access will write, its effects have further sets of registers: those that it is yet to
# read, and those that come through the sampler or past it. Last is a bit for its kind.
_HELD, _SAMPLED, _FETCHED, _KINDS = range(REGISTER_BITS, 5 * REGISTER_BITS, REGISTER_BITS)
_KIND = {unit: 1 << _KINDS + index for index, unit in enumerate(MEMORY_UNITS)}
# Exports finish in order only within each of these ranges of targets, given by their ends (ACO's wait_event).
_EXPORT_QUEUES = {10: "exp.mrt", 20: "exp.pos", 21: "exp.prim", 23: "exp.dual_source", 64: "exp.param"}

# Saving an s_waitcnt is worth a stall as long as so many vector instructions.
_MERGE_SLOTS = 4

_Counts = dict[str, int]


@define
class _Outstanding:
    counters: dict[str, Counter]  # by queue: a wait counter's name, and after a dot the kind of export

    def copy(self) -> Self:
        return type(self)({name: counter.copy() for name, counter in self.counters.items()})

    def join(self, other: Self) -> bool:
        grown = [counter.join(other.counters[name]) for name, counter in self.counters.items()]
        return any(grown)


def insert_waits(program: Program, machine: Machine) -> None:
    """FENCE and KEEP turn into the waits that they need."""
    queues = sorted({queue for each in program.instructions() for queue in _queues(each, machine)})
    idle = _Outstanding({queue: Counter(machine.chip.counters[_counter_of(queue)]) for queue in queues})
    rewrite_forward(program, idle, partial(_rewrite, machine, _loops_entered(program)))


def _queues(instruction: Instruction, machine: Machine) -> Sequence[str]:
    if instruction.spec.unit is Unit.EXPORT:
        return [next(name for end, name in _EXPORT_QUEUES.items() if instruction.fields.get("dest", 0) < end)]
    if is_access(instruction):
        return machine.chip.memory.counters_of(instruction.spec, returns=is_load(instruction))
    return ()


def _counter_of(queue: str) -> str:
    return queue.partition(".")[0]


def _loops_entered(program: Program) -> dict[int, int]:
    """For each block that leads into a loop, at its top or further down, the registers that the loop touches."""
    blocks = program.blocks
    ends = {top: block.index for block in blocks for top in block.successors if top <= block.index}
    touched = [0] * len(blocks)
    entries: list[list[int]] = [[] for _ in blocks]
    for block in blocks if ends else ():
        for instruction in block.instructions:
            touched[block.index] |= read_by(instruction) | written_by(instruction)
        for successor in block.successors:
            entries[successor].append(block.index)
    found: dict[int, int] = {}
    for top, end in ends.items():
        registers = reduce(or_, touched[top : end + 1])
        for before in (each for inside in entries[top : end + 1] for each in inside if each < top):
            found[before] = found.get(before, 0) | registers
    return found


def _rewrite(machine: Machine, loops: dict[int, int], block: Block, state: _Outstanding) -> list[Instruction]:
    writer = _Writer(machine, state.counters)
    branches = [each for each in block.instructions[-2:] if "branch" in each.spec.traits]
    for instruction in block.instructions[: len(block.instructions) - len(branches)]:
        writer.add(instruction)
    # What a loop needs is awaited once before it, and not in each iteration.
    writer.wait_for(loops.get(block.index, 0))
    for instruction in branches:
        writer.add(instruction)
    return writer.finish()


class _Writer:
    def __init__(self, machine: Machine, counters: dict[str, Counter]) -> None:
        self._machine = machine
        self._counters = counters
        self._slack = _MERGE_SLOTS * machine.issue_cycles
        self._code: list[Instruction | _Counts] = []
        self._now = 0
        self._open: _Counts | None = None  # the last wait, as long as no memory instruction has followed it
        self._open_until = 0

    def add(self, instruction: Instruction) -> None:
        spec = instruction.spec
        if spec is FENCE:
            self.wait_for(sum(bit for unit, bit in _KIND.items() if instruction.fields.get(unit.value)))
        elif spec is KEEP:
            self.wait_for(read_by(instruction))
        elif is_access(instruction):
            self._add_access(instruction)
        elif spec.unit is Unit.EXPORT:
            self.wait_for(read_by(instruction))
            self._issue(instruction, (read_by(instruction) | EXEC_PAIR) << _HELD, in_order=True)
        else:
            written = written_by(instruction)
            effects = read_by(instruction) | written | written << _HELD
            if instruction.form and instruction.form.encoding == "vinterp":
                instruction.fields["wait_exp"] = self._wait_in_field(effects)
            self.wait_for(effects | _KIND[Unit.LDS] if spec.name in ("s_barrier", "s_barrier_signal") else effects)
            self._append(instruction)
            if spec.unit in MEMORY_UNITS or spec.unit is Unit.CONTROL:
                self._open = None

    def wait_for(self, effects: int, overwritten: int = 0, queue: str | None = None) -> None:
        """A load that is counted in order by `queue` may overwrite what an earlier such load is yet to write."""
        if counts := self._counts_for(effects, overwritten, queue):
            self._wait(counts)

    def _counts_for(self, effects: int, overwritten: int = 0, queue: str | None = None) -> _Counts:
        counts: _Counts = {}
        for name, counter in self._counters.items():
            if counter.effects & (effects | overwritten):
                count = counter.count_for(effects if name == queue else effects | overwritten, overwritten)
                if count is not None:
                    counts[_counter_of(name)] = min(count, counts.get(_counter_of(name), count))
        return counts

    def _wait_in_field(self, effects: int) -> int:
        """An interpolation in registers waits for expcnt by itself."""
        wait = {"exp": self._machine.chip.counters["exp"]}
        if (count := self._counts_for(effects).get("exp")) is not None:
            self._lower(wait, "exp", count)
        return wait["exp"]

    def finish(self) -> list[Instruction]:
        for counter in self._counters.values():
            counter.restart_clock(self._now)
        return [
            each
            for item in self._code
            for each in (self._wait_instructions(item) if isinstance(item, dict) else [item])
        ]

    def _add_access(self, instruction: Instruction) -> None:
        spec, written = instruction.spec, written_by(instruction)
        names, is_parameter = _queues(instruction, self._machine), "parameter" in spec.traits
        in_order = len(names) == 1 and spec.unit is not Unit.SMEM
        overtakes = is_parameter or (spec.unit is Unit.VMEM and self._machine.has("loads_write_out_of_order"))
        effects, needed = written, read_by(instruction) | written << _HELD
        if spec.unit is Unit.VMEM:  # the two paths are counted in order, but either may write first
            sampled, fetched = (written * takes for takes in paths_of(spec, self._machine))
            effects |= sampled << _SAMPLED | fetched << _FETCHED
            needed |= sampled << _FETCHED | fetched << _SAMPLED
        self.wait_for(needed, written, names[0] if in_order and not overtakes else None)
        fenced = not (instruction.reorderable or is_parameter or "cross_lane" in spec.traits)
        self._issue(instruction, effects | _KIND[spec.unit] if fenced else effects, in_order=in_order)

    def _issue(self, instruction: Instruction, effects: int, *, in_order: bool) -> None:
        self._append(instruction)
        self._open = None
        for name in _queues(instruction, self._machine):
            self._counters[name].issue(effects, self._now + instruction.spec.latency, in_order=in_order)

    def _append(self, instruction: Instruction) -> None:
        self._code.append(instruction)
        self._now += issue_cycles(instruction, self._machine)

    def _wait(self, counts: _Counts) -> None:
        """Joins the last wait if that is close by, and takes along whatever should have arrived by then."""
        if self._open is None or self._now > self._open_until:
            self._open = {}
            self._code.append(self._open)
            budget = self._slack
        else:
            budget = self._open_until - self._now
        for name, count in counts.items():
            self._lower(self._open, name, count)
        self._open_until = self._now + budget
        for name, counter in self._counters.items():
            # Most parameters are awaited for free, in a field.
            if name != "exp" and (further := counter.count_by(self._open_until, SGPRS | VGPRS)) is not None:
                self._lower(self._open, name, further)

    def _lower(self, wait: _Counts, name: str, count: int) -> None:
        for queue, counter in self._counters.items():
            if _counter_of(queue) == name:
                self._now = max(self._now, counter.arrival(count))
                counter.wait(count)
        wait[name] = min(count, wait.get(name, count))

    def _wait_instructions(self, wait: _Counts) -> list[Instruction]:
        return [control(self._machine, name, imm) for name, imm in self._machine.chip.wait_instructions(wait)]
