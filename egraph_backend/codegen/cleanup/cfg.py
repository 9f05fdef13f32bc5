"""The control-flow graph, without unconditional jumps. Layout inserts those that the block order needs."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from attrs import define, evolve, field

from ...machine.fitting import shortest_size
from ...machine.instruction import Instruction, Operand, Result
from ...machine.locations import Source, Storage
from ...machine.machine import Machine
from ...machine.specs import KEEP, Spec, Unit
from ..ir.liveness import read_late
from ..ir.program import Block, Program
from ..ir.register_sets import EXEC_PAIR, read_by, registers, written_by

_OPPOSITES = {"scc0": "scc1", "scc1": "scc0", "vccz": "vccnz", "vccnz": "vccz", "execz": "execnz", "execnz": "execz"}


class Op(NamedTuple):
    """An instruction with the registers that it touches, exec included."""

    instruction: Instruction
    read: int
    written: int

    @property
    def name(self) -> str:
        return self.instruction.spec.name

    @property
    def target(self) -> Storage | None:
        return self.instruction.results[0].target if self.instruction.results else None

    @property
    def sources(self) -> list[Source | None]:
        return [operand.source for operand in self.instruction.operands]

    def replaced(self, spec: Spec, targets: Sequence[Storage], sources: Sequence[Source | None]) -> "Op":
        """Another instruction that comes from the same lines."""
        results, operands = [Result(each) for each in targets], [Operand(each) for each in sources]
        return op_of(evolve(self.instruction, spec=spec, results=results, operands=operands, fields={}, form=None))


@define(eq=False)
class CfgNode:
    """After its ops the wave goes to `taken` if there is a branch and its condition holds, and else to `next`."""

    ops: list[Op]
    loop_depth: int
    next: "CfgNode | None" = field(default=None, repr=False)  # None: the program ends
    branch: Op | None = None
    taken: "CfgNode | None" = field(default=None, repr=False)
    live_in: int = 0

    @property
    def successors(self) -> list["CfgNode"]:
        return [each for each in (self.next, self.taken) if each]

    def drop_branch(self) -> None:
        self.branch = self.taken = None

    def invert_branch(self, machine: Machine) -> None:
        assert self.branch
        opposite = machine.specs["s_cbranch_" + _OPPOSITES[self.branch.name.removeprefix("s_cbranch_")]]
        self.branch = self.branch.replaced(opposite, [], self.branch.sources)
        self.next, self.taken = self.taken, self.next


def is_legal(instruction: Instruction, machine: Machine) -> bool:
    """Whether an instruction that was given other registers still meets its register constraints."""
    overlaps = any(registers(each) & written_by(instruction) for each in read_late(instruction))
    return not overlaps and shortest_size(instruction, machine) is not None


def op_of(instruction: Instruction) -> Op:
    spec = instruction.spec
    obeys_exec = spec.unit in (Unit.VALU, Unit.VMEM, Unit.LDS) or spec is KEEP or "reads_exec" in spec.traits
    return Op(instruction, read_by(instruction) | (EXEC_PAIR if obeys_exec else 0), written_by(instruction))


def predecessor_counts(nodes: list[CfgNode]) -> Counter[CfgNode]:
    """The entry has one from outside."""
    return Counter([nodes[0], *(successor for node in nodes for successor in node.successors)])


def build_cfg(program: Program) -> list[CfgNode]:
    """In layout order. A block that ends in two branches gives two nodes."""
    firsts = [CfgNode([], block.loop_depth) for block in program.blocks]
    nodes = []
    for block, node, following in zip_longest(program.blocks, firsts, firsts[1:]):
        nodes.append(node)
        node.next = following
        for instruction in block.instructions:
            if node.branch:
                node.next = node = CfgNode([], block.loop_depth, following)
                nodes.append(node)
            if instruction.spec.name == "s_branch":
                node.next = firsts[instruction.fields["target"]]
            elif "branch" in instruction.spec.traits:
                node.branch, node.taken = op_of(instruction), firsts[instruction.fields["target"]]
            else:
                node.ops.append(op_of(instruction))
                if instruction.spec.name == "s_endpgm":
                    node.next = None
    return nodes


def lay_out(nodes: list[CfgNode], program: Program, machine: Machine) -> None:
    """Consumes the nodes. Lane successors are not needed after allocation, so the blocks get only the wave's edges."""
    index = {node: position for position, node in enumerate(nodes)}
    program.blocks = []
    for position, node in enumerate(nodes):
        code = [each.instruction for each in node.ops]
        if node.next and node.taken:
            falls_through = index[node.next] == position + 1
            if not falls_through and (index[node.taken] == position + 1 or index[node.next] <= position):
                node.invert_branch(machine)
            assert node.branch
            code.append(evolve(node.branch.instruction, fields={"target": index[node.taken]}))
        if node.next and index[node.next] != position + 1:
            code.append(Instruction(machine.specs["s_branch"], [], [], {"target": index[node.next]}))
        successors = sorted({index[each] for each in node.successors})
        program.blocks.append(Block(position, code, successors, list(successors), node.loop_depth))
    for node in nodes:  # or loops would wait for the cycle collector
        node.next = node.taken = None
