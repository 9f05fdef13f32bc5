"""The dependence graph of a block, with the values that occupy registers along its edges."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from attrs import define, field

from ...machine.instruction import Instruction
from ...machine.locations import EXEC, M0, Const, File, Part, Reg, Source, Storage, Temp
from ...machine.machine import Machine
from ...machine.specs import COPY, ENTRY, FENCE, KEEP, Unit
from ..ir.liveness import scc_liveness
from ..ir.program import Block, Program
from ..ir.timing import MEMORY_UNITS, is_load, issue_cycles
from ..lower.entry import ENTRY_RULE
from ..lower.exports import is_pixel_export
from .memory_dependences import MemoryOrder

VGPRS, SGPRS = 0, 1  # indices into pairs of figures, one for each register file

Slot = tuple[Temp | None, int]  # a dword of a temporary, or a special SGPR by its number

_ORDERED_LIKE_EXEC = frozenset(("writes_exec", "writes_mode", "reads_clock"))
_EXEC: Slot = None, EXEC  # both halves
_LONGEST_MASK_BUNDLE = 4
_HAZARD_DISTANCE = 6  # GFX11: with fewer vector instructions after a transcendental, its user drains the pipeline
_DPP_DELAY = 8  # before GFX10: the cycles of the two wait states that other work can fill in place of a NOP


@define(eq=False)
class RegisterDef:
    """What one write leaves in one slot."""

    file: int
    size: int  # in bytes; 0 for a special register
    producer: "DagNode | None"  # None: an earlier block
    users: list["DagNode"] = field(factory=list)
    live_out: bool = False

    @property
    def needed(self) -> bool:
        return bool(self.size and (self.users or self.live_out))


@define(eq=False)
class DagNode:
    """Instructions that stay together: mostly one, but a writer of SCC or of a carry brings its readers along."""

    index: int
    instructions: list[Instruction]
    before: list["DagNode"] = field(factory=list)
    after: list["DagNode"] = field(factory=list)
    awaits: set["DagNode"] = field(factory=set)  # those of `before` whose latency it must wait for
    uses: list[RegisterDef] = field(factory=list)
    defines: list[RegisterDef] = field(factory=list)
    cycles: int = 0
    latency: int = 0
    load: Unit | None = None
    writes_mask: bool = False  # a VALU instruction writes a lane mask that another node reads


@define(eq=False)
class Dag:
    """The first node precedes all others and the last follows them. Either may be empty."""

    nodes: list[DagNode]
    values: list[RegisterDef]
    live_through: list[int]  # for each file, the bytes that are live across the block and that it never names

    def unlink(self) -> None:
        """Breaks the reference cycles, so that the graph is freed without the cycle collector."""
        for node in self.nodes:
            node.after.clear()
            for value in node.uses + node.defines:
                value.producer = None
                value.users.clear()


def slots(storage: Storage) -> list[Slot]:
    if isinstance(storage, Part):
        temp, offset, size = storage
        if (offset & 3) + size <= 4:
            return [(temp, offset >> 2)]
        return [(temp, index) for index in range(offset >> 2, (offset + size + 3) >> 2)]
    if storage.file is File.SCC:
        return []
    if storage.file is File.SGPR and storage.number >= EXEC:
        return [_EXEC]
    # Numbers from 256 are VGPRs, as in the hardware's operand fields.
    first = storage.number + (256 if storage.file is File.VGPR else 0)
    return [(None, number) for number in range(first, first + (storage.byte + storage.size + 3) // 4)]


def slot_size(slot: Slot) -> int:
    temp, index = slot
    return min(4, temp.size - 4 * index) if temp else 0


def phi_predecessors(program: Program) -> dict[Slot, Slot]:
    """For the next value of each phi, its old value. They share a register only if their lives do not overlap."""
    copies = [
        (block.index, target, source)
        for block in program.blocks
        for instruction in block.instructions
        if instruction.spec is COPY
        for result, operand in zip(instruction.results, instruction.operands, strict=True)
        if isinstance(result.target, Part) and isinstance(operand.source, Part)
        for target, source in zip(slots(result.target), slots(operand.source), strict=False)
    ]
    first_read: dict[Slot, tuple[int, Slot]] = {}
    old: dict[Slot, Slot] = {}
    for index, target, source in copies:
        if target in first_read and first_read[target][0] <= index:  # written after it was read: round a loop
            old[target] = old[source] = first_read[target][1]
        first_read.setdefault(source, (index, target))
    return old


def build_dag(
    block: Block, machine: Machine, live_out: Iterable[Slot], old_values: Mapping[Slot, Slot], *, scc_live_out: bool
) -> Dag:
    builder = _DagBuilder(machine, old_values)
    for bundle in _bundles(block.instructions, scc_live_out):
        builder.add(bundle)
    return builder.finish(live_out)


def _bundles(code: list[Instruction], scc_live_out: bool) -> Iterator[list[Instruction]]:
    """The head, what may move, and the tail. As each life of SCC is inside a bundle, it needs no edges."""
    joined = scc_liveness(code, scc_live_out)  # joined[i]: instruction i stays right behind what precedes it
    length = 1
    for index in range(1, len(code)):
        joined[index] |= length < _LONGEST_MASK_BUNDLE and _passes_mask(code[index - 1], code[index])
        joined[index] |= is_pixel_export(code[index - 1]) and is_pixel_export(code[index])
        length = length + 1 if joined[index] else 1

    tail = len(code)
    while tail and (joined[tail] or _belongs_last(code[tail - 1])):
        tail -= 1
    head = 0
    while head < tail and (joined[head] or code[head].spec in (ENTRY, COPY) or code[head].rule == ENTRY_RULE):
        head += 1
    yield code[:head]
    start = head
    for index in range(head + 1, tail + 1):
        if index == tail or not joined[index]:
            yield code[start:index]
            start = index
    yield code[tail:]


def _belongs_last(instruction: Instruction) -> bool:
    spec = instruction.spec
    return spec is COPY or spec is KEEP or "branch" in spec.traits or spec.name == "s_endpgm"


def _written_mask(instruction: Instruction) -> Storage | None:
    spec = instruction.spec
    if spec.unit is Unit.VALU and spec.definition and spec.definition.results[-1].type == "mask":
        return instruction.results[-1].target
    return None


def _passes_mask(first: Instruction, second: Instruction) -> bool:
    """Masks that live this briefly can all be VCC, which the short encodings need."""
    mask = _written_mask(first)
    return mask is not None and any(operand.source == mask for operand in second.operands)


def _obeys_exec(instruction: Instruction) -> bool:
    spec = instruction.spec
    if spec.unit is Unit.PSEUDO:
        return any(result.target and result.target.file is File.VGPR for result in instruction.results)
    if spec.unit is Unit.SALU:
        return "reads_exec" in spec.traits
    return not (spec.unit is Unit.SMEM and instruction.reorderable)


class _DagBuilder:
    def __init__(self, machine: Machine, old_values: Mapping[Slot, Slot]) -> None:
        self._machine = machine
        self._old_values = old_values
        self._memory = MemoryOrder()
        self._nodes: list[DagNode] = []
        self._values: list[RegisterDef] = []
        self._current: dict[Slot, RegisterDef] = {}
        self._masks: list[tuple[DagNode, RegisterDef]] = []

    def add(self, bundle: list[Instruction]) -> None:
        node = DagNode(len(self._nodes), bundle)
        self._nodes.append(node)
        before: dict[DagNode, bool] = {}  # whether it is awaited
        for instruction in bundle:
            self._time(node, instruction)
            self._order_memory(node, instruction, before)
            self._order_registers(node, instruction, before)
        before.pop(node, None)
        node.before = list(before)
        if self._machine.has("wait_states") and any("dpp_ctrl" in each.fields for each in bundle):
            for value in node.uses:
                if value.producer:
                    value.producer.latency = max(value.producer.latency, _DPP_DELAY)
        node.awaits = {each for each, awaited in before.items() if awaited and each.latency}
        for each in before:
            each.after.append(node)

    def finish(self, live_out: Iterable[Slot]) -> Dag:
        live_through = [0, 0]
        for slot in live_out:
            if slot in self._current:
                self._current[slot].live_out = True
            else:
                live_through[_file(slot)] += slot_size(slot)
        for node, mask in self._masks:
            node.writes_mask |= mask.needed
        head, tail = self._nodes[0], self._nodes[-1]
        for node in self._nodes:
            node.defines = [value for value in node.defines if value.needed]
            if node is not head and not node.before:
                _link(head, node)
        for node in self._nodes[:-1]:
            if not node.after:
                _link(node, tail)
        return Dag(self._nodes, [value for value in self._values if value.needed], live_through)

    def _time(self, node: DagNode, instruction: Instruction) -> None:
        spec = instruction.spec
        node.cycles += issue_cycles(instruction, self._machine)
        if spec.unit in MEMORY_UNITS:
            node.latency = max(node.latency, spec.latency)
            if is_load(instruction):
                node.load = spec.unit
        elif self._machine.has("simd32") and "transcendental" in spec.traits:
            is_hazard = "valu_forwarding" in self._machine.chip.hazards
            node.latency = max(node.latency, spec.latency, is_hazard * _HAZARD_DISTANCE * self._machine.issue_cycles)

    def _order_memory(self, node: DagNode, instruction: Instruction, before: dict[DagNode, bool]) -> None:
        for index in self._memory.add(instruction, node.index, self._version):
            earlier = self._nodes[index]
            awaited = instruction.spec is FENCE and any(
                instruction.fields.get(each.spec.unit.value) for each in earlier.instructions
            )
            before[earlier] = before.get(earlier, False) or awaited

    def _order_registers(self, node: DagNode, instruction: Instruction, before: dict[DagNode, bool]) -> None:
        if _obeys_exec(instruction):
            self._read(node, _EXEC, before)
        if instruction.spec.unit is Unit.LDS:  # M0 bounds its address, or is its base
            self._read(node, (None, M0), before)
        for operand in instruction.operands:
            if isinstance(operand.source, Part | Reg):
                for slot in slots(operand.source):
                    self._read(node, slot, before)
        for result in instruction.results:
            if result.target is not None:
                for slot in slots(result.target):
                    self._write(node, slot, before, partly=result.target.size < slot_size(slot))
        # Whatever depends on the float mode obeys exec too, so a change of mode is ordered like a write of exec.
        # So is a clock, which is there to time the vector instructions around it.
        if not _ORDERED_LIKE_EXEC.isdisjoint(instruction.spec.traits):
            self._write(node, _EXEC, before, partly=False)
        if isinstance(mask := _written_mask(instruction), Part):
            self._masks.append((node, self._current[slots(mask)[0]]))

    def _read(self, node: DagNode, slot: Slot, before: dict[DagNode, bool]) -> None:
        value = self._current.get(slot) or self._new_value(slot, None)
        if value.producer is not None:
            before[value.producer] = True
        self._use(node, value)

    def _write(self, node: DagNode, slot: Slot, before: dict[DagNode, bool], *, partly: bool) -> None:
        if previous := self._current.get(slot):
            for earlier in previous.users:
                before.setdefault(earlier, False)
            if previous.producer is not None:
                before.setdefault(previous.producer, False)
            if partly:
                self._use(node, previous)
        if slot in self._old_values and (old := self._current.get(self._old_values[slot])):
            for earlier in old.users:
                before.setdefault(earlier, False)
        node.defines.append(self._new_value(slot, node))

    def _use(self, node: DagNode, value: RegisterDef) -> None:
        if value.producer is not node and not (value.users and value.users[-1] is node):
            value.users.append(node)
            if value.size:
                node.uses.append(value)

    def _new_value(self, slot: Slot, producer: DagNode | None) -> RegisterDef:
        value = self._current[slot] = RegisterDef(_file(slot), slot_size(slot), producer)
        self._values.append(value)
        return value

    def _version(self, source: Source | None) -> Hashable:
        if source is None or isinstance(source, Const):
            return source
        return source, *(self._current.get(slot) or self._new_value(slot, None) for slot in slots(source))


def _file(slot: Slot) -> int:
    return VGPRS if slot[0] and slot[0].file is File.VGPR else SGPRS


def _link(first: DagNode, second: DagNode) -> None:
    first.after.append(second)
    second.before.append(first)
